"""A plain tree, written out for the `regex` package."""

from bisect import bisect_right
from functools import cache
from typing import TYPE_CHECKING

from lodestar.oniguruma.nodes import (
    Anchor,
    Atomic,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Repeat,
    bits,
    classes_of,
)
from lodestar.unicode import CharSet

if TYPE_CHECKING:
    import regex


class Alphabet(dict[int, int]):
    """A table for `str.translate`, from code point to class, filled as characters are met.

    In a text of classes, `\\p{L}` is a range or two, not 677.
    """

    def __init__(self, node: Node) -> None:
        self._classes = classes_of(node)
        self.symbols, self.brackets = cache(self._symbols), cache(self._brackets)

    def __missing__(self, code: int) -> int:
        number = self._classes.classes[bisect_right(self._classes.starts, code) - 1]
        if code <= 0xFFFF:  # bounds the table's memory
            self[code] = number
        return number

    def _symbols(self, members: CharSet | None = None) -> frozenset[str]:
        """The classes of a set, or all of them."""
        mask = (1 << self._classes.size) - 1 if members is None else self._classes.masks[members]
        return frozenset(map(chr, bits(mask)))

    def _brackets(self, members: CharSet) -> str:
        """A set as `regex` and `re` write it."""
        ranges = (
            _escape(start) if stop == start + 1 else f"{_escape(start)}-{_escape(stop - 1)}"
            for start, stop in CharSet.of(self._symbols(members)).ranges()
        )
        return f"[{''.join(ranges)}]" if members else r"[^\x00-\U0010ffff]"


def compiled(root: Node, alphabet: Alphabet) -> "regex.Pattern[str]":
    """The pattern for a text of this alphabet's classes."""
    import regex

    def write(node: Node) -> str:
        match node:
            case Chars(members):
                return alphabet.brackets(members)
            case Concatenation(items):
                return "".join(map(write, items))
            case Choice(branches):
                return f"(?:{'|'.join(map(write, branches))})"
            case Repeat(body, low, high, lazy):
                return f"(?:{write(body)}){{{low},{'' if high is None else high}}}{'?' * lazy}"
            case Atomic(body):
                return f"(?>{write(body)})"
            case Group(body) | Anchor(_, body):
                return write(body)
            case Look(body, behind, negated):
                return f"(?{'<' * behind}{'!' if negated else '='}{write(body)})"
        raise AssertionError(f"{node} is not plain")

    return regex.compile(write(root), regex.VERSION0, cache_pattern=False)


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x80 else chr(code)
