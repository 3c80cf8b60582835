"""Which trees are plain: a DFA or the `regex` package may match them, as the oracle would."""

from collections.abc import Iterator
from functools import cache
from itertools import count

from lodestar._util.frozen import replace
from lodestar.oniguruma.actions import IGNORED, REFUSAL
from lodestar.oniguruma.bounds import MAX_PARTS
from lodestar.oniguruma.measures import Extents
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
    height,
    is_greedy_dots,
    is_word_boundary,
    one_of,
    rebuilt,
    referenced,
    walk,
)
from lodestar.oniguruma.starts import Starts

_MOST_INLINED_PARTS = 10_000
_MOST_SPELLED_PARTS = 2_000
_MOST_SPELLED_CHARS = 64
_MOST_SPELLED_LEVELS = 120
_CALLOUTS = REFUSAL, IGNORED


def is_plain(root: Node) -> bool:
    """Whether the tree has none of the constructs on which backtrackers differ."""
    wanted, opened = set(referenced(root)), set[int]()
    for node in walk(root):
        if isinstance(node, Group):
            opened.add(node.index)
        is_early = isinstance(node, Backreference) and node.indices[0] not in opened
        if is_early or not _is_plain(node, wanted):
            return False
    if unrolled_size(root) > MAX_PARTS:
        return False
    return not (_has_tested_dots(root, False) and Starts(root).skips_lines)


def _is_plain(node: Node, wanted: set[int]) -> bool:
    match node:
        case Call() | Captured() | Conditional() | Cursor() | Action():
            return False
        case Backreference(indices):
            return node == Backreference(indices[:1])
        case Look(body, behind=True):
            return _is_plain_behind(node, wanted) and not _captures(body, wanted)
        case Repeat(body, low, high) if high != 1 and can_be_empty(body):
            is_counted = max(low, high or 0) > 1
            return not _captures(body, wanted) and (not is_counted or _is_empty_last(body))
    return True


def inlined(root: Node) -> Node:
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

    return inline(root)


def without_references(root: Node) -> Node:
    """A plain tree with its back-references spelled out or, failing that, as a `Search`.

    `regex` gets none, as it does not try a round again where one failed with other captures.
    """
    if isinstance(root, Search):
        return root
    spelled: Node = root
    visits = count()
    for index in sorted(set(referenced(root))):
        spelled = _spelled_out(spelled, index, None, visits)
        if index in referenced(spelled) or height(spelled) > _MOST_SPELLED_LEVELS:
            return Search(_measured(root))
    return spelled if spelled is root or is_plain(spelled) else Search(_measured(root))


def _measured(node: Node) -> Node:
    if isinstance(node := rebuilt(node, _measured), Look) and node.behind:
        return replace(node, widths=_widths(node.body))
    return node


def _widths(node: Node) -> tuple[int, int]:
    least, most, _ = Extents(node, in_bytes=False).of(node)
    return least, most


def _spelled_out(node: Node, index: int, held: Chars | None, visits: Iterator[int]) -> Node:
    """`([ab])\\1` as `aa|bb`. A reference that does not follow its group in one sequence stays."""
    if held and next(visits) > _MOST_SPELLED_PARTS:
        return Backreference((index,))
    if isinstance(node, Backreference) and held and node.indices == (index,):
        return held
    items = node.items if isinstance(node, Concatenation) else ()
    for at, item in enumerate(items):
        match item:
            case Group(Chars(members)) if (
                item.index == index and 0 < len(members) <= _MOST_SPELLED_CHARS
            ):
                rest, options = Concatenation(items[at + 1 :]), map(one_of, members.chars())
                cases = (
                    Concatenation((one, _spelled_out(rest, index, one, visits))) for one in options
                )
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
    """Its parts are all parsed anew, which costs `regex` several times as much as a copy."""
    return 8 * unrolled_size(anchor.meaning)


def _captures(node: Node, wanted: set[int]) -> bool:
    return any(isinstance(part, Group) and part.index in wanted for part in walk(node))


def _is_plain_behind(look: Look, wanted: set[int]) -> bool:
    """`regex` reads one from its end. The oracle drops one that holds only callouts and failures.

    If the length varies, tests inside do not see past its end, which shows in a word boundary.
    """
    parts = list(walk(look.body))
    odd = Atomic | Backreference | Call
    failures = (n for n in parts if isinstance(n, Look) and n.negated and can_be_empty(n.body))
    if any(failures) or any(isinstance(part, odd) or part in _CALLOUTS for part in parts):
        return False
    is_parted = isinstance(look.body, Choice) and not wanted
    branches = children(look.body) if is_parted else [look.body]
    varies = any(len(set(_widths(branch))) > 1 for branch in branches)
    blind = (
        is_word_boundary(n) or (wanted and isinstance(n, Look) and not n.behind) for n in parts
    )
    return not (varies and any(blind))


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
