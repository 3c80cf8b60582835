"""Finding which of many strings begin at a place in a text."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator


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
