"""`convert`: from any format that loads to any that is written."""

from pathlib import Path
from typing import Any

from lodestar._util.files import PathLike, write_atomically
from lodestar.editing.approximation import standard_form
from lodestar.formats.akuru import to_akuru
from lodestar.formats.occam import to_occam
from lodestar.formats.saving import outputs, save
from lodestar.loading import Source, load
from lodestar.tokenizer import Tokenizer
from lodestar.train.options import choice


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
        return [_save_own_json(tokenizer, to, output, overwrite)]
    tokenizer = standard_form(tokenizer, approximate)
    return save(tokenizer.spec, output, overwrite=overwrite)


def _save_own_json(tokenizer: Tokenizer, tool: str, output: PathLike, overwrite: bool) -> Path:
    """Write the JSON of that tool, if it keeps the ids."""
    path = Path(output).expanduser()
    if path.suffix.lower() != ".json":
        raise ValueError(f"{path}: with --to, the output's name must end in .json")
    if choice(tool, "to", ("akuru", "occam")) == "akuru":
        text = to_akuru(tokenizer.spec, pretty=True)
    else:
        text = to_occam(tokenizer.spec, tokenizer.training_stats or {})
    write_atomically(path, text.encode(), overwrite=overwrite)
    return path
