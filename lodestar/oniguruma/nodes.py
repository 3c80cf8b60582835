"""The tree of a parsed pattern, and the classes of characters that it tells apart.

Flags, escapes and case folding are already resolved in the tree.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import xor
from typing import NamedTuple

from lodestar._util.frozen import Frozen
from lodestar.unicode import CharSet, charset
from lodestar.unicode.charset import END


class Chars(Frozen):
    """One character out of a set."""

    members: CharSet


class Concatenation(Frozen):
    """The items one after another; with none, the empty match."""

    items: "tuple[Node, ...]"


class Choice(Frozen):
    """The first branch that lets the whole pattern match."""

    branches: "tuple[Node, ...]"


class Repeat(Frozen):
    """The body `low` to `high` times (None: without end); as often as it can, unless `lazy`."""

    body: "Node"
    low: int
    high: int | None
    lazy: bool = False


class Atomic(Frozen):
    """The body's first match, never given back. A possessive repeat is one of these."""

    body: "Node"


class Group(Frozen):
    """A capture. Groups count from 1 in the order of their opening parentheses."""

    body: "Node"
    index: int


class Backreference(Frozen):
    """The text that an earlier group last captured."""

    index: int


class Look(Frozen):
    """A test of what follows or, if `behind`, precedes. Anchors and `\\b` are made of these."""

    body: "Node"
    behind: bool = False
    negated: bool = False


class Captured(Frozen):
    """A test that an earlier group has captured something. Conditionals are made of these."""

    index: int


class Cursor(Frozen):
    """`\\G`, which holds where the search began, or `\\K`, which moves the match's start."""

    escape: str


class Recursion(Frozen):
    """A call to a group that encloses it, and that cannot match nothing. 0 is the whole pattern."""

    index: int


_Leaf = Chars | Backreference | Captured | Cursor | Recursion
Node = _Leaf | Concatenation | Choice | Repeat | Atomic | Group | Look

ASCII = CharSet((0, 0x80))
EMPTY = Concatenation(())
ANY = Chars(~CharSet())
SEARCH_START, RESET = Cursor(r"\G"), Cursor(r"\K")


def one_of(chars: Iterable[str]) -> Chars:
    """The node for any one of these characters."""
    return Chars(CharSet.of(chars))


def literal(text: str) -> Node:
    """The node that matches exactly this text."""
    return sequence(map(one_of, text))


def sequence(items: Iterable[Node]) -> Node:
    """A Concatenation, or its only item."""
    parts = tuple(items)
    return parts[0] if len(parts) == 1 else Concatenation(parts)


def choice(branches: Iterable[Node]) -> Node:
    """A Choice, or its only branch."""
    parts = tuple(branches)
    return parts[0] if len(parts) == 1 else Choice(parts)


def children(node: Node) -> tuple[Node, ...]:
    """The nodes directly below this one."""
    match node:
        case Chars() | Backreference() | Captured() | Cursor() | Recursion():
            return ()
        case Concatenation(parts) | Choice(parts):
            return parts
    return (node.body,)


def walk(node: Node) -> Iterator[Node]:
    """This node and all below it, parents first."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(children(current))


def referenced(node: Node) -> set[int]:
    """The groups that back-references and conditionals in this tree name."""
    return {part.index for part in walk(node) if isinstance(part, Backreference | Captured)}


def recurring(node: Node) -> set[int]:
    """The groups that this tree calls from within themselves."""
    return {part.index for part in walk(node) if isinstance(part, Recursion)}


def can_be_empty(node: Node) -> bool:
    """Whether the node might match without consuming a character."""
    match node:
        case Chars() | Recursion():
            return False
        case Look() | Backreference() | Repeat(low=0):
            return True
        case Choice(branches):
            return any(map(can_be_empty, branches))
    return all(map(can_be_empty, children(node)))


NOT_NEWLINE = Chars(~CharSet.of("\n"))
TEXT_START = Look(ANY, behind=True, negated=True)
TEXT_END = Look(ANY, negated=True)
LAST_LINE_END = Look(Concatenation((Repeat(literal("\n"), 0, 1), TEXT_END)))
LINE_END = Look(NOT_NEWLINE, negated=True)
# No line starts after a final LF.
LINE_START = Choice((TEXT_START, Concatenation((Look(literal("\n"), behind=True), Look(ANY)))))
LINE_BREAK = Atomic(Choice((literal("\r\n"), Chars(CharSet.of("\n\v\f\r\x85\u2028\u2029")))))


def word_boundary(*, negated: bool, in_ascii: bool = False) -> Node:
    """`\\b`, or `\\B` if negated."""
    word = Chars(charset("regex_word") & (ASCII if in_ascii else ANY.members))
    after_word = (Look(word, behind=True), Look(word, negated=not negated))
    elsewhere = (Look(word, behind=True, negated=True), Look(word, negated=negated))
    return Choice((Concatenation(after_word), Concatenation(elsewhere)))


class CharClasses(NamedTuple):
    """Code points from `starts[n]` on are of class `classes[n]`; `masks` has a set's classes."""

    starts: list[int]
    classes: list[int]
    size: int
    masks: dict[CharSet, int]


def classes_of(node: Node) -> CharClasses:
    """The coarsest division of all code points in which each set of the tree is whole classes."""
    sets = dict.fromkeys(part.members for part in walk(node) if isinstance(part, Chars))
    toggles = {0: 0}
    for number, members in enumerate(sets):
        bit = 1 << number
        for bound in members.bounds:
            toggles[bound] = toggles.get(bound, 0) | bit
    toggles.pop(END, None)
    starts = sorted(toggles)
    memberships = list(accumulate(map(toggles.__getitem__, starts), xor))
    numbers = {membership: number for number, membership in enumerate(dict.fromkeys(memberships))}
    masks = [0] * len(sets)
    for membership, number in numbers.items():
        for owner in bits(membership):
            masks[owner] |= 1 << number
    classes = list(map(numbers.__getitem__, memberships))
    return CharClasses(starts, classes, len(numbers), dict(zip(sets, masks, strict=True)))


def bits(mask: int) -> list[int]:
    """The places of the bits that are set, lowest first."""
    places = []
    while mask:
        lowest = mask & -mask
        places.append(lowest.bit_length() - 1)
        mask ^= lowest
    return places
