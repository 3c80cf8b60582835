"""`convert`: from any format that loads to any that is written."""

from pathlib import Path
from typing import Any

from lodestar.editing.other_json import save_own_json, standard_form
from lodestar.files import PathLike
from lodestar.loading import Source, load
from lodestar.tokenizer import Tokenizer
from lodestar.writers.formats import outputs, save


def convert(
    source: Source | Tokenizer,
    output: PathLike,
    /,
    *,
    to: str | None = None,
    approximate: bool = False,
    overwrite: bool = False,
    **loading: Any,
) -> list[Path]:
    """Write `source` in the format of `output`'s extension, and return the files written.

    If that format cannot keep the ids, a `Refusal` says why and nothing is written. The other
    keywords are those of `load`. `to` is "akuru" or "occam" for those tools' own JSON.
    `approximate` lets one of akuru's become a tokenizer.json, and warns of a text that differs.
    """
    outputs(output, overwrite=overwrite)
    tokenizer = source if isinstance(source, Tokenizer) else load(source, **loading)
    if to is not None:
        return [save_own_json(tokenizer, to, output, overwrite)]
    tokenizer = standard_form(tokenizer, approximate)
    return save(tokenizer.spec, output, overwrite=overwrite)
