"""Converting to akuru-token's or occam-tokenizer's own JSON, and from akuru's to the standard."""

import warnings
from pathlib import Path

from lodestar.editing.approximation import approximate
from lodestar.errors import Refusal
from lodestar.files import PathLike, write_atomically
from lodestar.spec.graphemes import GraphemeBPE
from lodestar.tokenizer import Tokenizer
from lodestar.train.options import choice
from lodestar.writers.akuru import to_akuru
from lodestar.writers.occam import to_occam


def save_own_json(tokenizer: Tokenizer, tool: str, output: PathLike, overwrite: bool) -> Path:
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


def standard_form(tokenizer: Tokenizer, may_differ: bool) -> Tokenizer:
    """The tokenizer itself; or for one of akuru's, if ids may differ, the nearest standard one."""
    if not isinstance(tokenizer.spec.model, GraphemeBPE):
        return tokenizer
    near, difference = approximate(tokenizer)
    if not may_differ:
        reason = (
            f"no standard file keeps the ids of an akuru-token vocabulary. Take the nearest: "
            f"{difference} To write it even so, pass --approximate; for akuru's JSON, --to akuru."
        )
        raise Refusal("ids-not-kept", "", reason)
    warnings.warn(f"the standard file is only approximate: {difference}", stacklevel=3)
    return near
