"""The tree of a parsed pattern, and the classes of characters that it tells apart.

Flags, escapes and case folding are already resolved in the tree.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate
from operator import xor
from typing import TYPE_CHECKING, Literal, NamedTuple

from lodestar._util.frozen import Frozen, field, replace
from lodestar.unicode import CharSet, charset
from lodestar.unicode.charset import END

if TYPE_CHECKING:
    from lodestar.oniguruma.machine import Run
    from lodestar.oniguruma.program import Machine

ENDLESS = 2**32 - 1
Folding = Literal["", "ascii", "unicode"]


class Chars(Frozen):
    """One character out of a set.

    How it was written, and whether as a literal under `(?i)`, steers the oracle's compiler.
    """

    members: CharSet
    form: Literal["class", "text", "dot", "word"] = field(default="class", compare=False)
    folded: bool = field(default=False, compare=False)


class Concatenation(Frozen):
    """The items one after another; with none, the empty match."""

    items: "tuple[Node, ...]"
    form: Literal["list", "text", "flags"] = field(default="list", compare=False)


class Choice(Frozen):
    """The first branch that lets the whole pattern match."""

    branches: "tuple[Node, ...]"


class Repeat(Frozen):
    """The body `low` to `high` times (None: without end); as often as it can, unless `lazy`.

    In a `Search`, a round that matches nothing ends the repeat, unless it is one of the first
    `free_rounds` or changes what a `watched` group holds.
    """

    body: "Node"
    low: int
    high: int | None
    lazy: bool = False
    free_rounds: int = 0
    watched: tuple[int, ...] = ()


class Atomic(Frozen):
    """The body's first match, never given back. A possessive repeat is one of these."""

    body: "Node"


class Group(Frozen):
    """A capture. Groups count from 1 in the order of their opening parentheses."""

    body: "Node"
    index: int


class Backreference(Frozen):
    """The text of the last of these groups that fits. `is_inside`: it stands within one of them.

    With a `level`, it is what was captured so many calls deeper.
    """

    indices: tuple[int, ...]
    level: int | None = None
    folding: Folding = ""
    is_inside: bool = False


class Captured(Frozen):
    """A test that one of these groups has captured something."""

    indices: tuple[int, ...]
    level: int | None = None


class Look(Frozen):
    """A test of what follows or, if `behind`, precedes.

    A `Search` looks behind by the least of its `widths` first. Unless the two are equal, the body
    sees no text past the place of the test, and must end there.
    """

    body: "Node"
    behind: bool = False
    negated: bool = False
    widths: tuple[int, int] = (0, ENDLESS)


class Anchor(Frozen):
    """A test with a name of its own, such as `^`. It is a leaf, that holds its `meaning`."""

    name: str
    meaning: "Node" = field(compare=False)


class Conditional(Frozen):
    """The first match of `test` and `then`, or if there is none, `otherwise`."""

    test: "Node"
    then: "Node"
    otherwise: "Node | None"


class Cursor(Frozen):
    """`\\G`, which holds where the search began, or `\\K`, which moves the match's start."""

    escape: str


class Call(Frozen):
    """A group, matched anew here. 0 is the whole pattern."""

    index: int


class Action(Frozen):
    """A step that works on the machine's own state."""

    def perform(self, run: "Run") -> bool:
        """Take the step, and say whether the match goes on."""
        raise NotImplementedError


class Search(Frozen):
    """The root of a tree that only the machine runs.

    `longest`: it wants the longest match in the rest of the text. `optimized`: it tries only the
    places that the oracle's optimizer would. A call fails if `most_calls` are already open.
    A `driver` lists the matches in its own way, given the machine's state and its first step.
    """

    body: "Node"
    longest: bool = False
    optimized: bool = False
    most_calls: int = ENDLESS
    driver: "Callable[[Run, int], list[tuple[int, int]]] | None" = None
    called: frozenset[int] = frozenset()
    """Groups that count as called, even if the tree has lost their calls."""
    flaw: str = ""
    """A fault of the pattern that the oracle compiles, and may then panic on."""
    machine: "Machine | None" = None
    """For a pattern past the default bounds, what runs it. The body then tells nothing of it."""


Leaf = Chars | Backreference | Captured | Anchor | Cursor | Call | Action
Node = Leaf | Concatenation | Choice | Repeat | Atomic | Group | Look | Conditional | Search

ASCII = CharSet((0, 0x80))
EMPTY = Concatenation((), "text")
ANY = Chars(~CharSet(), "dot")
SEARCH_START, RESET = Cursor(r"\G"), Cursor(r"\K")


def one_of(chars: Iterable[str]) -> Chars:
    """The node for any one of these literal characters."""
    return Chars(CharSet.of(chars), "text")


def literal(text: str) -> Node:
    """The node that matches exactly this text."""
    return one_of(text) if len(text) == 1 else Concatenation(tuple(map(one_of, text)), "text")


def text_of(node: Node) -> str | None:
    """The text of a literal."""
    match node:
        case Chars(members, "text") if len(members) == 1:
            return chr(members.bounds[0])
        case Concatenation(items, "text"):
            return "".join(text_of(item) or "" for item in items)
    return None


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
        case Concatenation(parts) | Choice(parts):
            return parts
        case Conditional(test, then, otherwise):
            return (test, then, otherwise) if otherwise else (test, then)
    return () if isinstance(node, Leaf) else (node.body,)


def rebuilt(node: Node, change: Callable[[Node], Node]) -> Node:
    """The node, with each of its children changed."""
    if node is LINE_BREAK or isinstance(node, Leaf):
        return node
    parts = tuple(map(change, children(node)))
    match node:
        case Concatenation():
            return Concatenation(parts, node.form)
        case Choice():
            return Choice(parts)
        case Conditional():
            return Conditional(parts[0], parts[1], parts[2] if node.otherwise else None)
    return replace(node, body=parts[0])


def walk(node: Node) -> Iterator[Node]:
    """This node and all below it, parents first."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(children(current))


def height(node: Node) -> int:
    """The number of levels in the tree."""
    levels, level = 0, [node]
    while level:
        levels, level = levels + 1, [child for part in level for child in children(part)]
    return levels


def sets_of(node: Node) -> list[CharSet]:
    """The distinct sets of characters in the tree and in its anchors."""
    leaves = dict.fromkeys(part for part in walk(node) if isinstance(part, Chars | Anchor))
    sets = (sets_of(n.meaning) if isinstance(n, Anchor) else [n.members] for n in leaves)
    return list(dict.fromkeys(members for each in sets for members in each))


def bodies_of(root: Node) -> dict[int, Node]:
    """What each call would match."""
    return {0: root} | {part.index: part.body for part in walk(root) if isinstance(part, Group)}


def referenced(node: Node) -> list[int]:
    """The groups that back-references and conditionals in this tree name, once for each time."""
    parts = (part for part in walk(node) if isinstance(part, Backreference | Captured))
    return [index for part in parts for index in part.indices]


def is_greedy_dots(node: Node) -> bool:
    """Whether this is like `.*` or `.+`."""
    match node:
        case Repeat(Chars(form="dot"), high=None, lazy=False):
            return True
    return False


def can_be_empty(node: Node) -> bool:
    """Whether the node might match without consuming a character."""
    match node:
        case Chars():
            return False
        case Look() | Repeat(low=0):
            return True
        case Choice(branches):
            return any(map(can_be_empty, branches))
        case Conditional(test, then, otherwise):
            return can_be_empty(otherwise or EMPTY) or (can_be_empty(test) and can_be_empty(then))
    return all(map(can_be_empty, children(node)))


NOT_NEWLINE = Chars(~CharSet.of("\n"), "dot")
TEXT_START = Anchor(r"\A", Look(ANY, behind=True, negated=True))
TEXT_END = Anchor(r"\z", Look(ANY, negated=True))
LAST_LINE_END = Anchor(r"\Z", Look(Concatenation((Repeat(literal("\n"), 0, 1), TEXT_END))))
LINE_END = Anchor("$", Look(NOT_NEWLINE, negated=True))
# No line starts after a final LF.
LINE_START = Anchor(
    "^", Choice((TEXT_START, Concatenation((Look(literal("\n"), behind=True), Look(ANY)))))
)
LINE_BREAKS = Chars(CharSet.of("\n\v\f\r\x85\u2028\u2029"))
LINE_BREAK = Atomic(Choice((literal("\r\n"), LINE_BREAKS)))


@cache
def word_boundary(*, negated: bool, in_ascii: bool = False) -> Anchor:
    """`\\b`, or `\\B` if negated."""
    word = Chars(charset("regex_word") & (ASCII if in_ascii else ANY.members))
    after_word = (Look(word, behind=True), Look(word, negated=not negated))
    elsewhere = (Look(word, behind=True, negated=True), Look(word, negated=negated))
    name = "(?W)" * in_ascii + (r"\B" if negated else r"\b")
    return Anchor(name, Choice((Concatenation(after_word), Concatenation(elsewhere))))


def is_word_boundary(node: Node) -> bool:
    """Whether this is `\\b` or `\\B`."""
    return isinstance(node, Anchor) and node.name.endswith((r"\b", r"\B"))


class CharClasses(NamedTuple):
    """Code points from `starts[n]` on are of class `classes[n]`; `masks` has a set's classes."""

    starts: list[int]
    classes: list[int]
    size: int
    masks: dict[CharSet, int]


def classes_of(node: Node) -> CharClasses:
    """The coarsest division of all code points in which each set of the tree is whole classes."""
    sets = sets_of(node)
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
