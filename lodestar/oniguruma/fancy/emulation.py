"""From parts to a tree for the machine, with actions that keep fancy-regex's own state.

That engine's captures, loops and cuts differ from Oniguruma's in their corners, and the number of
its open choices can decide a match. So each action here leaves as many open as it does.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

from lodestar.oniguruma.fancy.classes import cases_of
from lodestar.oniguruma.fancy.lowering import Lowering, both, leaf
from lodestar.oniguruma.fancy.reader import SIGN_OF, Part
from lodestar.oniguruma.fancy.registers import Registers, may_call
from lodestar.oniguruma.fancy.rereading import reread
from lodestar.oniguruma.fancy.sizes import check_easy
from lodestar.oniguruma.fancy.stretches import easy_rounds
from lodestar.oniguruma.machine import CannotMatch, Run
from lodestar.oniguruma.nodes import (
    ANY,
    EMPTY,
    ENDLESS,
    Action,
    Atomic,
    Call,
    Choice,
    Group,
    Look,
    Node,
    Repeat,
    Search,
)
from lodestar.oniguruma.scanner import PatternInvalid


class _Hopeless(Exception):
    """The search ends with no match."""


class Deed(Action):
    """An action that is a function. The match goes on unless that gives False."""

    function: Callable[[Run], bool | None]

    def perform(self, run: Run) -> bool:
        """Call the function."""
        return self.function(run) is not False


def _set(key: Hashable, value: Callable[[Run], object]) -> Deed:
    return Deed(lambda run: run.write(run.shared, key, value(run)))


def _push(key: str, value: Callable[[Run], object]) -> Deed:
    return _set(key, lambda run: (*(run.shared.get(key) or ()), value(run)))


def _pop(key: str) -> Deed:
    return _set(key, lambda run: run.shared[key][:-1])


def _move(place: Callable[[Run], int]) -> Deed:
    def move(run: Run) -> bool:
        run.at = place(run)
        return run.at >= 0

    return Deed(move)


def _back(length: int) -> Deed:
    return _move(lambda run: run.at - length)


def _loop(body: Node, low: int, high: int | None, lazy: bool) -> Node:
    return Repeat(body, low, high, lazy, free_rounds=ENDLESS)


def _begin_cut(run: Run) -> None:
    depth = outer[1] + 1 if (outer := run.shared.get("cuts")) else 1
    run.write(run.shared, "cuts", (len(run.stack), depth, outer))
    run.counters["most cuts"] = max(run.counters.get("most cuts", 0), depth)


def _end_cut(run: Run) -> None:
    """A conditional whose test fails leaves its height behind, for the next cut to take."""
    height, _, outer = run.shared["cuts"]
    run.write(run.shared, "cuts", outer)
    run.cut(height)


def _conditional(test: Node, then: Node, otherwise: Node) -> Node:
    return both(Deed(_begin_cut), Choice((both(test, Deed(_end_cut), then), otherwise)))


class Emulation(Lowering):
    """Gives a `Search` for any pattern that the engine compiles."""

    def __init__(self, root: Part, groups: dict[int, Part], *, as_tiktoken: bool = False) -> None:
        super().__init__(root, as_tiktoken=as_tiktoken)
        self._groups, self._registers = groups, Registers(len(groups))
        self._read = self._referenced | {p.index for p in root.walk() if p.kind == "captured"} | {0}
        first = root.parts[0] if root.kind == "sequence" and root.parts else root
        self._is_anchored = first.text == r"\A" or (first.text == r"\G" and first is not root)
        self._is_in_choice = False
        self._called: dict[tuple[int, bool, bool], int] = {}

    def tree(self) -> Search:
        """Group 0 is the match, whether the pattern has it or not."""
        node = self.node(self._root, False)
        if not any(part.kind == "group" and not part.index for part in self._root.parts):
            node = self.group(0, node)
        callees: list[Node] = []
        while len(callees) < len(self._called):
            index, is_followed, self._is_in_choice = list(self._called)[len(callees)]
            self._registers.begin_callee()
            body = self._groups[index].parts[0] if index else self._root
            callee = self.node(body, is_followed)
            callees.append(Group(self.group(index, callee) if index else callee, len(callees) + 1))
        driver = partial(_matches, self._is_anchored)
        absent = self._registers.settle()
        flaw = f"a condition names the absent group {absent[0]}" if absent else ""
        return Search(both(node, Repeat(both(*callees), 0, 0)), driver=driver, flaw=flaw)

    def choice(self, part: Part, lower: Callable[[Part], Node]) -> Node:
        """Within a choice, `\\G` ends no search."""
        was_in_choice, self._is_in_choice = self._is_in_choice, True
        branches = tuple(map(lower, part.parts))
        self._is_in_choice = was_in_choice
        return _conditional(*branches) if part.kind == "if" else Choice(branches)

    def group(self, index: int, body: Node) -> Node:
        """A group that is open, or that ended further on, keeps its start."""

        def begin(run: Run) -> None:
            end = run.shared.get((index, 1))
            if run.shared.get((index, 0)) is None or (end is not None and end <= run.at):
                run.write(run.shared, (index, 0), run.at)

        if index not in self._read:
            return body
        return both(Deed(begin), body, _set((index, 1), lambda run: run.at))

    def _easy_group(self, index: int, body: Node) -> Node:
        """In regex-automata a group always takes a new start."""
        start, end = (_set((index, side), lambda run: run.at) for side in (0, 1))
        return both(start, body, end) if index in self._read else body

    def atomic(self, body: Node) -> Node:
        """See `_end_cut`."""
        return both(Deed(_begin_cut), body, Deed(_end_cut))

    def repeat(self, part: Part, lower: Callable[[], Node], low: int, high: int | None) -> Node:
        """Only an endless repeat looks for empty rounds. A counted one has a register."""
        if high is None and not part.parts[0].least:
            return self._wary_loop(lower, low, part.lazy)
        if part.rounds in SIGN_OF:
            return _loop(lower(), low, high, part.lazy)
        rounds = self._registers.new()
        start = Deed(lambda run: run.write(run.shared, rounds(run), 0))
        return both(start, _loop(lower(), low, high, part.lazy))

    def _wary_loop(self, lower: Callable[[], Node], low: int, lazy: bool) -> Node:
        """It stops where its last optional round began, even if that was in an earlier turn."""
        rounds, began = self._registers.new(), self._registers.new()

        def verdict(run: Run) -> Hashable:
            return "verdict", rounds(run)

        def judge(run: Run) -> None:
            done = run.shared[rounds(run)]
            stops = done and run.shared.get(began(run)) == run.at
            run.write(run.shared, rounds(run), done + 1)
            run.write(run.shared, verdict(run), None if done >= low and not stops else not stops)
            if done >= low:
                run.write(run.shared, began(run), run.at)

        def obey(run: Run) -> bool:
            """On the way that is tried first: go on, leave no other way, or take the other."""
            if (goes_round := run.shared[verdict(run)]) is (not lazy):
                run.cut(len(run.stack) - 1)
            return goes_round is not lazy

        start = Deed(lambda run: run.write(run.shared, rounds(run), 0))
        enter, leave = (EMPTY, Deed(obey)) if lazy else (Deed(obey), EMPTY)
        loop = _loop(both(enter, lower(), Deed(judge)), 0, None, lazy)
        return both(start, Deed(judge), loop, leave)

    def look(self, body: Part, behind: bool, negated: bool) -> Node:
        """One that holds may be asked for another match, which shows in its captures."""
        lower = partial(self._behind, body) if behind else partial(self.node, body, False)
        if negated:
            return Look(lower(), negated=True)
        saved = self._registers.new()
        save = Deed(lambda run: run.write(run.shared, saved(run), run.at))
        return both(save, lower(), _move(lambda run: run.shared[saved(run)]))

    def _behind(self, body: Part) -> Node:
        """Nothing checks where it ends, and a stretch that is read backwards has but one try."""
        if body.is_fixed:
            return both(_back(body.least), self.node(body, False))
        nodes: list[Node] = []
        items = body.parts if body.kind == "sequence" else [body]
        for is_hard, run in groupby(reversed(items), lambda item: item.is_hard):
            if not is_hard:
                nodes.append(self._backwards([*run][::-1]))
                continue
            for item in run:
                nodes += _back(item.least), self.node(item, False), _back(item.least)
        return both(*(nodes[:-1] if items[0].is_hard else nodes))

    def _backwards(self, parts: list[Part]) -> Node:
        """A stretch with groups is then read forwards for them, and stays at its end."""
        check_easy(read := reread(parts, is_behind=True), is_behind=True)
        backwards = _Automaton(read, None).tree()
        if not any(part.holds("group") for part in parts):
            return backwards
        end = _set("end", lambda run: run.at)
        limit = Deed(lambda run: setattr(run, "limit", run.shared["end"]))
        lift = Deed(lambda run: setattr(run, "limit", len(run.text)))
        forwards = self.handed_over(read)
        return both(end, backwards, limit, forwards, lift, _move(lambda run: run.shared["end"]))

    def handed_over(self, parts: list[Part]) -> Node:
        """regex-automata gives its first match, and no other."""
        is_root = parts == [self._root]
        most = self._prepared(read := reread(parts, is_root=is_root), is_root)
        node = _Automaton(read, self._easy_group).tree()
        if most is None:
            return node
        return both(Deed(lambda run: run.offsets[-1] - run.offsets[run.at] <= most), node)

    def stateful(self, part: Part, is_followed: bool) -> Node:
        """Each keeps to what the engine does, where that is not what one would expect."""
        match part.kind:
            case "if":
                return self.choice(part, lambda each: self.node(each, is_followed))
            case "call":
                return self._call(part.index, is_followed)
            case "reference":
                return Deed(lambda run: _refer(run, part.index, part.caseless))
            case "captured" if part.index not in self._groups:
                return Deed(self._registers.stray_test(part.index))
            case "captured":
                return Deed(lambda run: run.shared.get((part.index, 0)) is not None)
            case "absent":
                return self._absent(part.parts[0])
        if part.text == r"\K":
            return _set((0, 0), lambda run: run.at)
        # With no choice open but the next place to try, it takes the search to be hopeless.
        hopeless_at = int(self._is_anchored) if part.leads and not self._is_in_choice else None

        def is_at_origin(run: Run) -> bool:
            if run.at != run.origin and len(run.stack) == hopeless_at:
                raise _Hopeless
            return run.at == run.origin

        return Deed(is_at_origin)

    def _call(self, index: int, is_followed: bool) -> Node:
        if index not in self._groups:
            raise PatternInvalid(f"a call names the absent group {index}")
        key = index, is_followed, self._is_in_choice
        callee = self._called.setdefault(key, len(self._called) + 1)
        site = self._registers.call(index, callee)
        may_enter = Deed(lambda run: may_call(run.shared.get("calls") or (), site))
        return both(may_enter, _push("calls", lambda _: site), Call(callee), _pop("calls"))

    def _absent(self, body: Part) -> Node:
        if body.holds("absent", "lacking") and body.is_hard:
            raise PatternInvalid("one (?~...) stands within another")
        if not body.is_hard:
            return _loop(both(self.look(body, False, True), ANY), 0, None, False)
        was_in_choice, self._is_in_choice = self._is_in_choice, True
        loop = self._wary_loop(
            lambda: _conditional(self.look(body, False, True), ANY, EMPTY), 0, False
        )
        self._is_in_choice = was_in_choice
        return loop


def _matches(is_anchored: bool, run: Run, first: int) -> list[tuple[int, int]]:
    """After an empty match the search moves on by one, and there `\\G` may not hold."""
    spans: list[tuple[int, int]] = []
    at = run.origin = 0
    tries = 1 if is_anchored else None
    with suppress(_Hopeless):
        while any(run.attempt(first, place) for place in range(at, len(run.text) + 1)[:tries]):
            run.counters.clear()
            start, end = min(run.shared[0, 0], run.shared[0, 1]), run.shared[0, 1]
            if start < end or not spans or spans[-1][1] != end:
                if spans and start < spans[-1][1]:
                    raise CannotMatch("finds matches that overlap, on which tokenizers fails,")
                spans.append((start, end))
            is_stuck = start == end == at
            at = end + (start == end)
            run.origin = -1 if is_stuck else at
    return spans


def _refer(run: Run, index: int, caseless: bool) -> bool:
    start, end = run.shared.get((index, 0)), run.shared.get((index, 1))
    if start is None or end is None:
        return False
    if end < start:
        raise CannotMatch("refers to a group that is open again, which makes tokenizers panic,")
    wanted, found = run.text[start:end], run.text[run.at : run.at + end - start]
    run.at += len(found)
    if wanted == found or not caseless:
        return wanted == found
    is_as_long = (len(wanted), len(wanted.encode())) == (len(found), len(found.encode()))
    return is_as_long and all(
        char in cases_of(own) for own, char in zip(wanted, found, strict=True)
    )


class _Automaton(NamedTuple):
    """A stretch as regex-automata matches it: forwards if there is a `group`, or else backwards.

    Where a loop may go round without reading, a way ends at any fork that was passed before at the
    same place. Each round of a counted repeat has forks of its own.
    """

    parts: list[Part]
    group: Callable[[int, Node], Node] | None

    def tree(self) -> Node:
        whole = Part("sequence", *self.parts)
        loops = (part for part in whole.walk() if part.kind == "repeat" and part.rounds[1] is None)
        if any(not loop.parts[0].least for loop in loops):
            return Atomic(both(_set("passed", lambda _: set()), self._node(whole, True)))
        node = self._node(whole, False)
        return Atomic(node) if whole.holds("choice", "repeat") else node

    def _node(self, part: Part, is_wary: bool) -> Node:
        if part.kind == "define":
            return EMPTY
        inner = [self._node(each, is_wary) for each in part.parts]
        match part.kind:
            case "sequence":
                return both(*(inner if self.group else reversed(inner)))
            case "choice":
                return both(*[_fork()] * is_wary, Choice(tuple(inner)))
            case "group":
                return self.group(part.index, inner[0]) if self.group else inner[0]
            case "repeat" if is_wary:
                return _wary_repeat(part, inner[0])
            case "repeat":
                return _loop(inner[0], *easy_rounds(part), part.lazy)
        node = leaf(part, is_easy=True)
        return node if self.group or part.kind == "anchor" else both(_back(1), node, _back(1))


def _fork() -> Deed:
    def is_new(run: Run) -> bool:
        key, passed = (is_new, run.shared.get("copies"), run.at), run.shared["passed"]
        return key not in passed and not passed.add(key)

    return Deed(is_new)


def _wary_repeat(part: Part, body: Node) -> Node:
    """All the endless rounds are one copy, and `x*` is `(?:x+)?` if `x` may match nothing."""
    (low, high), after = easy_rounds(part), _fork()
    last = max(low - 1, 0) if high is None else high
    copies = "copies"
    onward = _set(copies, lambda run: (*(c := run.shared[copies])[:-1], min(c[-1] + 1, last)))
    before = after if high is None and not low and part.parts[0].least else _fork()
    rounds = _loop(both(body, after, onward), low, high, part.lazy)
    return both(_push(copies, lambda _: 0), before, rounds, _pop(copies))
