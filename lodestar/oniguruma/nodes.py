"""The tree of a parsed pattern. Flags, escapes and case folding are already resolved in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lodestar.unicode import CharSet


@dataclass(frozen=True, slots=True)
class Chars:
    """One character out of a set."""

    members: CharSet


@dataclass(frozen=True, slots=True)
class Sequence:
    """The items one after another; with none, the empty match."""

    items: "tuple[Node, ...]"


@dataclass(frozen=True, slots=True)
class Choice:
    """The first branch that lets the whole pattern match."""

    branches: "tuple[Node, ...]"


@dataclass(frozen=True, slots=True)
class Repeat:
    """The body `low` to `high` times (None: without end); as often as it can, unless `lazy`."""

    body: "Node"
    low: int
    high: int | None
    lazy: bool = False


@dataclass(frozen=True, slots=True)
class Atomic:
    """The body's first match, never given back. A possessive repeat is one of these."""

    body: "Node"


@dataclass(frozen=True, slots=True)
class Group:
    """A capture. Groups count from 1 in the order of their opening parentheses."""

    body: "Node"
    index: int


@dataclass(frozen=True, slots=True)
class Backreference:
    """The text that an earlier group last captured."""

    index: int


@dataclass(frozen=True, slots=True)
class Look:
    """A test of what follows or, if `behind`, precedes. Anchors and `\\b` are made of these."""

    body: "Node"
    behind: bool = False
    negated: bool = False


Node = Chars | Sequence | Choice | Repeat | Atomic | Group | Backreference | Look

EMPTY = Sequence(())
ANY = Chars(~CharSet())


def one_of(chars: Iterable[str]) -> Chars:
    """The node for any one of these characters."""
    return Chars(CharSet.of(chars))


def literal(text: str) -> Node:
    """The node that matches exactly this text."""
    return sequence(map(one_of, text))


def sequence(items: Iterable[Node]) -> Node:
    """A Sequence, or its only item."""
    parts = tuple(items)
    return parts[0] if len(parts) == 1 else Sequence(parts)


def choice(branches: Iterable[Node]) -> Node:
    """A Choice, or its only branch."""
    parts = tuple(branches)
    return parts[0] if len(parts) == 1 else Choice(parts)


def children(node: Node) -> tuple[Node, ...]:
    """The nodes directly below this one."""
    match node:
        case Chars() | Backreference():
            return ()
        case Sequence(parts) | Choice(parts):
            return parts
    return (node.body,)


def walk(node: Node) -> Iterator[Node]:
    """This node and all below it, parents first."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(children(current))


def referenced(node: Node) -> set[int]:
    """The groups that back-references in this tree name."""
    return {part.index for part in walk(node) if isinstance(part, Backreference)}


def can_be_empty(node: Node) -> bool:
    """Whether the node might match without consuming a character."""
    match node:
        case Chars():
            return False
        case Look() | Backreference() | Repeat(low=0):
            return True
        case Choice(branches):
            return any(map(can_be_empty, branches))
    return all(map(can_be_empty, children(node)))
