"""`convert`: from any format that loads to any that is written, or to a checkpoint folder."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from lodestar import rules
from lodestar._util.files import PathLike
from lodestar.checkpoint.locating import Source
from lodestar.checkpoint.saving import check_target, save_pretrained
from lodestar.equivalence.proofs import Proofs
from lodestar.equivalence.witness import at_patterns
from lodestar.errors import Refusal
from lodestar.formats.refusals import check_writable, is_waivable
from lodestar.formats.saving import check_extension, outputs, save
from lodestar.formats.table import TOKENIZER_JSON
from lodestar.formats.tokenizer_json.migration import Drift, drifts, in_version, witness
from lodestar.formats.tokenizer_json.numbers import storable
from lodestar.limits import Limits
from lodestar.loading import load
from lodestar.parity.descriptions import rescored
from lodestar.parity.hard_texts import HARD_TEXTS
from lodestar.releases import RELEASES, Version
from lodestar.spec import Spec
from lodestar.spec.models import Unigram, own_format_of
from lodestar.tokenizer import Tokenizer

_VERSIONS = {release.name: version for version, release in RELEASES.items()}
_NOT_FOR_TRANSFORMERS = (
    "transformers reads only version 1.0, so AutoTokenizer cannot load this folder. "
    f"For that, use --to {RELEASES['1.0'].name}."
)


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
    takes the nearest file where none keeps the ids, and warns of a text that differs. The other
    keywords are those of `load`.

    `to="tokenizers-1"` and `"tokenizers-0"` write the version of that release. Where that only
    changes the ids of rare characters, as its own Unicode tables do, it is written with a warning.
    """
    version = _VERSIONS.get((to or "").lower())
    if version:
        if not _is_folder(output):
            check_extension(output, RELEASES[version].name, TOKENIZER_JSON)
        to = None if _is_folder(output) else TOKENIZER_JSON.name
    is_folder = to is None and _is_folder(output)
    if is_folder:
        check_target(output, overwrite=overwrite)
    else:
        outputs(output, overwrite=overwrite, to=to)
    tokenizer = source if isinstance(source, Tokenizer) else load(source, **loading)
    check_writable(spec := tokenizer.spec)
    if (own := own_format_of(spec.model)) and (to or "").lower() != own:
        spec = _nearest(tokenizer, own, may_differ=approximate)
    moved, losses = None, list[str]()
    if version:
        moved, losses = _moved(spec, version, loading.get("limits"), may_differ=approximate)
    if is_folder:
        files = save_pretrained(spec, output, overwrite, tokenizer.side_files, moved)
        if version == "2.0":
            losses.append(_NOT_FOR_TRANSFORMERS)
    else:
        stats = tokenizer.training_stats
        files = save(moved or spec, output, overwrite=overwrite, to=to, training_stats=stats)
        if moved and spec.roles and not moved.roles:
            losses.append("version 1.0 has no role_to_token. Write a folder to keep the roles.")
    for loss in losses:
        warnings.warn(loss, stacklevel=2)
    return files


def _moved(
    spec: Spec, version: Version, limits: Limits | None, *, may_differ: bool
) -> tuple[Spec, list[str]]:
    """The spec in that version, and a line for each thing that is not as it was."""
    if version == spec.version:
        return spec, []
    new = in_version(spec, version)
    if fatal := next(filterfalse(is_waivable, rules.violations(new, limits)), None):
        raise fatal
    found = list(drifts(spec, new))
    if isinstance(model := new.model, Unigram):
        stored = replace(model, scores=storable(model.scores, version))
        new, found = replace(new, model=stored), [*found, *_score_drifts(model, stored)]
    lines = {_in_words(drift, spec, new): drift for drift in found}
    for line, drift in lines.items():
        if not (drift.is_slight or may_differ):
            reason = f"{line} To write it even so, pass --approximate."
            raise Refusal("ids-not-kept", drift.where, reason)
    return new, [*lines, *_other_losses(spec, new)]


def _in_words(drift: Drift, old: Spec, new: Spec) -> str:
    texts = drift.texts if drift.is_slight else [*drift.texts, *at_patterns(old, new), *HARD_TEXTS]
    if example := witness(old, new, texts):
        return f"in version {new.version} some ids change, as {drift.cause}: {example}."
    return f"in version {new.version} some ids may change, as {drift.cause}."


def _score_drifts(model: Unigram, stored: Unigram) -> Iterator[Drift]:
    """A run of one character is where equal paths are commonest."""
    if pieces := rescored(model, stored):
        cause = (
            f"{len(pieces):,} scores move in their last digit, which decides between equal paths"
        )
        runs = [piece[-1] * n for piece in pieces if len(set(piece)) == 1 for n in range(2, 40)]
        yield Drift("/model/vocab", cause, runs, is_slight=True)


def _other_losses(old: Spec, new: Spec) -> Iterator[str]:
    if not Proofs(old, new).same_decoding:
        yield f"in version {new.version} some ids may decode to other text; see `lodestar diff`."
    if new.version == "1.0" and any(token.control for token in old.added):
        yield "version 1.0 has no control flag for added tokens."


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
