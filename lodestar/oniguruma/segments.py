"""`\\X`, `\\y` and `\\Y`: grapheme clusters, with no rule for conjuncts, or else words."""

from functools import cache, reduce
from operator import or_

from lodestar.oniguruma.nodes import (
    ANY,
    Anchor,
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
_MORE_LETTERS = [
    *((0x2C2, 0x2C6), (0x2D2, 0x2D8), (0x2DE, 0x2E0), (0x2E5, 0x300), (0x55A, 0x55D)),
    *((0x55E, 0x55F), (0x58A, 0x58B), (0x5F3, 0x5F4), (0x70F, 0x710), (0xA708, 0xA717)),
    *((0xA720, 0xA722), (0xA789, 0xA78B), (0xAB5B, 0xAB5C)),
]


def _kind(letters: str) -> Chars:
    """The oracle has an older Unicode than the table of clusters."""
    return Chars(break_class(letters) & property_set("assigned"))


def _between(before: Node, after: Node) -> Node:
    return Concatenation((Look(after), Look(before, behind=True)))


def _half_flag() -> Node:
    flag = _kind("i")
    flags = Repeat(Concatenation((flag, flag)), 0, None)
    return sequence([Look(flag, behind=True, negated=True), flags, flag])


def _within_cluster() -> list[tuple[Node, Node]]:
    plain, flag = Chars(~break_class("rnc")), _kind("i")
    picture = Chars(property_set("extendedpictographic"))
    joined = sequence([picture, Repeat(_kind("ekm"), 0, None), _kind("z")])
    return [
        (literal("\r"), literal("\n")),
        (_kind("L"), _kind("LVAB")),
        (_kind("VA"), _kind("VT")),
        (_kind("TB"), _kind("T")),
        (plain, _kind("ezskm")),
        (Chars(_kind("p").members | _ONCE_PREPENDED), plain),
        (joined, picture),
        (_half_flag(), flag),
    ]


def _union(properties: str, chars: str = "") -> CharSet:
    return reduce(or_, map(property_set, properties.split()), CharSet.of(chars))


def _within_word() -> list[tuple[Node, Node]]:
    """The rules of UAX #29, over its classes as the annex derives them."""
    breaks = _union("", "\n\v\f\r\x85\u2028\u2029")
    signs = CharSet.of(
        "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u0890\u0891\u08e2\U000110bd\U000110cd"
    )
    silent = _union("graphemeextend mc emojimodifier cf") - signs - CharSet.of("\u200b\u070f")
    kana = _union("katakana", "〱〲〳〴〵゛゜゠ーｰ")
    hebrew = property_set("hebrew") & property_set("lo")
    unspaced = _union("thai lao myanmar khmer taile newtailue taitham taiviet ahom")
    letters = property_set("alphabetic") - _union("ideographic hiragana") - unspaced - kana - silent
    letters |= CharSet.from_ranges(_MORE_LETTERS)
    digits, joiners = _union("nd", "\u066b\u19da") | signs, _union("pc", "\u202f")
    dots = ".'‘’․﹒＇．"
    middles = [
        (letters, CharSet.of(dots + ":\xb7\u0387\u055f\u05f4\u2027\ufe13\ufe55\uff1a")),
        (
            digits,
            CharSet.of(
                dots + ",;\u037e\u0589\u060c\u060d\u066c\u07f8\u2044\ufe50\ufe54\uff0c\uff1b"
            ),
        ),
        (hebrew, CharSet.of('"')),
    ]

    def run(*sets: CharSet) -> Node:
        return sequence(n for s in sets for n in (Chars(s), Repeat(Chars(silent), 0, None)))

    space, flag = Chars(property_set("zs") - CharSet.of("\xa0\u2007\u202f")), _kind("i")
    return [
        (literal("\r"), literal("\n")),
        (literal("\u200d"), Chars(property_set("extendedpictographic"))),
        (space, space),
        (Chars(~breaks), Chars(silent)),
        (run(letters | digits | joiners), Chars(letters | digits | joiners)),
        (run(kana | joiners), Chars(kana | joiners)),
        (run(hebrew), literal("'")),
        *((run(side), sequence([run(middle), Chars(side)])) for side, middle in middles),
        *((run(side, middle), Chars(side)) for side, middle in middles),
        (sequence([_half_flag(), Repeat(Chars(silent), 0, None)]), flag),
    ]


@cache
def segment_boundary(*, negated: bool, of_words: bool) -> Anchor:
    """`\\y` or, if negated, `\\Y`, which holds between two characters of one segment."""
    pairs = _within_word() if of_words else _within_cluster()
    within = Choice(tuple(_between(*pair) for pair in pairs))
    name = "(?y{w})" * of_words + (r"\Y" if negated else r"\y")
    return Anchor(name, Look(within, negated=not negated))


def segment(*, of_words: bool) -> Node:
    """`\\X`, the text up to the end of a segment."""
    more = Concatenation((segment_boundary(negated=True, of_words=of_words), ANY))
    return Atomic(Concatenation((ANY, Repeat(more, 0, None))))
