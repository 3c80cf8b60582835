"""Where a range of a file's bytes really begins and ends: at a line, a paragraph or a safe cut.

A range has what lies between the first boundary found from its start and the first found from its
stop. So neighbours agree without knowing of each other.
"""

import io
import math
import re
from collections.abc import Callable
from functools import partial
from typing import IO, Any

from lodestar.corpus.cuts import Cuts

_WINDOW = 1 << 14
# What the reader would change or refuse, and so what a cut must not be judged by.
_AS_READ = re.compile("[^\r\ufeff\udc80-\udcff]+")

# Given where to look from, and before what: where one side ends and where the other begins.
_Finder = Callable[[IO[bytes], int, float], tuple[int, int] | None]


def stream_within(
    stored: IO[bytes], within: range, unit: str, cuts: Cuts | None = None
) -> IO[bytes]:
    """The `lines` or `paragraphs` of a range, or in `files` the text between two of these cuts."""
    finders: dict[str, _Finder] = {"lines": _line, "paragraphs": _paragraph}
    find = finders.get(unit) or partial(_cut, cuts)
    start = stop = 0
    if opening := find(stored, within.start, within.stop) if within.start else (0, 0):
        closing = find(stored, within.stop, math.inf)
        start, stop = opening[1], closing[0] if closing else stored.seek(0, io.SEEK_END)
    stored.seek(start)
    return io.BufferedReader(_Limited(stored, max(stop - start, 0)))


def _line(stored: IO[bytes], at: int, limit: float) -> tuple[int, int] | None:
    """The start of a line."""
    at = stored.seek(at - 1)
    while line := stored.readline(_WINDOW):
        if (at := at + len(line)) >= limit:
            break
        if line.endswith(b"\n"):
            return at, at
    return None


def _paragraph(stored: IO[bytes], at: int, limit: float) -> tuple[int, int] | None:
    """The start of a blank line."""
    while found := _line(stored, at, limit):
        line = stored.readline(_WINDOW)
        if not line.strip(b" \t\r\n") and line.endswith(b"\n"):
            return found
        at = found[0] + max(len(line), 1)
    return None


def _cut(cuts: Cuts | None, stored: IO[bytes], at: int, limit: float) -> tuple[int, int] | None:
    """A cut in one of the windows that the file is ruled into."""
    assert cuts is not None
    at = stored.seek(at + -at % _WINDOW)
    while at < limit and (data := stored.read(_WINDOW)):
        text = data.decode(errors="surrogateescape")
        plain = max(_AS_READ.finditer(text), key=lambda run: len(run[0]), default=None)
        if plain and (cut := cuts.last(plain[0])):
            at += len(text[: plain.start() + cut.at].encode(errors="surrogateescape"))
            return at, at + cut.skipped
        at += len(data)
    return None


class _Limited(io.RawIOBase):
    """The next `size` bytes of a stream."""

    def __init__(self, stream: Any, size: int) -> None:
        self._stream = stream
        self._left = size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count
