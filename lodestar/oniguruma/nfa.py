"""A tree as a program of prioritised steps, which the DFA compiler explores."""

from lodestar._util.frozen import replace
from lodestar.oniguruma.nodes import (
    Anchor,
    Atomic,
    CharClasses,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
)

# A step is (operation, operand, next step). A mask has a bit for each class, and one more for
# the edge of the text.
MATCH = 0
READ = 1  # consume a character of the mask
FORK = 2  # try the operand's step first
AHEAD = 3  # go on if the next symbol is in the mask
BEHIND = 4  # go on if the previous symbol is in the mask
ROUND = 5  # a round of a loop begins; the operand is the step that ends it
AGAIN = 6  # the round ends: if it consumed nothing, leave the loop for the operand's step

_MAX_STEPS = 5_000


class CannotCompile(Exception):
    """The pattern needs more than a DFA with one symbol of context, or too large a one."""


class Nfa:
    """The steps of a pattern, built from its end backwards. Step 0 is the match."""

    def __init__(self, node: Node, alphabet: CharClasses) -> None:
        self._alphabet = alphabet
        self._work = 0
        self.every_symbol = (2 << alphabet.size) - 1
        self.steps = [(MATCH, 0, 0)]
        self.start = self._build(node, 0)

    def _add(self, operation: int, operand: int, then: int) -> int:
        self.steps.append((operation, operand, then))
        return len(self.steps) - 1

    def _build(self, node: Node, then: int) -> int:
        """Add steps that match the node and go on to `then`; give the first."""
        self._work += 1
        if self._work + len(self.steps) > 2 * _MAX_STEPS:
            raise CannotCompile
        match node:
            case Chars(members):
                return self._add(READ, self._alphabet.masks[members], then)
            case Concatenation(items):
                for item in reversed(items):
                    then = self._build(item, then)
                return then
            case Choice(branches):
                first = self._build(branches[-1], then)
                for branch in reversed(branches[:-1]):
                    first = self._add(FORK, self._build(branch, then), first)
                return first
            case Group(body) | Anchor(_, body):
                return self._build(body, then)
            case Repeat():
                return self._repeat(node, then)
            case Look():
                return self._look(node, then)
            case Atomic(body) if then == 0:  # nothing follows that could ask for another match
                return self._build(body, then)
            case Atomic(Repeat(body, lazy=False) as greedy):
                stop = self._add(AHEAD, self._mask(body) ^ self.every_symbol, then)
                return self._repeat(greedy, then, early=stop)
        raise CannotCompile

    def _look(self, node: Look, then: int) -> int:
        """A test of one character, or of a mix with anchors, as in `(?=\\s|$)`."""
        match node.body:
            case Anchor(_, meaning):
                return self._look(replace(node, body=meaning), then)
            case Look(negated=negated) as inner:
                return self._build(replace(inner, negated=negated != node.negated), then)
            case Choice(parts):
                needs_all = node.negated
            case Concatenation(parts) if parts and all(isinstance(p, Look | Anchor) for p in parts):
                needs_all = not node.negated
            case _:
                mask = self._mask(node.body) ^ (self.every_symbol if node.negated else 0)
                return self._add(BEHIND if node.behind else AHEAD, mask, then)
        tests = tuple(replace(node, body=part) for part in parts)
        return self._build(Concatenation(tests) if needs_all else Choice(tests), then)

    def _mask(self, node: Node) -> int:
        """The classes of a node that matches exactly one character."""
        match node:
            case Chars(members):
                return self._alphabet.masks[members]
            case Group(body) | Concatenation((body,)):
                return self._mask(body)
            case Choice(branches):
                mask = 0
                for branch in branches:
                    mask |= self._mask(branch)
                return mask
        raise CannotCompile

    def _repeat(self, node: Repeat, then: int, early: int | None = None) -> int:
        """`early` is where to go on leaving with rounds to spare, if that is not `then`."""
        leave = then if early is None else early

        def fork(more: int) -> tuple[int, int, int]:
            return (FORK, leave, more) if node.lazy else (FORK, more, leave)

        if node.high is None:
            then = self._add(*fork(0))
            self.steps[then] = fork(self._round(node.body, then, leave))
        else:
            for _ in range(node.high - node.low):
                then = self._add(*fork(self._build(node.body, then)))
        for _ in range(node.low):
            then = self._build(node.body, then)
        return then

    def _round(self, body: Node, loop: int, leave: int) -> int:
        if not can_be_empty(body):
            return self._build(body, loop)
        end = self._add(AGAIN, leave, loop)
        return self._add(ROUND, end, self._build(body, end))
