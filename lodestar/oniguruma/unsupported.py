"""Trees that are well formed, but that the oracle fails on or lodestar cannot match alike."""

from collections.abc import Iterator

from lodestar.oniguruma.nodes import (
    RESET,
    Atomic,
    Backreference,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Recursion,
    Repeat,
    can_be_empty,
    children,
    recurring,
    referenced,
    walk,
    word_boundary,
)
from lodestar.oniguruma.repeats import counts_empty_rounds

MAX_HEIGHT = 100
MAX_UNROLLED = 250_000
_MAX_RANGES = 40_000
_MAX_BEHIND = 65_535


def height(node: Node) -> int:
    """The number of levels in the tree."""
    return 1 + max(map(height, children(node)), default=0)


def is_hollow_look_behind(node: Node) -> bool:
    """Whether this is like `(?<=a?b*)`. The oracle trims such a branch to nothing, and fails."""
    lists = (branch.items for branch in _branches_behind(node) if isinstance(branch, Concatenation))
    return any(len(items) > 1 and all(map(_is_plain_option, items)) for items in lists)


def has_test_in_varying_branch(node: Node) -> bool:
    """Whether this looks behind for a branch of variable length that holds a look-around."""
    varying = filter(_varies, _branches_behind(node))
    return any(isinstance(part, Look) for branch in varying for part in walk(branch))


def _branches_behind(node: Node) -> tuple[Node, ...]:
    if not isinstance(node, Look) or not node.behind:
        return ()
    return node.body.branches if isinstance(node.body, Choice) else (node.body,)


def _is_plain_option(node: Node) -> bool:
    if not isinstance(node, Repeat) or node.low:
        return False
    return isinstance(node.body, Chars) or _is_text(node.body)


def _is_text(node: Node) -> bool:
    match node:
        case Chars(members):
            return len(members) == 1
        case Concatenation(items):
            return len(items) != 1 and all(map(_is_text, items))
        case Repeat(body, low, high):
            return low == high and low > 1 and _is_text(body)
    return False


def unsupported_constructs(root: Node) -> Iterator[str]:
    """Name each construct of the tree that stands in the way."""
    if unrolled_size(root) > MAX_UNROLLED:
        yield f"a pattern whose required repeats come to more than {MAX_UNROLLED:,} parts"
    wanted = referenced(root)
    if wanted and _range_count(root) > _MAX_RANGES:
        yield f"a back-reference beside classes of more than {_MAX_RANGES:,} ranges in all"
    yield from _recursions(root)

    def holds_capture(node: Node) -> bool:
        return any(isinstance(part, Group) and part.index in wanted for part in walk(node))

    for node in walk(root):
        if counts_empty_rounds(node):
            yield "a counted repeat of something that may prefer to match nothing"
        if isinstance(node, Look) and RESET in walk(node):
            yield r"\K in a look-around"
        match node:
            case Look(body, behind=True):
                if any(isinstance(part, Atomic | Backreference) for part in walk(body)):
                    yield "an atomic group, possessive repeat or back-reference in a look-behind"
                if holds_capture(body):
                    yield "a back-reference to a group in a look-behind"
                if _varies(body) and any(map(_is_word_boundary, walk(body))):
                    yield r"\b or \B in a look-behind of variable length"
                if _width(body) > _MAX_BEHIND:
                    yield f"a look-behind of more than {_MAX_BEHIND:,} characters"
            case Repeat(body, _, high) if wanted and high != 1:
                if can_be_empty(body) and holds_capture(body):
                    yield "a back-reference to a group in a repeat that can match nothing"


def _recursions(root: Node) -> Iterator[str]:
    for index in recurring(root):
        groups = [n for n in walk(root) if isinstance(n, Group) and n.index == index]
        if groups[1:] or referenced(root) or RESET in walk(root):
            yield r"recursion beside a back-reference, \K or a later call to its group"
        called = groups[0] if groups else root
        if can_be_empty(called) or _recurs_at_once(called) or not _can_end(called):
            yield "recursion that may not advance or end"


def _recurs_at_once(node: Node) -> bool:
    for child in children(node):
        if _recurs_at_once(child):
            return True
        if isinstance(node, Concatenation) and not can_be_empty(child):
            break
    return isinstance(node, Recursion)


def _can_end(node: Node) -> bool:
    """Whether some way through the node makes no call."""
    if isinstance(node, Repeat) and not node.low:
        return True
    needed = any if isinstance(node, Choice) else all
    return not isinstance(node, Recursion) and needed(map(_can_end, children(node)))


def unrolled_size(node: Node) -> int:
    """`regex` copies a repeat's body once for each required round, and once more."""
    size = sum(map(unrolled_size, children(node)))
    return size * (node.low + 1) if isinstance(node, Repeat) else size + 1


def _range_count(node: Node) -> int:
    """With a back-reference, `regex` must compile each class in full wherever it stands."""
    return sum(len(part.members.bounds) // 2 for part in walk(node) if isinstance(part, Chars))


def _width(node: Node) -> int:
    """The most characters that the node spells out; an endless repeat counts its least."""
    if isinstance(node, Look):
        return 0
    widths = list(map(_width, children(node)))
    if isinstance(node, Repeat):
        return widths[0] * (node.high or node.low)
    return max(widths) if isinstance(node, Choice) else sum(widths) + isinstance(node, Chars)


def _varies(node: Node) -> bool:
    match node:
        case Look():
            return False
        case Repeat(_, low, high) if low != high:
            return True
        case Choice(branches) if len(set(map(_width, branches))) > 1:
            return True
    return any(map(_varies, children(node)))


def _is_word_boundary(node: Node) -> bool:
    """In a look-behind of variable length the oracle misjudges these at the start of the text."""
    return node in (word_boundary(negated=False), word_boundary(negated=True))
