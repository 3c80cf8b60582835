"""What the oracle's compiler does to a tree, where that shows in the matches."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from lodestar._util.frozen import replace
from lodestar.oniguruma.actions import FAILURE, Move
from lodestar.oniguruma.measures import Extent, Extents, called_groups
from lodestar.oniguruma.nodes import (
    ASCII,
    EMPTY,
    ENDLESS,
    LINE_BREAK,
    LINE_BREAKS,
    RESET,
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
    children,
    is_greedy_dots,
    literal,
    rebuilt,
    referenced,
    text_of,
    walk,
)
from lodestar.oniguruma.scanner import PatternInvalid

_MOST_COPIED_STEPS = 10
_MOST_COPIED_BYTES = 100
_MOST_BEHIND = 65_535
_MOST_WATCHED = 31
_DEEPEST_TAIL = 15
_CONDITIONAL_BREAK = Conditional(literal("\r\n"), EMPTY, LINE_BREAKS)


def tuned(search: Search) -> Search:
    """The tree that makes the machine match as the oracle does. Raises PatternInvalid."""
    tuner = _Tuner(search.body)
    return replace(search, body=tuner.tune(search.body), called=frozenset(tuner.called))


class _Widths(Extents):
    """The oracle cannot measure a literal under `(?i)` that it has yet to come to."""

    def __init__(self, root: Node) -> None:
        super().__init__(root, in_bytes=False)
        self.unfolded = {id(n) for n in walk(root) if isinstance(n, Chars) and n.folded}

    def of(self, node: Node) -> Extent:
        if id(node) in self.unfolded:
            raise PatternInvalid("a look-behind refers to a later group with text under (?i)")
        return super().of(node)


class _Tuner:
    def __init__(self, root: Node) -> None:
        self._widths, self._bytes = _Widths(root), Extents(root, in_bytes=True)
        self._groups, self.called = self._bytes.groups, called_groups(root)
        self._references = Counter(referenced(root))
        self._used = {*self._references, *(n.index for n in walk(root) if isinstance(n, Call))}
        self._watchable = sorted(self._groups)[1 : _MOST_WATCHED + 1]
        if any(map(self._bytes.never_ends, self.called)):
            raise PatternInvalid("a recursion never ends")

    def tune(self, node: Node) -> Node:
        self._widths.unfolded.discard(id(node))
        if node is LINE_BREAK:
            return _CONDITIONAL_BREAK
        match node := rebuilt(node, self.tune):
            case Concatenation(items, "list") if items:
                return Concatenation((*map(_before, items, items[1:]), items[-1]))
            case Repeat():
                return self._repeat(node)
            case Look(behind=True):
                return self._behind(node)
        return node

    def _repeat(self, node: Repeat) -> Node:
        """The oracle writes out the rounds of a short body, and lets those be empty."""
        body, low, high = node.body, node.low, node.high
        text = text_of(body)
        if text is not None and 1 < low == high and low * len(_bytes(text)) <= _MOST_COPIED_BYTES:
            return literal(text * low)
        if not self._may_idle(node):
            return replace(node, free_rounds=ENDLESS)
        if not (size := self._size(body)):
            return replace(node, low=min(low, 1), high=min(low, 1))
        inside = Counter(_leading_references(body))
        watched = (i for i in self._own_groups(body) if self._references[i] > inside[i])
        return replace(node, free_rounds=_copies(node, size), watched=tuple(watched))

    def _may_idle(self, node: Repeat) -> bool:
        return node.high != 0 and self._bytes.of(node.body).least == 0

    def _own_groups(self, node: Node) -> Iterator[int]:
        """The groups whose nearest repeat that may idle is the one around this node."""
        if isinstance(node, Look) or (isinstance(node, Repeat) and self._may_idle(node)):
            return
        if isinstance(node, Group) and node.index in self._watchable:
            yield node.index
        for child in children(node):
            yield from self._own_groups(child)

    def _size(self, node: Node) -> int:
        """The number of the oracle's instructions, exact as far as it is ever compared."""
        if (text := text_of(node)) is not None:
            return len(list(groupby(text, lambda char: len(_bytes(char)))))
        size = 0
        for child in children(node):
            if (size := size + self._size(child)) > _MOST_COPIED_STEPS:
                break
        match node:
            case Concatenation():
                return size
            case Chars(members, "text"):
                return 3 * len(members) - 2
            case Choice(branches):
                return size + 2 * len(branches) - 2
            case Group(_, index):
                return size + (5 if index in self.called else 2)
            case Atomic(Repeat(body, low) as loop) if _is_simple_loop(loop):
                return self._size(body) * (low + 1) + 3
            case Atomic():
                return size + 2
            case Conditional():
                return size + 5
            case Look(_, behind, negated, (least, most)):
                return size + 2 + 3 * negated + behind * (1 if least == most else 11)
            case Repeat():
                return self._size_of_repeat(node, size) if size else 0
        return 1

    def _size_of_repeat(self, node: Repeat, size: int) -> int:
        low, high, copies = node.low, node.high, _copies(node, size)
        checked = size + 2 + 2 * self._may_idle(node)
        if high == 0:
            groups = (part.index for part in walk(node) if isinstance(part, Group))
            return 0 if self.called.isdisjoint(groups) else size + 1
        if high is None and copies == low:
            return size * low + (1 if is_greedy_dots(node) else checked)
        if (low, high, node.lazy) == (0, 1, True):
            return size + 2
        return size * copies + copies - low if copies else checked

    def _behind(self, node: Look) -> Node:
        is_used = any([self._has_effect(part) for part in walk(node.body)])  # noqa: C419
        body = node.body
        body = rebuilt(body, _trimmed) if isinstance(body, Choice) else _trimmed(body)
        least, most, is_sure = self._widths.of(body)
        if least > _MOST_BEHIND or _MOST_BEHIND < most < ENDLESS:
            raise PatternInvalid(f"a look-behind spans more than {_MOST_BEHIND:,} characters")
        if least == 0 and is_sure and not is_used:
            return FAILURE if node.negated else EMPTY
        if isinstance(body, Choice) and least != most:
            widths = map(self._widths.of, body.branches[1:])
            if all(width.least == width.most for width in widths):
                tests = tuple(self._behind(replace(node, body=each)) for each in body.branches)
                return Concatenation(tests) if node.negated else Choice(tests)
        look = replace(node, body=body, widths=(least, most))
        if least == most or not (tail := self._tail(body, _DEEPEST_TAIL)) or tail is EMPTY:
            return look
        width = len(text_of(tail) or ".")
        ending = replace(node, body=tail, widths=(width, width))
        return Choice((ending, look)) if node.negated else Concatenation((ending, look))

    def _has_effect(self, node: Node) -> bool:
        """Whether this part of a look-behind counts for more than the test."""
        is_call = isinstance(node, Call)
        if isinstance(node, Call) and not self._bytes.is_recursive(node):
            parts, is_call = list(walk(self._groups[node.index])), False
        else:
            parts = [node]
        if any(isinstance(part, Move) and part.lasting for part in parts):
            raise PatternInvalid("a look-behind holds an absent stopper or range clear")
        return is_call or node is RESET or (isinstance(node, Group) and node.index in self._used)

    def _tail(self, node: Node, depth: int) -> Node | None:
        """What the oracle first tests for at the end of a look-behind; EMPTY if it may look on.

        It takes a conditional, and so `\\R`, to end with its test.
        """
        if not depth:
            return None
        node = _CONDITIONAL_BREAK if node is LINE_BREAK else node
        if _is_solid(node):
            return None if isinstance(node, Chars) and node.form == "dot" else node
        match node:
            case Look() | Anchor() | Cursor() | Action():
                return EMPTY
            case Concatenation(items):
                for at in reversed(range(len(items))):
                    if (tail := self._tail(items[at], max(depth - at - 1, 0))) is not EMPTY:
                        return tail
                return EMPTY
            case Call(index):
                return self._tail(self._groups[index], max(depth - 2, 0))
            case Repeat(low=0):
                return None
            case Repeat(body) | Atomic(body) | Group(body) | Conditional(body):
                return self._tail(body, depth - 1)
        return None


def _leading_references(node: Node) -> list[int]:
    """The references that the oracle finds inside: it follows only first items and branches."""
    parts = children(node)[:1] if isinstance(node, Concatenation | Choice) else children(node)
    return [i for part in parts for i in _leading_references(part)] if parts else referenced(node)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _copies(node: Repeat, size: int) -> int:
    """How many rounds of a body of this size are written out."""
    if node.high is None:
        return node.low if node.low * size <= _MOST_COPIED_STEPS else 0
    fits = node.high == 1 or node.high * (size + 1) <= _MOST_COPIED_STEPS
    return node.high if fits and not node.lazy else 0


def _is_solid(node: Node) -> bool:
    """Whether the oracle has this as one class, or as one text that is not empty."""
    return bool(text_of(node)) or (isinstance(node, Chars) and node.form != "text")


def _is_simple_loop(node: Node) -> bool:
    match node:
        case Repeat(body, 0 | 1, None, lazy=False):
            return _is_solid(body)
    return False


def _trimmed(branch: Node) -> Node:
    """A branch of a look-behind, without the rounds that its leading repeats can do without."""
    is_list = isinstance(branch, Concatenation) and branch.form == "list"
    items = list(children(branch) if is_list else [branch])
    for at, item in enumerate(items):
        if not isinstance(item, Repeat):
            break
        body = item.body
        if not (_is_solid(body) or body == EMPTY or isinstance(body, Backreference | Captured)):
            break
        items[at] = replace(item, high=item.low)
        if item.low:
            break
    else:
        if is_list:
            raise PatternInvalid("a branch of a look-behind is all optional parts")
    return Concatenation(tuple(items)) if is_list else items[0]


def _before(node: Node, following: Node) -> Node:
    """A loop turns possessive if what follows cannot begin like it, even in a called group."""
    if isinstance(node, Group):
        return replace(node, body=_before(node.body, following))
    one, other = _is_simple_loop(node) and _head(children(node)[0]), _head(following)
    return Atomic(node) if one and other and _differ(one, other) else node


def _head(node: Node) -> Node | None:
    if _is_solid(node):
        return None if isinstance(node, Chars) and node.form == "dot" else node
    match node:
        case Repeat(low=0):
            return None
        case (
            Concatenation((body, *_))
            | Repeat(body)
            | Group(body)
            | Atomic(body)
            | Look(body, False, False)
        ):
            return _head(body)
    return None


def _differ(one: Node, other: Node) -> bool:
    """Whether the oracle can tell that the two never begin alike."""
    if (text := text_of(one)) and (more := text_of(other)):
        return not (text.startswith(more) or more.startswith(text))
    a, b = (next(part for part in walk(node) if isinstance(part, Chars)) for node in (one, other))
    if a.form == b.form == "word":
        return a.members == ~b.members
    is_clear = any(
        n.form == "text" or (n.form == "class" and not n.members - ASCII) for n in (a, b)
    )
    return is_clear and not a.members & b.members
