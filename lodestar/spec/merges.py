"""A list of merges that costs no objects until it is read."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import overload

from lodestar._util.lazy import lazy

Pair = tuple[str, str]

SEPARATOR = b"\xff"  # UTF-8 never holds it.


class PackedMerges(Sequence[Pair]):
    """Acts as the tuple of the pairs. `packed` has each half in UTF-8, followed by the byte FF."""

    def __init__(self, packed: bytes, length: int) -> None:
        self.packed = packed
        self._length = length

    def halves(self) -> list[str]:
        """Left, right, left and so on."""
        return self.packed.decode(errors="surrogateescape").split("\udcff")[:-1]

    @lazy
    def _pairs(self) -> tuple[Pair, ...]:
        halves = iter(self.halves())
        return tuple(zip(halves, halves, strict=True))

    @overload
    def __getitem__(self, at: int) -> Pair: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[Pair, ...]: ...
    def __getitem__(self, at: int | slice) -> Pair | tuple[Pair, ...]:
        return self._pairs[at]

    def __iter__(self) -> Iterator[Pair]:
        return iter(self._pairs)

    def __len__(self) -> int:
        return self._length

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PackedMerges):
            return self.packed == other.packed
        return self._pairs == other

    def __hash__(self) -> int:
        return hash(self._pairs)

    def __reduce__(self) -> tuple[type["PackedMerges"], tuple[bytes, int]]:
        return PackedMerges, (self.packed, self._length)


class MergeList:
    """A copy of some merges to read and set. It is unpacked from the end, as far as it is used."""

    def __init__(self, merges: Sequence[Pair]) -> None:
        self._parts, self._length = [pack(merges)], len(merges)

    def _halves(self, at: int) -> slice:
        left = 2 * (at - self._length) - 1
        if -left >= len(self._parts):
            self._parts[:1] = self._parts[0].rsplit(SEPARATOR, -left)
        return slice(left, left + 2)

    def __getitem__(self, at: int) -> Pair:
        left, right = self._parts[self._halves(at)]
        return left.decode(), right.decode()

    def __setitem__(self, at: int, pair: Pair) -> None:
        self._parts[self._halves(at)] = map(str.encode, pair)

    def packed(self) -> PackedMerges:
        """The merges as they stand."""
        return PackedMerges(SEPARATOR.join(self._parts), self._length)


def columns(merges: Sequence[Pair]) -> tuple[list[str], list[str]]:
    """The left halves and the right ones, with no object made for each pair."""
    halves = merges.halves() if isinstance(merges, PackedMerges) else list(chain(*merges))
    return halves[::2], halves[1::2]


def pack(merges: Sequence[Pair]) -> bytes:
    """Any merges in the form of `PackedMerges.packed`."""
    if isinstance(merges, PackedMerges):
        return merges.packed
    return SEPARATOR.join([*map(str.encode, chain.from_iterable(merges)), b""])
