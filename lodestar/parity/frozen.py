"""The file of frozen outputs: what the oracle gave, with a checksum of its own.

It is one JSON object with a case to a line, gzipped if its name ends in .gz. The checksum covers
the content and not its layout, so an editor's line ends or indentation do no harm.
"""

import gzip
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lodestar._util.files import PathLike, write_atomically
from lodestar._util.versions import Format
from lodestar.checkpoint.locating import locate
from lodestar.errors import Refusal
from lodestar.limits import Limits
from lodestar.parity.cases import Case, Outcome
from lodestar.parity.descriptions import options
from lodestar.spec import Spec

_FORMAT = Format("lodestar-frozen", 1, "frozen outputs")
_SETTINGS = ("truncation", "padding")
_INPUTS = {"add_special_tokens": bool, "pair": str, "fitted": bool}
_OUTPUTS = {"error": str, "ids": list, "decoded": str | None, "decoded_with_special": str | None}


@dataclass(frozen=True)
class Frozen:
    """The oracle's outcome of each case, for the tokenizer file with this sha256.

    `settings` has that file's truncation and padding, if it saved any and they were recorded.
    """

    oracle_version: str
    tokenizer_sha256: str
    outcomes: list[tuple[Case, Outcome]]
    settings: dict[str, Any]

    def changed_settings(self, spec: Spec) -> Iterator[tuple[str, object, object]]:
        """Each setting that the spec has otherwise: its name, the spec's value, and the frozen one.

        No list of texts would show them all, since a limit can lie past the longest.
        """
        if self.settings or not any(case.fitted for case, _ in self.outcomes):
            ours = saved_settings(spec)
            for name in _SETTINGS:
                if ours.get(name) != self.settings.get(name):
                    yield name, ours.get(name), self.settings.get(name)


def saved_settings(spec: Spec) -> dict[str, Any]:
    """The spec's truncation and padding, those that it has, as the file records them."""
    return {name: options(value) for name in _SETTINGS if (value := getattr(spec, name))}


def write_frozen(frozen: Frozen, path: PathLike, *, overwrite: bool) -> None:
    """Write the file, whole or not at all; the same outputs give the same bytes."""
    head = _FORMAT.stamp | {
        "oracle_version": frozen.oracle_version,
        "tokenizer_sha256": frozen.tokenizer_sha256,
        **frozen.settings,
    }
    records = [_record(case, outcome) for case, outcome in frozen.outcomes]
    head["checksum"] = checksum(head | {"cases": records})
    lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) for record in records)
    data = (json.dumps(head)[:-1] + ', "cases": [\n' + ",\n".join(lines) + "\n]}\n").encode()
    packed = Path(path).suffix.lower() == ".gz"
    write_atomically(path, gzip.compress(data, 6, mtime=0) if packed else data, overwrite=overwrite)


def read_frozen(path: PathLike, limits: Limits | None = None) -> Frozen:
    """Read the file; ValueError if it is none of ours, too large, too new, or altered."""
    try:
        content = _FORMAT.parse(locate(Path(path), limits=limits).data, path)
        is_intact = content.pop("checksum", None) == checksum(content)
    except Refusal as refusal:
        raise _FORMAT.damaged(path, refusal.reason) from None
    except RecursionError as error:
        raise _FORMAT.damaged(path, error) from None
    if not is_intact:
        raise ValueError(
            f"{path} was altered after the oracle wrote it: its checksum does not match. "
            "Restore it, or freeze again."
        )
    records = content.get("cases")
    if not isinstance(records, list) or not records or not all(map(_is_sound, records)):
        raise ValueError(f"{path} has no cases, or a malformed one. Freeze again.")
    versions = str(content.get("oracle_version")), str(content.get("tokenizer_sha256"))
    settings = {name: content[name] for name in _SETTINGS if name in content}
    return Frozen(*versions, list(map(_parsed, records)), settings)


def checksum(content: object) -> str:
    """The sha256 of a JSON value in one fixed spelling."""
    spelled = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(spelled.encode()).hexdigest()


def _record(case: Case, outcome: Outcome) -> dict[str, Any]:
    unusual = [name for name in _INPUTS if getattr(case, name) != Case._field_defaults[name]]
    return {name: getattr(case, name) for name in ("text", *unusual)} | outcome


def _is_sound(record: object) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("text"), str):
        return False
    kinds: dict[str, Any] = {"text": str, **_INPUTS, **_OUTPUTS}
    typed = all(isinstance(value, kinds.get(name, list)) for name, value in record.items())
    return typed and ("error" in record or set(map(type, record.get("ids", [None]))) <= {int})


def _parsed(record: dict[str, Any]) -> tuple[Case, Outcome]:
    inputs = {name: record.pop(name) for name in ("text", *_INPUTS) if name in record}
    return Case(**inputs), record
