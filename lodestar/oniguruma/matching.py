"""Finding a pattern's matches in a text, with the `regex` package as the backtracker.

All the patterns and pieces of one call share one allowance of time.
"""

import re
import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, lru_cache
from time import thread_time
from typing import TypeVar

from lodestar.oniguruma.nodes import (
    Atomic,
    Backreference,
    Captured,
    CharClasses,
    Chars,
    Choice,
    Concatenation,
    Cursor,
    Group,
    Look,
    Node,
    Recursion,
    Repeat,
    bits,
    can_be_empty,
    classes_of,
    recurring,
    referenced,
    walk,
)
from lodestar.oniguruma.parser import parse
from lodestar.unicode import CharSet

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


def timed(search: Callable[[str, float], _T], text: str) -> _T:
    """Run a search, which raises TimeoutError past the seconds that it is given."""
    if _allowance.left is None:
        return search(text, seconds_for(len(text)))
    left = _allowance.left + _SECONDS_PER_SEARCH + _SECONDS_PER_CHARACTER_SEARCHED * len(text)
    if left <= 0:
        raise TimeoutError
    began = thread_time()
    try:
        return search(text, left)
    finally:
        _allowance.left = left - (thread_time() - began)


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
            at = end
        else:
            at += 1
    return spans


class _ClassOf(dict[int, int]):
    """A table for `str.translate`, from code point to class, filled as characters are met."""

    def __init__(self, alphabet: CharClasses) -> None:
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
        self._can_be_empty = can_be_empty(node) or any(isinstance(n, Cursor) for n in walk(node))
        self._class_of: _ClassOf | None = None
        if referenced(node):
            emitted = emit(node, lambda members: members)
        else:
            alphabet = classes_of(node)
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


def emit(root: Node, recode: Callable[[CharSet], CharSet]) -> str:
    """The source for a tree, in which each set stands as `recode` gives it."""
    captured = referenced(root) | recurring(root)

    def write(node: Node) -> str:
        match node:
            case Chars(members):
                return _brackets(recode(members))
            case Concatenation(items):
                return "".join(map(write, items))
            case Choice(branches):
                return f"(?:{'|'.join(map(write, branches))})"
            case Repeat(body, low, high, lazy):
                return f"(?:{write(body)}){{{low},{'' if high is None else high}}}{'?' * lazy}"
            case Atomic(body):
                return f"(?>{write(body)})"
            case Group(body, index):
                return f"(?P<g{index}>{write(body)})" if index in captured else write(body)
            case Backreference(index):
                return f"(?P=g{index})"
            case Captured(index):
                return f"(?(g{index})|(?!))"
            case Recursion(index):
                return f"(?&g{index})" if index else "(?R)"
            case Cursor(escape):
                return escape
            case Look(body, behind, negated):
                return f"(?{'<' * behind}{'!' if negated else '='}{write(body)})"

    return write(root)


def _brackets(members: CharSet) -> str:
    ranges = (
        _escape(start) if stop == start + 1 else f"{_escape(start)}-{_escape(stop - 1)}"
        for start, stop in members.ranges()
    )
    return f"[{''.join(ranges)}]" if members else r"[^\x00-\U0010ffff]"


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x80 else chr(code)
