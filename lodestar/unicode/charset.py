"""Sets of code points, as inversion lists."""

from bisect import bisect_right
from collections.abc import Iterable

from lodestar._util.frozen import Frozen

END = 0x110000


class CharSet(Frozen):
    """A set of code points. In the sorted `bounds`, even places open a run and odd ones end it."""

    bounds: tuple[int, ...] = ()

    @classmethod
    def of(cls, chars: Iterable[str]) -> "CharSet":
        """The set of these characters."""
        return cls.from_ranges((code, code + 1) for code in map(ord, chars))

    @classmethod
    def from_ranges(cls, ranges: Iterable[tuple[int, int]]) -> "CharSet":
        """The union of half-open ranges, given in any order."""
        bounds: list[int] = []
        for start, stop in sorted(ranges):
            if not bounds or start > bounds[-1]:
                bounds += (start, stop)
            elif stop > bounds[-1]:
                bounds[-1] = stop
        return cls(tuple(bounds))

    def ranges(self) -> list[tuple[int, int]]:
        """The runs of code points in order, each as (first, one past the last)."""
        return list(zip(self.bounds[::2], self.bounds[1::2], strict=True))

    def chars(self) -> list[str]:
        """Every member, in order."""
        return [chr(code) for start, stop in self.ranges() for code in range(start, stop)]

    def __contains__(self, char: str) -> bool:
        return bisect_right(self.bounds, ord(char)) & 1 == 1

    def __len__(self) -> int:
        return sum(self.bounds[1::2]) - sum(self.bounds[::2])

    def __bool__(self) -> bool:
        return bool(self.bounds)

    def __or__(self, other: "CharSet") -> "CharSet":
        small, large = sorted((self.bounds, other.bounds), key=len)
        bounds: list[int] = list(large)
        for start, stop in zip(small[::2], small[1::2], strict=True):
            low, high = bisect_right(bounds, start - 1), bisect_right(bounds, stop)
            bounds[low:high] = (start, stop)[low & 1 : 2 - (high & 1)]
        return CharSet(tuple(bounds))

    def __invert__(self) -> "CharSet":
        bounds = self.bounds[1:] if self.bounds[:1] == (0,) else (0, *self.bounds)
        return CharSet(bounds[:-1] if bounds[-1] == END else (*bounds, END))

    def __and__(self, other: "CharSet") -> "CharSet":
        return ~(~self | ~other)

    def __sub__(self, other: "CharSet") -> "CharSet":
        return ~(~self | other)

    def __xor__(self, other: "CharSet") -> "CharSet":
        return CharSet(tuple(sorted(set(self.bounds) ^ set(other.bounds))))


SCALARS = CharSet((0, 0xD800, 0xE000, END))
