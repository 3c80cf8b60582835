"""`\\X`, `\\y` and `\\Y`: grapheme clusters, as Oniguruma has them, with no rule for conjuncts."""

from functools import cache

from lodestar.oniguruma.nodes import (
    ANY,
    Atomic,
    Chars,
    Choice,
    Concatenation,
    Look,
    Node,
    Repeat,
    literal,
    sequence,
)
from lodestar.unicode import CharSet
from lodestar.unicode.clusters import break_class
from lodestar.unicode.tables import property_set

_ONCE_PREPENDED = CharSet.of("\U00011a3a")


def _kind(letters: str) -> Chars:
    """The oracle has an older Unicode than the table of clusters."""
    return Chars(break_class(letters) & property_set("assigned"))


def _between(before: Node, after: Node) -> Node:
    return Concatenation((Look(after), Look(before, behind=True)))


@cache
def within_segment() -> Node:
    """`\\Y`, which holds between two characters of one cluster."""
    plain, flag = Chars(~break_class("rnc")), _kind("i")
    picture = Chars(property_set("extendedpictographic"))
    joined = sequence([picture, Repeat(_kind("ekm"), 0, None), _kind("z")])
    flags = Repeat(Concatenation((flag, flag)), 0, None)
    half_flag = sequence([Look(flag, behind=True, negated=True), flags, flag])
    pairs = [
        (literal("\r"), literal("\n")),
        (_kind("L"), _kind("LVAB")),
        (_kind("VA"), _kind("VT")),
        (_kind("TB"), _kind("T")),
        (plain, _kind("ezskm")),
        (Chars(_kind("p").members | _ONCE_PREPENDED), plain),
        (joined, picture),
        (half_flag, flag),
    ]
    return Choice(tuple(_between(*pair) for pair in pairs))


def segment() -> Node:
    """`\\X`, the text up to the end of a cluster."""
    return Atomic(Concatenation((ANY, Repeat(Concatenation((within_segment(), ANY)), 0, None))))
