"""A plain tree, written out for the `regex` package."""

from bisect import bisect_right
from functools import cache
from typing import TYPE_CHECKING

from lodestar.oniguruma.nodes import (
    Anchor,
    Atomic,
    Backreference,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Repeat,
    bits,
    classes_of,
    referenced,
)
from lodestar.unicode import CharSet

if TYPE_CHECKING:
    import regex


class Alphabet(dict[int, int]):
    """A table for `str.translate`, from code point to class, filled as characters are met.

    In a text of classes, `\\p{L}` is a range or two, not 677.
    """

    def __init__(self, node: Node) -> None:
        self._classes = classes = classes_of(node)
        self.recoded = cache(lambda members: CharSet.of(map(chr, bits(classes.masks[members]))))

    def __missing__(self, code: int) -> int:
        number = self._classes.classes[bisect_right(self._classes.starts, code) - 1]
        if code <= 0xFFFF:  # bounds the table's memory
            self[code] = number
        return number


def compiled(root: Node, alphabet: Alphabet) -> "regex.Pattern[str]":
    """The pattern for a text of this alphabet's classes."""
    import regex

    def write(node: Node) -> str:
        match node:
            case Chars(members):
                return brackets(alphabet.recoded(members))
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


def brackets(members: CharSet) -> str:
    """A set as a class, for `regex` or `re`."""
    ranges = (
        _escape(start) if stop == start + 1 else f"{_escape(start)}-{_escape(stop - 1)}"
        for start, stop in members.ranges()
    )
    return f"[{''.join(ranges)}]" if members else r"[^\x00-\U0010ffff]"


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x80 else chr(code)
