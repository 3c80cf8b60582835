"""Finding a pattern's matches in a text, with the `regex` package as the backtracker."""

import re
import time
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, lru_cache

from lodestar.oniguruma.alphabet import Alphabet, alphabet_of, bits
from lodestar.oniguruma.deadline import timed
from lodestar.oniguruma.emit import emit
from lodestar.oniguruma.nodes import can_be_empty, referenced
from lodestar.oniguruma.parser import parse
from lodestar.unicode import CharSet

Span = tuple[int, int]


@lru_cache(maxsize=256)
def finder(source: str, is_regex: bool) -> Callable[[str], list[Span]]:
    """A function that lists a pattern's matches, empty ones too, as the oracle iterates them.

    It raises ValueError past the time limit; see `deadline`.
    """
    if is_regex or not source:
        return _Backtracker(source).spans
    occurrences = re.compile(re.escape(source)).finditer
    return lambda text: [match.span() for match in occurrences(text)]


def scan(search: Callable[[int], Span | None], length: int) -> list[Span]:
    """Iterate as the oracle does, given a search from a position.

    An empty match where the last match ended is dropped, and no longer one is tried there.
    """
    spans: list[Span] = []
    at = 0
    while length and at <= length and (span := search(at)):
        start, end = span
        if start < end or not spans or spans[-1][1] != end:
            spans.append(span)
        at = end + (start == end)
    return spans


class _ClassOf(dict[int, int]):
    """A table for `str.translate`, from code point to class, filled as characters are met."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet

    def __missing__(self, code: int) -> int:
        number = self._alphabet.classes[bisect_right(self._alphabet.starts, code) - 1]
        if code <= 0xFFFF:  # bounds the table's memory
            self[code] = number
        return number


class _Backtracker:
    """Matches on the text's classes, not its characters, so `\\p{L}` is a range or two, not 677.

    Only back-references need the characters themselves.
    """

    def __init__(self, source: str) -> None:
        import regex

        node = parse(source)
        self._source = source
        self._can_be_empty = can_be_empty(node)
        self._class_of: _ClassOf | None = None
        if referenced(node):
            emitted = emit(node, lambda members: members)
        else:
            alphabet = alphabet_of(node)
            self._class_of = _ClassOf(alphabet)
            emitted = emit(node, cache(lambda s: CharSet.of(map(chr, bits(alphabet.masks[s])))))
        self._compiled = regex.compile(emitted, regex.VERSION0, cache_pattern=False)

    def spans(self, text: str) -> list[Span]:
        if self._class_of is not None:
            text = text.translate(self._class_of)
        try:
            return timed(self._scan if self._can_be_empty else self._find, text)
        except TimeoutError:
            raise ValueError(
                f"the pattern {self._source!r} backtracks too much: it passed the time limit "
                f"on a piece of {len(text):,} characters"
            ) from None

    def _find(self, text: str, seconds: float) -> list[Span]:
        return [match.span() for match in self._compiled.finditer(text, timeout=seconds)]

    def _scan(self, text: str, seconds: float) -> list[Span]:
        deadline = time.process_time() + seconds

        def search(at: int) -> Span | None:
            if (left := deadline - time.process_time()) <= 0:
                raise TimeoutError
            match = self._compiled.search(text, at, timeout=left)
            return match.span() if match else None

        return scan(search, len(text))
