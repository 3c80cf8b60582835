"""Which trees are plain: the `regex` package, and a DFA if any, matches them as the oracle does."""

from collections.abc import Iterator
from functools import cache
from itertools import count

from lodestar.oniguruma.actions import IGNORED, REFUSAL
from lodestar.oniguruma.nodes import (
    LINE_START,
    MAX_HEIGHT,
    height,
    one_of,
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
_MOST_INLINED_PARTS = 10_000
_MOST_SPELLED_PARTS = 2_000
_MOST_SPELLED_CHARS = 64
_CALLOUTS = REFUSAL, IGNORED


def as_plain(root: Node) -> Node | None:
    """The tree with its calls and back-references written out, or None if it needs the machine.

    `regex` gets neither: it does not try a round again where one failed with other captures.
    """
    root = _inlined(root)
    wanted = set(referenced(root))
    if not all(_is_plain(node, wanted) for node in walk(root)):
        return None
    if _has_tested_dots(root, False) and Starts(root).skips_lines:
        return None
    visits = count()
    for index in sorted(wanted):
        root = _spelled_out(root, index, None, visits)
        if index in referenced(root) or height(root) > MAX_HEIGHT:
            return None
    return None if unrolled_size(root) > MAX_UNROLLED else root


def _is_plain(node: Node, wanted: set[int]) -> bool:
    match node:
        case Call() | Captured() | Conditional() | Cursor() | Action():
            return False
        case Backreference(_, level, folding):
            return level is None and not folding
        case Look(body, behind=True):
            # `regex` reads it from its end. The oracle drops one of callouts alone.
            parts = list(walk(body))
            is_odd = any(isinstance(n, Atomic | Backreference) or n in _CALLOUTS for n in parts)
            misjudges_start = _varies(body) and any(map(is_word_boundary, parts))
            return not (is_odd or misjudges_start or _captures(body, wanted))
        case Repeat(body, low, high) if high != 1 and can_be_empty(body):
            is_counted = max(low, high or 0) > 1
            return not _captures(body, wanted) and (not is_counted or _is_empty_last(body))
    return True


def _inlined(root: Node) -> Node:
    """The tree, with copies in place of its calls if that changes nothing and leaves it small."""
    groups = bodies_of(root)
    callees = [groups[node.index] for node in walk(root) if isinstance(node, Call)]
    if not callees or referenced(root) or any(isinstance(n, Look) and n.behind for n in walk(root)):
        return root
    for size, part in enumerate(part for callee in callees for part in walk(Group(callee, 0))):
        # The oracle may make such a repeat possessive, for what follows the group itself.
        is_loop = isinstance(part, Group) and isinstance(part.body, Repeat) and not part.body.high
        if isinstance(part, Call) or is_loop or size > _MOST_INLINED_PARTS:
            return root

    def inline(node: Node) -> Node:
        return groups[node.index] if isinstance(node, Call) else rebuilt(node, inline)

    return inline(root) if height(root) + max(map(height, callees)) <= MAX_HEIGHT else root


def _spelled_out(node: Node, index: int, held: Chars | None, visits: Iterator[int]) -> Node:
    """`([ab])\\1` as `aa|bb`. A reference that does not follow its group in one sequence stays."""
    if held and next(visits) > _MOST_SPELLED_PARTS:
        return Backreference((index,))
    if isinstance(node, Backreference) and held and node.indices == (index,):
        return held
    items = node.items if isinstance(node, Concatenation) else ()
    for at, item in enumerate(items):
        match item:
            case Group(Chars(members)) if item.index == index and 0 < len(members) <= _MOST_SPELLED_CHARS:
                rest, options = Concatenation(items[at + 1 :]), map(one_of, members.chars())
                cases = (Concatenation((one, _spelled_out(rest, index, one, visits))) for one in options)
                return Concatenation((*items[:at], Choice(tuple(cases))))
    return rebuilt(node, lambda child: _spelled_out(child, index, held, visits))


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


def _captures(node: Node, wanted: set[int]) -> bool:
    return any(isinstance(part, Group) and part.index in wanted for part in walk(node))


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
