"""The plain twin of the kernel's word table, and the dump that both read and write.

A word is bytes. Its units are its bytes if it is `raw`, else its code points. A form is a unit in
its place: `unit << 2`, plus CONTINUES unless it is first, plus ENDS if it is last.
"""

import struct
import sys
from collections import Counter
from collections.abc import Iterator

CONTINUES, ENDS = 1, 2
_RECORD = struct.Struct("<QI")  # the count and the length, which the word follows


class PlainTable:
    """Distinct words and how often each occurs."""

    def __init__(self) -> None:
        self.words: Counter[bytes] = Counter()

    def __len__(self) -> int:
        return len(self.words)

    def add_table(self, other: "PlainTable", floor: int, /) -> None:
        """Add the other's words that occur at least `floor` times."""
        self.words.update({word: count for word, count in other.words.items() if count >= floor})

    def add_dump(self, dump: bytes, /) -> None:
        for word, count in records(dump):
            self.words[word] += count

    def dump(self) -> bytes:
        """A record for each word, in the order of their bytes."""
        ordered = sorted(self.words.items())
        return b"".join(_RECORD.pack(count, len(word)) + word for word, count in ordered)

    def memory_bytes(self) -> int:
        return sys.getsizeof(self.words) + sum(map(sys.getsizeof, self.words))

    def totals(self) -> tuple[int, int]:
        """The occurrences of all words, and their bytes."""
        return self.words.total(), sum(len(word) * count for word, count in self.words.items())

    def form_counts(self, raw: bool, /) -> dict[int, int]:
        counts: Counter[int] = Counter()
        for word, count in self.words.items():
            for form in forms(word, raw):
                counts[form] += count
        return dict(sorted(counts.items()))


def records(dump: bytes) -> Iterator[tuple[bytes, int]]:
    """Each word of a dump, with its count."""
    at = 0
    while at < len(dump):
        start = at + _RECORD.size
        count, size = _RECORD.unpack_from(dump, at) if start <= len(dump) else (0, 0)
        at = start + size
        if not size or at > len(dump):
            raise ValueError("a record of the word counts is cut short")
        yield dump[start:at], count


def units(word: bytes, raw: bool) -> tuple[int, ...]:
    return tuple(word if raw else map(ord, word.decode()))


def forms(word: bytes, raw: bool) -> list[int]:
    spelled = [unit << 2 | CONTINUES for unit in units(word, raw)]
    spelled[0] -= CONTINUES
    spelled[-1] += ENDS
    return spelled
