"""A tree as steps for the backtracking machine, and the search that runs them."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count

from lodestar._util.frozen import replace
from lodestar.oniguruma.emitting import Alphabet, compiled
from lodestar.oniguruma.machine import FAIL, FIRST_STEPS, MATCH, Run
from lodestar.oniguruma.measures import called_groups
from lodestar.oniguruma.nodes import (
    EMPTY,
    ENDLESS,
    RESET,
    SEARCH_START,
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
    Group,
    Look,
    Node,
    Repeat,
    Search,
    bodies_of,
    can_be_empty,
    is_word_boundary,
    referenced,
    walk,
)
from lodestar.oniguruma.starts import Starts


class Machine:
    """The steps of a pattern, built from its end backwards."""

    def __init__(self, search: Search) -> None:
        root, self._longest, self._most_calls = search.body, search.longest, search.most_calls
        self._driver, parts = search.driver, list(walk(root))
        self.steps = list(FIRST_STEPS)
        self._alphabet = alphabet = Alphabet(root)
        self._anchor = cache(lambda anchor: compiled(anchor, alphabet).match)
        self._slots = count(-1, -1)  # the registers above 0 are the groups'
        self._referenced = set(referenced(root))
        self._has_levels = any(
            isinstance(part, Backreference | Captured) and part.level is not None for part in parts
        )
        self._calling_loops: list[int] = []
        self._entries = dict.fromkeys(called_groups(root) | search.called, FAIL)
        bodies, back = bodies_of(root), self._add(Run.back, None, FAIL)
        for index in self._entries:
            self._entries[index] = self._capture(index, bodies[index], back)
        self._first = self._build(Call(0) if 0 in self._entries else root, MATCH)
        self._starts = Starts(root if search.optimized else EMPTY)
        # Whether what matches at a place is the same wherever the search began.
        self._is_steady = not self._starts.skips_lines and not any(
            isinstance(part, Action) or part == SEARCH_START for part in parts
        )

    def driven(self, text: str, deadline: float) -> list[tuple[int, int]]:
        """All matches, as the search's own driver finds them."""
        assert self._driver
        return self._driver(self._begin(text, deadline), self._first)

    def _begin(self, text: str, deadline: float) -> Run:
        return Run(self.steps, text, text.translate(self._alphabet), deadline)

    def searcher(self, text: str, deadline: float) -> Callable[[int], tuple[int, int] | None]:
        """The search from a place in this text, for places in rising order."""
        run = self._begin(text, deadline)
        places = self._starts.within(run)
        most = run.offsets[-1]

        def search(origin: int) -> tuple[int, int] | None:
            nonlocal most
            run.origin = run.skip_to = origin
            run.counters.clear()
            best, length = None, -1
            for start in places():
                found = run.attempt(self._first, start)
                while found:
                    if (size := run.offsets[run.at] - run.offsets[start]) > length:
                        kept = run.shared.get("start")
                        best = min(start if kept is None else kept, run.at), run.at
                        length = size
                    if not self._longest or (self._is_steady and length == most):
                        return best
                    found = run.resume()
            most = length
            return best

        return search

    def _add(self, method: Callable[..., int], operand: object, then: int) -> int:
        self.steps.append((method, operand, then))
        return len(self.steps) - 1

    def _fork(self, options: Iterable[int]) -> int:
        *others, first = options
        for option in reversed(others):
            first = self._add(Run.fork, option, first)
        return first

    def _mark(self, slot: int, then: int) -> int:
        return self._add(Run.mark, (slot, self._calling_loops), then)

    def _build(self, node: Node, then: int) -> int:
        """Add steps that match the node and go on to `then`; give the first."""
        match node:
            case Chars(members):
                return self._add(Run.read, self._alphabet.symbols(members), then)
            case Concatenation(items):
                for item in reversed(items):
                    then = self._build(item, then)
                return then
            case Choice(branches):
                return self._fork([self._build(branch, then) for branch in branches])
            case Repeat():
                return self._repeat(node, then)
            case Group(body, index) if index not in self._entries:
                return self._capture(index, body, then)
            case Group(_, index) | Call(index):
                return self._add(Run.call, (self._entries, index, self._most_calls), then)
            case Atomic(body):
                slot = next(self._slots)
                return self._mark(slot, self._build(body, self._add(Run.commit, slot, then)))
            case Conditional(test, body, otherwise):
                slot = next(self._slots)
                holds = self._build(test, self._add(Run.commit, slot, self._build(body, then)))
                return self._mark(slot, self._fork([holds, self._build(otherwise or EMPTY, then)]))
            case Look():
                return self._look(node, then)
            case Anchor():
                method = Run.boundary if is_word_boundary(node) else Run.anchor
                return self._add(method, self._anchor(node), then)
            case Backreference():
                return self._add(Run.refer, node, then)
            case Captured():
                return self._add(Run.captured, node, then)
            case Action():
                return self._add(Run.act, node, then)
        return self._add(Run.keep if node == RESET else Run.at_origin, None, then)

    def _capture(self, index: int, body: Node, then: int) -> int:
        if index not in self._referenced:
            return self._build(body, then)
        if self._has_levels:
            then = self._add(Run.record, (index, True), then)
        first = self._build(body, self._add(Run.close, index, then))
        if self._has_levels:
            first = self._add(Run.record, (index, False), first)
        return self._add(Run.open, index, first)

    def _look(self, node: Look, then: int) -> int:
        slot = next(self._slots)
        passed = self._add(Run.refute if node.negated else Run.commit, slot, then)
        failed = then if node.negated else FAIL
        if not node.behind:
            passed = self._add(Run.rewind, slot, passed)
        elif node.widths[0] != node.widths[1]:
            passed = self._add(Run.at_limit, None, self._add(Run.lift_limit, slot, passed))
            failed = self._add(Run.lift_limit, slot, failed)
        first = self._build(node.body, passed)
        if node.behind:
            first = self._add(Run.step_back, (*node.widths, self._barriers(node.body)), first)
        return self._mark(slot, self._fork([first, failed]))

    def _barriers(self, body: Node) -> frozenset[str]:
        """The classes that no part of the body consumes, if nothing else in it moves or counts."""
        parts = list(walk(body))
        if any(isinstance(part, Backreference | Call | Action) for part in parts):
            return frozenset()
        sets = {part.members for part in parts if isinstance(part, Chars)}
        return self._alphabet.symbols().difference(*map(self._alphabet.symbols, sets))

    def _repeat(self, node: Repeat, then: int) -> int:
        body, low, high = node.body, node.low, node.high
        if high == 0:
            return then
        if isinstance(body, Chars) and not node.lazy:
            run = re.compile(self._alphabet.brackets(body.members) + "+")
            return self._add(Run.read_many, (run.match, low, high or ENDLESS), then)
        if (low, high) == (0, 1):
            return self._fork([self._build(body, then), then][:: -1 if node.lazy else 1])
        if not can_be_empty(body):
            node = replace(node, free_rounds=ENDLESS)
        loop = self._add(Run.fork, FAIL, FAIL)
        if node.free_rounds == ENDLESS and high is None and low <= 1:
            again = self._build(body, loop)
            self.steps[loop] = (Run.fork, then, again) if node.lazy else (Run.fork, again, then)
            return again if low else loop
        slot = next(self._slots)
        if any(isinstance(part, Call) for part in walk(body)):
            self._calling_loops.append(slot)
        first = self._build(body, self._add(Run.end_round, (slot, node, loop), then))
        again = self._add(Run.begin_round, (slot, node), first)
        self.steps[loop] = (Run.loop, (slot, node, again), then)
        return self._add(Run.enter, slot, loop)
