"""What the oracle works out about a tree that has calls and back-references: lengths, recursion."""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import NamedTuple

from lodestar.oniguruma.actions import FAILURE, IGNORED, REFUSAL
from lodestar.oniguruma.nodes import (
    EMPTY,
    ENDLESS,
    SEARCH_START,
    Anchor,
    Backreference,
    Call,
    Captured,
    Chars,
    Choice,
    Concatenation,
    Conditional,
    Group,
    Look,
    Node,
    Repeat,
    bodies_of,
    children,
    walk,
)


class Extent(NamedTuple):
    """The least and the most that a node matches. `is_sure`: the least takes no test or capture."""

    least: int = 0
    most: int = 0
    is_sure: bool = True

    def then(self, other: "Extent") -> "Extent":
        """The extent of the two in a row."""
        least, most = self.least + other.least, self.most + other.most
        return Extent(min(least, ENDLESS), min(most, ENDLESS), self.is_sure and other.is_sure)

    def either(self, other: "Extent") -> "Extent":
        """The extent of a choice of the two."""
        shorter = min(self, other, key=lambda each: (each.least, not each.is_sure))
        return shorter._replace(most=max(self.most, other.most))

    def times(self, low: int, high: int | None) -> "Extent":
        """The extent of a repeat."""
        most = self.most * (ENDLESS if high is None else high)
        return Extent(min(self.least * low, ENDLESS), min(most, ENDLESS), self.is_sure)


_TEST, _UNKNOWN = Extent(0, 0, False), Extent(0, ENDLESS, False)


class Extents:
    """Lengths as the oracle reckons them, in characters or in bytes."""

    def __init__(self, root: Node, *, in_bytes: bool) -> None:
        self.groups, self._in_bytes = bodies_of(root), in_bytes
        self._known: dict[int, Extent] = {}
        self._measured: dict[int, tuple[Node, Extent]] = {}
        self._entered = 0
        self._reached = cache(lambda index: _reached(self.groups, self.groups[index]))

    def is_recursive(self, call: Call) -> bool:
        """Whether the group that it calls leads back to this very call."""
        return id(call) in self._reached(call.index)

    def of(self, node: Node) -> Extent:
        """The extent of a node of the tree."""
        if self._entered:  # what is found now may rest on a group that is not yet measured
            return self._measure(node)
        if id(node) not in self._measured:
            self._measured[id(node)] = node, self._measure(node)
        return self._measured[id(node)][1]

    def _measure(self, node: Node) -> Extent:
        match node:
            case Chars():
                return self._of_char(node)
            case Choice(branches):
                return reduce(Extent.either, map(self.of, branches))
            case Repeat(high=0):
                return Extent()
            case Repeat(body, low, high):
                extent = self.of(body).times(low, high)
                return extent if high or self._in_bytes else extent._replace(most=ENDLESS)
            case Conditional(test, then, otherwise):
                return self.of(test).then(self.of(then)).either(self.of(otherwise or EMPTY))
            case Call(index) if self.is_recursive(node):
                least = self._of_group(index).least if self._in_bytes else 0
                return _UNKNOWN._replace(least=least)
            case Group(_, index) | Call(index):
                return self._of_group(index)
            case Backreference(is_inside=True):
                return _TEST if node.level is None else _UNKNOWN
            case Backreference(indices):
                return reduce(Extent.either, map(self._of_group, indices))
            case Look() | Anchor() | Captured() if node not in (REFUSAL, IGNORED):
                return _TEST
        if node is FAILURE and self._in_bytes:
            return Extent(ENDLESS, 0)
        start = _TEST if node is SEARCH_START else Extent()
        return reduce(Extent.then, map(self.of, children(node)), start)

    def _of_char(self, node: Chars) -> Extent:
        if not self._in_bytes:
            return Extent(1, 1)
        if node.form != "text":
            return Extent(1, 4)
        sizes = [len(char.encode(errors="surrogatepass")) for char in node.members.chars()]
        return Extent(min(sizes), max(sizes))

    def _of_group(self, index: int) -> Extent:
        if index not in self._known:
            self._known[index] = _UNKNOWN
            self._entered += 1
            self._known[index] = self.of(self.groups[index])._replace(is_sure=False)
            self._entered -= 1
        return self._known[index]

    def never_ends(self, index: int) -> bool:
        """Whether a group may come back to itself before it consumes anything, or must at all."""
        start = self.groups[index]
        seen: set[int] = set()
        pending = [start]
        while pending:
            if not isinstance(node := pending.pop(), Group | Call):
                pending += self._heads(node)
            elif node.index not in seen:
                seen.add(node.index)
                pending.append(self.groups[node.index])
        bound = {index}
        while more := {
            other
            for other, group in self.groups.items()
            if other not in bound and _must_enter(group, bound)
        }:
            bound |= more
        return index in seen or _must_enter(start, bound)

    def _heads(self, node: Node) -> Iterable[Node]:
        """The children that may be matched first."""
        if isinstance(node, Repeat) and node.high == 0:
            return
        if isinstance(node, Conditional) and node.otherwise:
            yield node.otherwise
        for child in children(node):
            yield child
            if isinstance(node, Concatenation | Conditional) and self.of(child).least:
                break


def _must_enter(node: Node, groups: set[int]) -> bool:
    """Whether every way through the node leads into one of the groups."""
    match node:
        case Group(_, index) | Call(index):
            return index in groups
        case Repeat(low=0):
            return False
        case Conditional(test, then, otherwise):
            node = Choice((Concatenation((test, then)), otherwise or EMPTY))
    needed: Callable[[Iterable[bool]], bool] = all if isinstance(node, Choice) else any
    return needed(_must_enter(child, groups) for child in children(node))


def _reached(groups: dict[int, Node], start: Node) -> dict[int, Call]:
    """The calls that a node leads to, by their `id`."""
    calls: dict[int, Call] = {}
    pending, seen = [start], set()
    while pending:
        for part in walk(pending.pop()):
            if isinstance(part, Call):
                calls[id(part)] = part
                if part.index not in seen:
                    seen.add(part.index)
                    pending.append(groups[part.index])
    return calls


def called_groups(root: Node) -> set[int]:
    """The groups that are called, other than by what is repeated no times and never called."""
    groups, pending = bodies_of(root), [root]
    called: set[int] = set()
    while pending:
        if isinstance(node := pending.pop(), Call) and node.index not in called:
            called |= {call.index for call in _reached(groups, node).values()}
        elif not (isinstance(node, Repeat) and node.high == 0):
            pending += children(node)
    return called
