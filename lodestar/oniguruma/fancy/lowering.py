"""From parts to the tree of plain nodes, for a pattern that matches as any backtracker would.

fancy-regex hands the easy stretches of a pattern to regex-automata, and runs the rest itself. The
two differ on a few constructs, and reject different ones, so the same stretches are found here.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import takewhile

from lodestar.oniguruma.fancy.classes import word
from lodestar.oniguruma.fancy.reader import Part
from lodestar.oniguruma.fancy.rereading import closes_early, is_misread
from lodestar.oniguruma.fancy.rewriting import lift_prefixes
from lodestar.oniguruma.fancy.sizes import check_easy
from lodestar.oniguruma.fancy.stretches import easy_rounds, reach
from lodestar.oniguruma.nodes import (
    ANY,
    EMPTY,
    LINE_BREAK,
    LINE_END,
    LINE_START,
    TEXT_END,
    TEXT_START,
    Anchor,
    Atomic,
    Backreference,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
    children,
    literal,
    sequence,
)
from lodestar.oniguruma.scanner import PatternInvalid
from lodestar.unicode import CharSet

_SHARED_ANCHORS = {r"\A": TEXT_START, r"\z": TEXT_END, "$": LINE_END, "^O": LINE_START}
_CONSTANTS: dict[str, Node] = {"fail": Look(EMPTY, negated=True), "define": EMPTY}


class NotPlain(Exception):
    """The pattern needs `emulation`."""


def both(*items: Node) -> Node:
    """The items one after another."""
    return Concatenation(items)


def leaf(part: Part, *, is_easy: bool) -> Node:
    """The node of a literal, a class or an anchor. regex-automata has one kind of `^` only."""
    if part.kind == "anchor":
        name = part.text.rstrip("O") if is_easy else part.text
        return _SHARED_ANCHORS.get(name) or Anchor(f"{name} of fancy-regex", _meaning(name))
    assert part.members is not None, "a class that closes early has been read anew"
    return Chars(part.members)


@cache
def _meaning(name: str) -> Node:
    """The test of an anchor. With `R`, CR ends a line too; `O` is Oniguruma's start of a line."""
    breaks = CharSet.of("\r\n" if "R" in name else "\n")
    whole = Choice((Look(literal("\r"), True, True), Look(literal("\n"), negated=True)))
    match name:
        case r"\Z" | r"\ZR":
            return Look(both(Repeat(Chars(breaks), 0, None), TEXT_END))
        case "^":
            return Choice((TEXT_START, Look(Chars(breaks), behind=True)))
        case "^R" | "$R":
            return both(Look(Chars(~breaks), name == "^R", negated=True), whole)
        case "^RO":
            return both(_meaning("^R"), Choice((TEXT_START, Look(ANY))))
    after, not_after, before, not_before = (
        Look(Chars(word()), behind, negated)
        for behind in (True, False)
        for negated in (False, True)
    )
    return {
        r"\b": Choice((both(after, not_before), both(not_after, before))),
        r"\B": Choice((both(after, before), both(not_after, not_before))),
        r"\<": both(not_after, before),
        r"\>": both(after, not_before),
        "start": not_after,
        "end": not_before,
    }[name]


class Lowering:
    """Raises NotPlain at whatever plain nodes would match in another way."""

    def __init__(self, root: Part, *, as_tiktoken: bool = False) -> None:
        self.spellings: list[tuple[Node, str]] = []
        """How the pattern spells some of the nodes."""
        self._root, self._as_tiktoken = root, as_tiktoken
        self._referenced = {part.index for part in root.walk() if part.kind == "reference"}
        self._ended: set[int] = set()

    def tree(self) -> Node:
        """The tree of the pattern. What stands around a group 0 is no part of the match."""
        node = self.node(self._root, False)
        if not any(part.kind == "group" and not part.index for part in self._root.parts):
            return node
        match, *after = _flattened(node)
        if not isinstance(match, Group) or match.index or not after:
            raise NotPlain
        return both(match.body, Look(sequence(after)))

    def node(self, part: Part, is_followed: bool) -> Node:
        """If `is_followed`, another match may be asked for, so only the backtracker will do."""
        if not (is_followed or part.is_hard):
            return self.handed_over([part])
        return self._spelt(self._hard(part, is_followed), part)

    def _spelt(self, node: Node, part: Part) -> Node:
        self.spellings.append((node, part.source))
        return node

    def _hard(self, part: Part, is_followed: bool) -> Node:
        match part.kind:
            case "class" if closes_early(part):
                return self.handed_over([part])
            case "literal" | "class" | "anchor":
                return leaf(part, is_easy=False)
            case "line break":
                return self.atomic(LINE_BREAK.body)
            case "fail" | "define":
                return _CONSTANTS[part.kind]
            case "sequence":
                return self._sequence(part.parts, is_followed)
            case "choice":
                return self.choice(part, lambda branch: self.node(branch, is_followed))
            case "group":
                return self.group(part.index, self.node(part.parts[0], is_followed))
            case "atomic":
                return self.atomic(self.node(part.parts[0], False))
            case "repeat" if part.rounds == (0, 0):
                return EMPTY
            case "repeat":
                body = partial(self.node, part.parts[0], is_followed or part.rounds != (0, 1))
                low, high = part.rounds
                return self.repeat(part, body, low if high is None else min(low, high), high)
            case "look":
                return self._look(part)
            case "lacking":
                raise PatternInvalid("(?~|...), and verbs other than (*FAIL), are not implemented")
        return self.stateful(part, is_followed)

    def _sequence(self, items: list[Part], is_followed: bool) -> Node:
        start = len([*takewhile(lambda item: item.is_fixed and not item.is_hard, items)])
        stop = len(items)
        while stop > start and not items[stop - 1].is_hard:
            if is_followed and not items[stop - 1].is_fixed:
                break
            stop -= 1
        first = self.handed_over(items[:start])
        middle = [self.node(item, True) for item in items[start:stop]]
        return both(first, *middle, self.handed_over(items[stop:]))

    def _look(self, look: Part) -> Node:
        body, negated = look.parts[0], "!" in look.text
        if "<" not in look.text:
            return self.look(body, False, negated)
        is_split = body.kind == "choice" and not body.is_fixed
        for branch in body.parts if is_split else [body]:
            items = branch.parts if branch.kind == "sequence" else [branch]
            if any(item.is_hard and not item.is_fixed for item in items):
                raise PatternInvalid("a look-behind of variable length holds what backtracks")
        if not is_split:
            return self.look(body, True, negated)
        if negated:
            return both(*(self.look(branch, True, True) for branch in body.parts))
        return self.choice(body, lambda branch: self.look(branch, True, False))

    def handed_over(self, parts: list[Part]) -> Node:
        """The node for a stretch that regex-automata matches."""
        if is_misread(parts) or self._prepared(parts, parts == [self._root]) is not None:
            raise NotPlain
        return sequence(map(self._easy, parts))

    def _prepared(self, parts: list[Part], is_root: bool) -> int | None:
        """Check a stretch, rewrite it as regex-syntax does, and give its `reach`."""
        check_easy(parts)
        if self._as_tiktoken:
            lift_prefixes(Part("sequence", *parts))
        return reach(parts, is_root=is_root)

    def _easy(self, part: Part) -> Node:
        if part.kind == "define":
            return EMPTY
        inner = tuple(map(self._easy, part.parts))
        match part.kind:
            case "sequence":
                node: Node = Concatenation(inner)
            case "choice":
                node = Choice(inner)
            case "group":
                node = self.group(part.index, inner[0])
            case "repeat":
                node = self.repeat(part, lambda: inner[0], *easy_rounds(part))
            case _:
                node = leaf(part, is_easy=True)
        return self._spelt(node, part)

    def choice(self, part: Part, lower: Callable[[Part], Node]) -> Node:
        """The node for a choice in the backtracker."""
        return Choice(tuple(map(lower, part.parts)))

    def group(self, index: int, body: Node) -> Node:
        """The node for a capture."""
        self._ended.add(index)
        return Group(body, index)

    def atomic(self, body: Node) -> Node:
        """The node for an atomic group."""
        return Atomic(body)

    def repeat(self, part: Part, lower: Callable[[], Node], low: int, high: int | None) -> Node:
        """The matchers all differ on a round that matches nothing, if another choice is left."""
        body = lower()
        if high not in (0, 1) and can_be_empty(body) and not isinstance(body, Backreference):
            is_harmless = not (self._referenced or part.parts[0].least)
            if not (is_harmless and _is_empty_last(body, high is None)):
                raise NotPlain
        return body if low == high == 1 else Repeat(body, low, high, part.lazy and low != high)

    def look(self, body: Part, behind: bool, negated: bool) -> Node:
        """The node for a look-around."""
        if any(part.kind == "group" and part.index in self._referenced for part in body.walk()):
            raise NotPlain
        if behind and (body.holds("atomic", "reference") or (body.is_hard and not body.is_fixed)):
            raise NotPlain
        if behind and not body.is_fixed:
            if is_misread([body], is_behind=True):
                raise NotPlain
            check_easy([body], is_behind=True)
        return Look(self.node(body, False), behind, negated)

    def stateful(self, part: Part, is_followed: bool) -> Node:
        """The node for a reference, call, condition, cursor or `(?~...)`."""
        if part.kind != "reference" or part.caseless or part.index not in self._ended:
            raise NotPlain
        return Backreference((part.index,))


def _flattened(node: Node) -> list[Node]:
    if not isinstance(node, Concatenation):
        return [node]
    return [each for item in node.items for each in _flattened(item)]


def _is_empty_last(node: Node, may_test: bool) -> bool:
    """Whether a node tries to match nothing only after all else; anywhere, unless it `may_test`."""
    if not can_be_empty(node):
        return True
    if isinstance(node, Look | Anchor | Atomic):
        return may_test
    if isinstance(node, Choice) and any(map(can_be_empty, node.branches[:-1])):
        return False
    is_lazy = isinstance(node, Repeat) and node.lazy
    return not is_lazy and all(_is_empty_last(child, may_test) for child in children(node))
