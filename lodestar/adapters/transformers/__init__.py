"""A transformers tokenizer that encodes through lodestar."""

from typing import Any

from lodestar.errors import import_extra
from lodestar.loading import Source
from lodestar.tokenizer import Tokenizer


def to_transformers(source: Source | Tokenizer, /, **options: Any) -> Any:
    """A transformers 5 tokenizer for any source that `load` takes, or for a `Tokenizer`.

    A checkpoint's own settings and chat template are read as transformers reads them. `options`
    are `load`'s, and transformers' own, such as `padding_side` or `pad_token`.
    """
    import_extra("transformers.tokenization_utils_tokenizers", "transformers")
    from lodestar.adapters.transformers.building import build

    return build(source, options)
