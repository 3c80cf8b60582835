"""Trees that parse, but that lodestar cannot promise to match as the oracle does."""

from collections.abc import Iterator

from lodestar.pattern.nodes import (
    Atomic,
    Backreference,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
    children,
    referenced,
    walk,
)
from lodestar.pattern.repeats import counts_empty_rounds

MAX_HEIGHT = 100
_MAX_UNROLLED = 250_000


def height(node: Node) -> int:
    """The number of levels in the tree."""
    return 1 + max(map(height, children(node)), default=0)


def unsupported_constructs(root: Node) -> Iterator[str]:
    """Name each construct of the tree that stands in the way."""
    if _unrolled_size(root) > _MAX_UNROLLED:
        yield f"a pattern whose required repeats come to more than {_MAX_UNROLLED:,} parts"
    wanted = referenced(root)

    def holds_capture(node: Node) -> bool:
        return any(isinstance(part, Group) and part.index in wanted for part in walk(node))

    for node in walk(root):
        if counts_empty_rounds(node):
            yield "a counted repeat of something that may prefer to match nothing"
        match node:
            case Look(body, behind=True):
                if any(isinstance(part, Atomic | Backreference) for part in walk(body)):
                    yield "an atomic group, possessive repeat or back-reference in a look-behind"
                if holds_capture(body):
                    yield "a back-reference to a group in a look-behind"
            case Repeat(body, _, high) if wanted and high != 1:
                if can_be_empty(body) and holds_capture(body):
                    yield "a back-reference to a group in a repeat that can match nothing"


def _unrolled_size(node: Node) -> int:
    """`regex` copies a repeat's body once for each required round, and once more."""
    size = sum(map(_unrolled_size, children(node)))
    return size * (node.low + 1) if isinstance(node, Repeat) else size + 1
