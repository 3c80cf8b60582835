"""Escapes and signs that stand for fixed nodes: anchors, `\\b`, `\\R` and their like."""

from lodestar.oniguruma.nodes import (
    ANY,
    Atomic,
    Chars,
    Choice,
    Look,
    Node,
    Repeat,
    Sequence,
    literal,
)
from lodestar.unicode import CharSet, charset

NOT_NEWLINE = Chars(~CharSet.of("\n"))
TEXT_START = Look(ANY, behind=True, negated=True)
TEXT_END = Look(ANY, negated=True)
LAST_LINE_END = Look(Sequence((Repeat(literal("\n"), 0, 1), TEXT_END)))
LINE_END = Look(NOT_NEWLINE, negated=True)
# No line starts after a final LF.
LINE_START = Choice((TEXT_START, Sequence((Look(literal("\n"), behind=True), Look(ANY)))))
LINE_BREAK = Atomic(Choice((literal("\r\n"), Chars(CharSet.of("\n\v\f\r\x85\u2028\u2029")))))


def word_boundary(*, negated: bool) -> Node:
    """`\\b`, or `\\B` if negated."""
    word = Chars(charset("regex_word"))
    after_word = (Look(word, behind=True), Look(word, negated=not negated))
    elsewhere = (Look(word, behind=True, negated=True), Look(word, negated=negated))
    return Choice((Sequence(after_word), Sequence(elsewhere)))
