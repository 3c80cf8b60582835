"""Finding which of many strings begin at a place in a text."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from lodestar.oniguruma import Span, finder
from lodestar.spec.steps import Listed, Pattern


class Prefixes:
    """Does the job of a trie with a sorted list, so a large vocabulary costs little memory.

    Every key that begins a text also begins the last key that sorts at or before that text.
    So it is enough to find that key, and to know the longest key that begins each key.
    """

    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = sorted(filter(None, keys))
        self._longest = max(map(len, self._keys), default=0)
        self._parents: list[int] = []
        for at, key in enumerate(self._keys):
            self._parents.append(self._climb(at - 1, key))

    def _climb(self, at: int, text: str) -> int:
        while at >= 0 and not text.startswith(self._keys[at]):
            at = self._parents[at]
        return at

    def at(self, text: str, start: int) -> Iterator[str]:
        """The keys that begin at `start`, longest first. The empty key is never one."""
        window = text[start : start + self._longest]
        at = self._climb(bisect_right(self._keys, window) - 1, window)
        while at >= 0:
            yield self._keys[at]
            at = self._parents[at]


def finder_of(pattern: Pattern) -> Callable[[str], list[Span]]:
    """What lists a pattern's matches. Thousands of tokens would take seconds to compile."""
    if pattern.listed and pattern.listed.texts:
        return _listed_finder(pattern.listed)
    return finder(pattern.text, pattern.is_regex)


@lru_cache(maxsize=32)
def _listed_finder(listed: Listed) -> Callable[[str], list[Span]]:
    if listed.only_whole:
        return lambda text: [(0, len(text))] if text in listed.texts else []
    prefixes = Prefixes(listed.texts)
    first = re.compile(f"[{re.escape(''.join({text[0] for text in listed.texts}))}]")

    def find(text: str) -> list[Span]:
        spans, at = [], 0
        while candidate := first.search(text, at):
            start = candidate.start()
            if found := next(prefixes.at(text, start), ""):
                spans.append((start, start + len(found)))
            at = start + (len(found) or 1)
        return spans

    return find
