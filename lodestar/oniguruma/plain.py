"""Which trees are plain: the `regex` package, and a DFA if any, matches them as the oracle does."""

from collections import Counter
from functools import cache

from lodestar.oniguruma.actions import IGNORED, REFUSAL
from lodestar.oniguruma.nodes import (
    LINE_START,
    TEXT_START,
    Action,
    Anchor,
    Atomic,
    Backreference,
    Call,
    Captured,
    Chars,
    Choice,
    Concatenation,
    Conditional,
    Cursor,
    Group,
    Look,
    Node,
    Repeat,
    Search,
    bodies_of,
    can_be_empty,
    children,
    is_greedy_dots,
    is_word_boundary,
    rebuilt,
    referenced,
    walk,
)
from lodestar.oniguruma.starts import Starts

MAX_UNROLLED = 250_000
_MAX_RANGES = 40_000
_MOST_INLINED_PARTS = 10_000


def is_plain(root: Node) -> bool:
    """Whether the tree has no need of the machine."""
    wanted, opened = Counter(referenced(root)), set[int]()
    for node in walk(root):
        match node:
            case Call() | Captured() | Conditional() | Cursor() | Action():
                return False
            case Group(_, index):
                opened.add(index)
            case Backreference((index, *others), level, folding, is_inside):
                if others or level is not None or folding or is_inside or index not in opened:
                    return False
            case Look(body, behind=True) if not _is_plain_behind(body, wanted):
                return False
            case Repeat() if node.high != 1 and not _is_plain_loop(node, wanted):
                return False
    is_large = unrolled_size(root) > MAX_UNROLLED or (wanted and _ranges(root) > _MAX_RANGES)
    return not is_large and not (_has_tested_dots(root, False) and Starts(root).skips_lines)


def inlined(root: Node) -> Node:
    """The tree, with copies in place of its calls if that changes nothing and leaves it small."""
    groups = bodies_of(root)
    callees = [groups[node.index] for node in walk(root) if isinstance(node, Call)]
    if not callees or referenced(root) or any(isinstance(n, Look) and n.behind for n in walk(root)):
        return root
    parts = (part for callee in callees for part in walk(Group(callee, 0)))
    for count, part in enumerate(parts):
        # The oracle may make such a repeat possessive, for what follows the group itself.
        is_loop = isinstance(part, Group) and isinstance(part.body, Repeat) and not part.body.high
        if isinstance(part, Call) or is_loop or count > _MOST_INLINED_PARTS:
            return root

    def inline(node: Node) -> Node:
        return groups[node.index] if isinstance(node, Call) else rebuilt(node, inline)

    return inline(root)


def unrolled_size(node: Node) -> int:
    """`regex` copies a repeat's body once for each required round, and once more."""
    match node:
        case Search(body):
            return sum(1 for _ in walk(body))
        case Anchor():
            return _size_of_anchor(node)
    size = sum(map(unrolled_size, children(node)))
    return size * (node.low + 1) if isinstance(node, Repeat) else size + 1


@cache
def _size_of_anchor(anchor: Anchor) -> int:
    return unrolled_size(anchor.meaning)


def _ranges(node: Node) -> int:
    """With a back-reference, `regex` must compile each class in full wherever it stands."""
    if isinstance(node, Chars):
        return len(node.members.bounds) // 2
    return _ranges(node.meaning) if isinstance(node, Anchor) else sum(map(_ranges, children(node)))


def _captures(node: Node, wanted: Counter[int]) -> list[Group]:
    return [part for part in walk(node) if isinstance(part, Group) and part.index in wanted]


def _is_plain_behind(body: Node, wanted: Counter[int]) -> bool:
    """`regex` reads a look-behind from its end, and the oracle drops one of callouts alone."""
    odd = (isinstance(n, Atomic | Backreference) or n in (REFUSAL, IGNORED) for n in walk(body))
    misjudges_start = _varies(body) and any(map(is_word_boundary, walk(body)))
    return not (any(odd) or misjudges_start or _captures(body, wanted))


def _is_plain_loop(node: Repeat, wanted: Counter[int]) -> bool:
    """`regex` does not try a round again where one failed, so no capture may outlive its round."""
    body, captures = node.body, _captures(node.body, wanted)
    if can_be_empty(body):
        return not captures and (max(node.low, node.high or 0) <= 1 or _is_empty_last(body))
    items, inside = body.items if isinstance(body, Concatenation) else (), Counter(referenced(body))
    return all(group in items and inside[group.index] == wanted[group.index] for group in captures)


def _varies(node: Node) -> bool:
    """Whether the node may match texts of different lengths."""
    inner = (part for part in walk(node) if isinstance(part, Repeat | Choice))
    return any(
        part.low != part.high if isinstance(part, Repeat) else part is not node for part in inner
    )


def _is_empty_last(node: Node) -> bool:
    """Whether the node can match nothing anywhere, and tries that only after all else."""
    match node:
        case Repeat(body, low, _, lazy=False):
            return _is_empty_last(body) if can_be_empty(body) else low == 0
        case Concatenation(items):
            return all(map(_is_empty_last, items))
        case Choice(branches):
            return _is_empty_last(branches[-1]) and not any(map(can_be_empty, branches[:-1]))
        case Group(body):
            return _is_empty_last(body)
    return False


def _has_tested_dots(node: Node, is_tested: bool) -> bool:
    """Whether a match may open with `.*` after a test, or in an atomic group."""
    if isinstance(node, Look) or is_greedy_dots(node):
        return is_tested and not isinstance(node, Look)
    is_tested |= isinstance(node, Atomic)
    for child in children(node):
        if _has_tested_dots(child, is_tested):
            return True
        if isinstance(node, Concatenation):
            if not can_be_empty(child):
                break
            is_tested |= child is not LINE_START and child is not TEXT_START
    return False
