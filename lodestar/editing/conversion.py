"""`convert`: from any format that loads to any that is written."""

from pathlib import Path
from typing import Any

from lodestar.files import PathLike
from lodestar.loading import Source, load
from lodestar.tokenizer import Tokenizer
from lodestar.writers.formats import outputs, save


def convert(
    source: Source | Tokenizer, output: PathLike, /, *, overwrite: bool = False, **loading: Any
) -> list[Path]:
    """Write `source` in the format of `output`'s extension, and return the files written.

    If that format cannot keep the ids, a `Refusal` says why and nothing is written. The other
    keywords are those of `load`.
    """
    outputs(output, overwrite=overwrite)
    tokenizer = source if isinstance(source, Tokenizer) else load(source, **loading)
    return save(tokenizer.spec, output, overwrite=overwrite)
