"""Finding a pattern's matches in a text, by backtracking.

All the patterns and pieces of one call share one allowance of time.
"""

import re
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from time import thread_time
from typing import TypeVar

from lodestar.oniguruma.emitting import Alphabet, compiled
from lodestar.oniguruma.machine import SECONDS_PER_PLACE, CannotMatch
from lodestar.oniguruma.nodes import Node, Search, can_be_empty
from lodestar.oniguruma.parser import FANCY_MARK, parse
from lodestar.oniguruma.plain import without_references
from lodestar.oniguruma.program import Machine

BASE_SECONDS = 2.0
SECONDS_PER_CHARACTER = 50e-6
# What a search that does not backtrack may need, so that no number of them runs out of time.
_SECONDS_PER_SEARCH = 50e-6
_SECONDS_PER_CHARACTER_SEARCHED = 5e-6

_T = TypeVar("_T")

Span = tuple[int, int]


class _Allowance(threading.local):
    left: float | None = None


_allowance = _Allowance()


def seconds_for(characters: int) -> float:
    """The processor time allowed for an input of this length."""
    return BASE_SECONDS + SECONDS_PER_CHARACTER * characters


class shared_deadline:
    """Within it, this thread's searches share the time for an input of so many characters."""

    def __init__(self, characters: int) -> None:
        self._characters = characters

    def __enter__(self) -> None:
        self._is_outermost = _allowance.left is None
        if self._is_outermost:
            _allowance.left = seconds_for(self._characters)

    def __exit__(self, *_: object) -> None:
        if self._is_outermost:
            _allowance.left = None


def timed(search: Callable[[str, float], _T], text: str, refund: float = 0) -> _T:
    """Run a search, which raises TimeoutError past the seconds that it is given.

    The first `refund` seconds that it takes are not charged.
    """
    if _allowance.left is None:
        return search(text, seconds_for(len(text)))
    left = _allowance.left + _SECONDS_PER_SEARCH + _SECONDS_PER_CHARACTER_SEARCHED * len(text)
    if left <= 0:
        raise TimeoutError
    began = thread_time()
    try:
        return search(text, left)
    finally:
        _allowance.left = left - max(thread_time() - began - refund, 0)


@lru_cache(maxsize=256)
def finder(source: str, is_regex: bool) -> Callable[[str], list[Span]]:
    """A function that lists a pattern's matches, empty ones too, as the oracle iterates them.

    It raises ValueError past the time limit; see `deadline`.
    """
    if is_regex or not source:
        return Backtracker(source, parse(source)).spans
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
        if spans and start < spans[-1][1]:
            raise CannotMatch("finds matches that overlap, as tokenizers does before it fails,")
        if start < end or not spans or spans[-1][1] != end:
            spans.append(span)
            at = end
        else:
            at += 1
    return spans


class Backtracker:
    """Matches a plain tree with `regex`, and any other with the machine."""

    def __init__(self, source: str, node: Node) -> None:
        self._source = source[len(FANCY_MARK) + 1 :] if source.startswith(FANCY_MARK) else source
        self._search: Callable[[str, float], list[Span]]
        self._rate = 0.0
        if isinstance(node := without_references(node), Search):
            self._machine = node.machine or Machine(node)
            self._search = self._drive if node.driver else self._run
            self._rate = SECONDS_PER_PLACE
        else:
            self._alphabet = Alphabet(node)
            self._compiled = compiled(node, self._alphabet)
            self._search = self._scan if can_be_empty(node) else self._find

    def spans(self, text: str) -> list[Span]:
        """All matches in the text."""
        try:
            return timed(self._search, text, self._rate * len(text))
        except TimeoutError:
            fault = "backtracks too much: it passed the time limit"
        except CannotMatch as error:
            fault = str(error)
        piece = f"a piece of {len(text):,} characters"
        raise ValueError(f"the pattern {self._source!r} {fault} on {piece}")

    def _run(self, text: str, seconds: float) -> list[Span]:
        return scan(self._machine.searcher(text, thread_time() + seconds), len(text))

    def _drive(self, text: str, seconds: float) -> list[Span]:
        return self._machine.driven(text, thread_time() + seconds) if text else []

    def _find(self, text: str, seconds: float) -> list[Span]:
        matches = self._compiled.finditer(text.translate(self._alphabet), timeout=seconds)
        return [match.span() for match in matches]

    def _scan(self, text: str, seconds: float) -> list[Span]:
        deadline, text = time.process_time() + seconds, text.translate(self._alphabet)

        def search(at: int) -> Span | None:
            if (left := deadline - time.process_time()) <= 0:
                raise TimeoutError
            match = self._compiled.search(text, at, timeout=left)
            return match.span() if match else None

        return scan(search, len(text))
