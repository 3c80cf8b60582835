"""Strict JSON, with no Python call per vocabulary entry, and typed access to what it holds.

A number with a fraction or an exponent is kept as the `bytes` of its literal, because the oracle
has its own arithmetic for those (see `numbers`).
"""

import json
import re
from itertools import accumulate
from typing import Any, TypeVar

from lodestar._util.failed_downloads import failed_download
from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.entry_limits import count_faults
from lodestar.formats.refusals import past_limit
from lodestar.limits import Limits

# The oracle's parser gives up past this depth, so no limit may reach further.
_ORACLE_NESTING = 127
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_FAR_TOO_DEEP = b"[" * 1000
_STEP = {ord("["): 1, ord("]"): -1}
_T = TypeVar("_T")
_KINDS = {dict: "an object", list: "a list", str: "a string", bool: "true or false", int: "an id"}
_SAVE_AS_UTF8 = "Save the file as UTF-8, and not as UTF-16 or in a code page."
_LONE_SURROGATE = (
    rb"\\u[dD](?:[89abAB]..(?!\\u[dD][c-fC-F])|[c-fC-F](?<!\\u[dD][89abAB]..\\u[dD].))"
)


class Repeating(dict[str, Any]):
    """An object that has a key twice. `shadowed` holds the entries that a later one replaced."""

    shadowed: list[tuple[str, Any]]


def check_size(size: int, limits: Limits, source: str = "") -> None:
    """Refuse a file of this many bytes if it is past the limit."""
    if size > (limit := limits.max_file_bytes):
        found = f"the file has at least {size:,} bytes"
        refusal = past_limit("file-too-large", "", found, "max_file_bytes", limit)
        raise Refusal(refusal.rule, refusal.where, refusal.reason, source)


def decode_text(data: bytes) -> str:
    """The text of a UTF-8 file, less its byte order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        found = f"byte 0x{error.object[error.start]:02X} on line {line}"
        raise Refusal("not-utf8", "", f"{found} is not UTF-8. {_SAVE_AS_UTF8}") from None


def parse_json(data: bytes, limits: Limits, *, as_python: bool = False) -> tuple[Any, bool]:
    """The one JSON value in a file, and whether any of its objects is `Repeating`.

    `as_python` lets NaN, Infinity and half a surrogate pair pass, as Python's own parser does.
    """
    check_size(len(data), limits)
    depth, lone_surrogate = _scan(data)
    text = decode_text(data)
    check_impostor(data)
    if not text or text.isspace():
        raise Refusal("not-json", "", "the file is empty. Download or save it again.")
    if depth > (deepest := min(limits.max_nesting, _ORACLE_NESTING)):
        found = f"objects and lists are nested at least {depth:,} deep"
        if depth > _ORACLE_NESTING:
            reason = f"{found}, and no limit lets more than {_ORACLE_NESTING} levels load."
            raise Refusal("nesting-too-deep", "", reason)
        raise past_limit("nesting-too-deep", "", found, "max_nesting", deepest)
    if lone_surrogate and not as_python:
        raise _not_json(f"{lone_surrogate} is half of a surrogate pair, which is no character")
    objects = _Objects()
    try:
        value = json.loads(
            text,
            object_pairs_hook=objects.make,
            parse_float=str.encode,
            parse_int=_integer if re.search(rb"-0[\s,}\]]", data) else None,
            parse_constant=str.encode if as_python else _constant,
        )
    except ValueError as error:
        raise _not_json(str(error).partition(";")[0]) from None
    return value, objects.repeated


def _scan(data: bytes) -> tuple[int, str]:
    """How deep the text nests, and an escape in it for an unpaired surrogate, if there is one."""
    data = data.replace(b"\\\\", b"__")
    lone = re.search(_LONE_SURROGATE, data)
    escape = ascii(data[lone.start() : lone.start() + 6])[3:-1] if lone else ""
    marks = data.replace(b'\\"', b"__").translate(_BRACES_AS_BRACKETS, _NOT_STRUCTURE)
    # Two quotes in a row open and close, or close and open, with no bracket between.
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    peaks = brackets.replace(b"][", b"")
    if _FAR_TOO_DEEP in peaks:
        peaks = peaks[: peaks.index(_FAR_TOO_DEEP) + len(_FAR_TOO_DEEP)]
    return max(accumulate(map(_STEP.__getitem__, peaks)), default=0), escape


def check_impostor(data: bytes) -> None:
    """Name the things that are commonly downloaded in place of a file."""
    if cause := failed_download(data):
        raise Refusal("not-json", "", f"{cause}.")


def _not_json(cause: str) -> Refusal:
    advice = "The file may be cut short or damaged: download or save it again."
    return Refusal("not-json", "", f"not valid JSON: {cause}. {advice}")


def _integer(literal: str) -> int | bytes:
    """To the oracle, -0 is not an integer."""
    return b"-0.0" if literal == "-0" else int(literal)


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


class _Objects:
    """Makes the parser's objects, and notes whether any repeats a key."""

    repeated = False

    def make(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) == len(pairs):
            return made
        self.repeated = True
        last = {key: at for at, (key, _) in enumerate(pairs)}
        repeating = Repeating(made)
        repeating.shadowed = [pair for at, pair in enumerate(pairs) if at != last[pair[0]]]
        return repeating


def typed(value: object, kind: type[_T], *place: str | int) -> _T:
    """The value, which must be of this kind."""
    if isinstance(value, kind) and isinstance(value, bool) == (kind is bool):
        return value
    reason = f"found {show(value)}, where {_KINDS[kind]} belongs. Correct the value."
    raise Refusal("wrong-type", pointer(*place), reason)


def counted_table(root: dict[str, Any], name: str, kind: type[Any], limits: Limits) -> Any:
    """The vocabulary or the merges, if there are not too many."""
    if name not in root:
        raise Refusal("missing-field", pointer(name), f"the field {name} is absent. Add it.")
    entries = typed(root[name], kind, name)
    for fault in count_faults(pointer("model", name), len(entries), limits):
        raise Refusal(fault.rule, pointer(name), fault.reason)
    return entries


def merge_pairs(root: dict[str, Any], limits: Limits) -> tuple[tuple[str, str], ...]:
    """The merges, each a list of two strings."""
    merges = counted_table(root, "merges", list, limits)
    for at, merge in enumerate(merges):
        if not (isinstance(merge, list) and list(map(type, merge)) == [str, str]):
            reason = f"found {show(merge)}. Write every merge as a list of two strings."
            raise Refusal("merge-malformed", pointer("merges", at), reason)
    return tuple(map(tuple, merges))
