"""Strings that know the origin of each character, and the ways to make them from others.

Origins are a second string of the same length, so cutting and joining carry over as they are.
A plain `str` is the template's own. So whatever makes a string out of the caller's must return a
`Traced`, and where it cannot tell which character went where, it returns `blurred(...)`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, SupportsIndex

from jinja2 import Undefined

from lodestar.chat.budget import BUDGET, CONTAINERS, ITEM, LARGE

# An origin is a character with an even code. One more marks it as inside {% generation %}.
OWN = "\0"
LOST = "\2"
FIRST_LEAF = 4  # From here on, each string or number of the caller's has a code.
MOST_LEAVES = (0x10FFFF - FIRST_LEAF) // 2

_NOT_OWN = re.compile(f"[^{OWN}]")
_SAME = re.compile(r"(.)\1*+", re.DOTALL)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&#39;", '"': "&#34;"}


class Traced(str):
    """A string with `_origins`, a name that the sandbox hides from templates."""

    __slots__ = ("_origins",)
    _origins: str

    def __str__(self) -> str:
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return traced(str.__getitem__(self, key), self._origins[key], type(self))

    def __iter__(self) -> Iterator[str]:
        return map(traced, str.__iter__(self), self._origins)


class Safe(Traced):
    """What the filters `safe` and `escape` give: it escapes the text that is added to it."""

    __slots__ = ()

    def __html__(self) -> str:
        return self


class TracedInt(int):
    """A whole number of the caller's."""

    _origin: str


class TracedFloat(float):
    """A fraction of the caller's."""

    _origin: str


class OriginRun(NamedTuple):
    """A stretch of text with one origin."""

    start: int
    end: int
    origin: str


def traced(text: str, origins: str, kind: type[Traced] = Traced) -> Traced:
    made = kind(str.__str__(text))
    made._origins = origins
    return made


def origins_of(text: str) -> str:
    return text._origins if isinstance(text, Traced) else OWN * len(text)


def runs_of(origins: str) -> list[OriginRun]:
    """The stretches that are not the template's own."""
    runs, end = [], 0
    while found := _NOT_OWN.search(origins, end):
        start, origin = found.start(), found[0]
        end = origins.find(OWN, start)
        end = len(origins) if end < 0 else end
        if origins.count(origin, start, end) == end - start:
            runs.append(OriginRun(start, end, origin))
        else:
            runs += [OriginRun(*run.span(), run[1]) for run in _SAME.finditer(origins, start, end)]
    return runs


def concat(pieces: Sequence[str]) -> str:
    """The pieces in a row."""
    if len(pieces) == 1 and type(pieces[0]) is Traced:
        return pieces[0]
    budget, origins, size, is_own = BUDGET.get(), [], 0, True
    for piece in pieces:
        size += len(piece)
        if size > budget.largest:
            budget.allow(size)
        if type(piece) is str:
            origins.append(OWN * len(piece))
        else:
            origins.append(piece._origins)  # type: ignore[attr-defined]
            is_own = False
    text = "".join(pieces)
    if not is_own:
        text = Traced(text)
        text._origins = "".join(origins)
    if size < LARGE:
        budget.spend(size)
    else:
        budget.hold(text, size, size)
    return text


def join(separator: str, pieces: Sequence[str]) -> str:
    if not all(isinstance(piece, str) for piece in pieces):
        raise TypeError("only strings can be joined")
    BUDGET.get().allow(len(separator) * (len(pieces) - 1))
    row = [separator] * (2 * len(pieces) - 1)
    row[::2] = pieces
    return concat(row)


def split(text: str, separator: str, parts: list[str]) -> list[str]:
    """`parts`, which `separator` joins to `text`, with their origins."""
    if len(parts) == 1:
        return [text]
    found, at = [], 0
    for part in parts:
        found.append(text[at : at + len(part)])
        at += len(part) + len(separator)
    return found


def replace(text: str, old: str, new: str, count: int = -1) -> str:
    if old not in text:
        return text
    BUDGET.get().allow(text.count(old) * ITEM)
    if not old:
        BUDGET.get().allow((len(text) + 1) * len(new))
        return blurred(str.replace(text, old, new, count), text, new)
    return join(new, split(text, old, str.split(text, old, count)))


def escape(value: object) -> str:
    """The value as safe HTML."""
    text = to_text(value)
    if not isinstance(value, Safe):
        for old, new in _ESCAPES.items():
            text = replace(text, old, new)
    return as_safe(text)


def as_safe(value: object) -> str:
    text = to_text(value)
    return BUDGET.get().made(traced(text, origins_of(text), Safe))


def to_text(value: Any) -> str:
    """What `str` makes of a value."""
    if isinstance(value, str):
        return value
    if isinstance(value, TracedInt | TracedFloat):
        return traced(text := str(value), value._origin * len(text))
    if value is None or isinstance(value, int | float | Undefined):
        return str(value)
    BUDGET.get().weigh(value)
    return spelled(str(value), value, repr)


def spelled(text: str, value: Any, spell: Callable[[str], str], sort_keys: bool = False) -> str:
    """`text` is `value` in a notation such as JSON, in which `spell` writes a string.

    Brackets and numbers go with the caller's string before them.
    """
    leaves = list(leaves_of(value, sort_keys))
    filler = next((found[0] for leaf in leaves if (found := _callers(leaf))), None)
    if filler is None:
        return BUDGET.get().made(text)
    origins, done = [], 0
    for leaf in leaves:
        if isinstance(leaf, str):
            start = text.find(spelling := spell(leaf), done)
            if start < 0:
                return blurred(text, value)
            origins += [filler * (start - done), _spelling_origins(leaf, spelling, spell)]
            done = start + len(spelling)
            filler = origins[-1][-1] if origins[-1][-1] != OWN else filler
    origins.append(filler * (len(text) - done))
    return BUDGET.get().made(traced(text, "".join(origins)))


def _spelling_origins(leaf: str, spelling: str, spell: Callable[[str], str]) -> str:
    origins = origins_of(leaf)
    first, last = origins[:1] or OWN, origins[-1:] or OWN
    if origins.count(first) == len(origins):
        return first * len(spelling)
    parts = [
        run[1] * (len(spell(leaf[run.start() : run.end()])) - 2) for run in _SAME.finditer(origins)
    ]
    found = "".join([first, *parts, last])
    return found if len(found) == len(spelling) else LOST * len(spelling)


def leaves_of(value: Any, sort_keys: bool = False) -> Iterator[Any]:
    """What a value holds, keys included, in the order of its print."""
    if isinstance(value, dict):
        for key in sorted(value) if sort_keys else value:
            yield from leaves_of(key)
            yield from leaves_of(value[key], sort_keys)
    elif not isinstance(value, str) and isinstance(value, CONTAINERS):
        for item in value:
            yield from leaves_of(item, sort_keys)
    else:
        yield value


def _callers(leaf: object) -> str:
    if isinstance(leaf, Traced):
        return leaf._origins.lstrip(OWN)
    return leaf._origin if isinstance(leaf, TracedInt | TracedFloat) else ""


def blurred(text: str, *sources: object) -> str:
    """`text` was made from `sources` somehow. It has their origin if they have only one."""
    budget = BUDGET.get()
    budget.weigh(sources)
    origins: set[str] = set()
    for leaf in leaves_of(sources):
        origins.update(origins_of(leaf) if isinstance(leaf, str) else _callers(leaf))
    origin = LOST if len(origins) > 1 else next(iter(origins), OWN)
    return budget.made(traced(text, origin * len(text)))


class _Recoding(dict[int, int]):
    def __init__(self, recode: Callable[[int], int]) -> None:
        self._recode = recode

    def __missing__(self, code: int) -> int:
        return self.setdefault(code, self._recode(code))


def generated(text: str) -> str:
    """The text, marked as the body of a {% generation %} block."""
    marked = origins_of(text).translate(_Recoding(lambda code: code | 1))
    return BUDGET.get().made(traced(text, marked))


def unmarked(origins: str) -> tuple[str, list[OriginRun]]:
    """The origins without the marks of `generated`, and the stretches that had them."""
    marks = origins.translate(_Recoding(lambda code: code & 1))
    return origins.translate(_Recoding(lambda code: code & ~1)), runs_of(marks)
