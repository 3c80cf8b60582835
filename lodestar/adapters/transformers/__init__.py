"""lodestar under transformers, which builds each tokenizer's class and pipeline as it always does.

The other modules here import `tokenizers`, so they are imported only after transformers has been.
"""

import sys
from typing import Any

from lodestar.checkpoint.locating import Source
from lodestar.errors import import_extra
from lodestar.tokenizer import Tokenizer

_HOST = "transformers.tokenization_utils_tokenizers"


def patch(strict: bool = False) -> None:
    """Run every tokenizer that transformers builds from now on on lodestar, with equal results.

    One that lodestar cannot run stays as it is, with a warning; with `strict`, it is a `Refusal`.
    """
    import_extra(_HOST, "transformers")
    from lodestar.adapters.transformers import patching

    patching.install(strict)


def unpatch() -> None:
    """Undo `patch`. The tokenizers that were built under it stay on lodestar."""
    if patching := sys.modules.get(f"{__name__}.patching"):
        patching.remove()


def to_transformers(source: Source | Tokenizer, /, **options: Any) -> Any:
    """One transformers tokenizer on lodestar, for any source that `load` takes or a `Tokenizer`.

    A checkpoint gives what `AutoTokenizer` gives under `patch`. `options` are `load`'s, and
    transformers' own, such as `padding_side`; one that would have no effect raises ValueError.
    """
    import_extra(_HOST, "transformers")
    from lodestar.adapters.transformers.building import build

    return build(source, options)
