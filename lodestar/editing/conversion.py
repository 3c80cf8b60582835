"""`convert`: from any format that loads to any that is written, or to a checkpoint folder."""

import os
import warnings
from pathlib import Path
from typing import Any

from lodestar._util.files import PathLike
from lodestar.checkpoint.saving import check_target, save_pretrained
from lodestar.checkpoint.sources import Source
from lodestar.errors import Refusal
from lodestar.formats.saving import outputs, save
from lodestar.loading import load
from lodestar.spec import Spec
from lodestar.spec.models import own_format_of
from lodestar.tokenizer import Tokenizer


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

    A folder gets what `save_pretrained` writes. If the format cannot keep the ids, a `Refusal` says
    why and nothing is written. `to` names a format that the extension does not tell. `approximate`
    lets a model that no standard file holds become the nearest one, and warns of a text that
    differs. The other keywords are those of `load`.
    """
    is_folder = to is None and _is_folder(output)
    if is_folder:
        check_target(output, overwrite=overwrite)
    else:
        outputs(output, overwrite=overwrite, to=to)
    tokenizer = source if isinstance(source, Tokenizer) else load(source, **loading)
    spec = tokenizer.spec
    if (own := own_format_of(spec.model)) and (to or "").lower() != own:
        spec = _nearest(tokenizer, own, may_differ=approximate)
    if is_folder:
        return save_pretrained(spec, output, overwrite, tokenizer.side_files)
    return save(spec, output, overwrite=overwrite, to=to, training_stats=tokenizer.training_stats)


def _is_folder(output: PathLike) -> bool:
    path = Path(output).expanduser()
    return path.is_dir() or os.fspath(output).endswith("/") or not (path.suffix or path.exists())


def _nearest(tokenizer: Tokenizer, own_format: str, *, may_differ: bool) -> Spec:
    from lodestar.train.grapheme.approximation import approximate

    near, difference = approximate(tokenizer)
    if not may_differ:
        reason = (
            f"no standard file keeps the ids of this {own_format} vocabulary. Take the nearest: "
            f"{difference} To write it even so, pass --approximate; for its own JSON, "
            f"--to {own_format}."
        )
        raise Refusal("ids-not-kept", "", reason)
    warnings.warn(f"the standard file is only approximate: {difference}", stacklevel=3)
    return near.spec
