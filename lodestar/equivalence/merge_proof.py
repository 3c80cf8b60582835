"""Deciding whether two lists of merges give the same tokens for every piece.

They do if (1) a merge that only one list has can never fire, and (2) wherever live merges (w, x)
and (x, y) want the same x, the same one gets it in both. docs/decisions/0011 has the argument.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterator

from lodestar.parity.merges import Derivation, MergeChanges, MergeTable
from lodestar.spec.merges import Pair

_MOST_MERGES_EXAMINED = 100_000

# The ranks of the merges that make a merge's left and right part, and its own rank.
_Timing = tuple[list[int], list[int], int]


def merge_doubts(a: MergeTable, b: MergeTable, possible: Callable[[str], bool]) -> Iterator[str]:
    """Runs of symbols, written as one token, on which the lists may differ. None is a proof.

    `possible` says whether such a run may be put to the merges at all. If there is too much to
    examine, the last doubt is the empty string.
    """
    found = MergeChanges(a.ranks, b.ranks)
    for table, own in (a, found.removed), (b, found.added):
        for pair in own:
            if table.live(pair) and possible(token := table.join(*pair)):
                yield token
    if found.moved:
        yield from _Contests(a, b, possible).doubts(found.moved)


class _Contests:
    def __init__(self, a: MergeTable, b: MergeTable, possible: Callable[[str], bool]) -> None:
        self._a, self._b, self._possible = a, b, possible
        self._known: dict[Pair, list[tuple[_Timing, _Timing]]] = {}

    def doubts(self, moved: list[Pair]) -> Iterator[str]:
        """Examine each moved merge, and each that one of these holds up, against its rivals."""
        a, pending, seen = self._a, deque(moved), set(moved)
        while pending and len(self._known) <= _MOST_MERGES_EXAMINED:
            pair = pending.popleft()
            token = a.join(*pair)
            if not self._possible(token):
                continue
            if _symbols(a.live(pair)) != _symbols(self._b.live(pair)):
                yield token
            if not self._timings(pair):
                continue
            contests = [(rival, pair) for rival in a.by_right.get(pair[0], ())]
            contests += [(pair, rival) for rival in a.by_left.get(pair[1], ())]
            for left, right in contests:
                run = a.join(a.join(*left), right[1])
                if self._winner_changes(left, right) and self._possible(run):
                    yield run
            for parent in (*a.by_left.get(token, ()), *a.by_right.get(token, ())):
                if parent not in seen and self._waits(parent):
                    seen.add(parent)
                    pending.append(parent)
        if pending:
            yield ""

    def _timings(self, pair: Pair) -> list[tuple[_Timing, _Timing]]:
        """How each list comes to this merge, for each spelling on which it is live in both."""
        if pair not in self._known:
            self._known[pair] = [
                (_timing(self._a, first), _timing(self._b, second))
                for first in self._a.live(pair)
                for second in self._b.live(pair)
                if first.symbols == second.symbols
            ]
        return self._known[pair]

    def _waits(self, pair: Pair) -> bool:
        """Whether, in either list, the merge ranks before one that has to make its parts."""
        timings = itertools.chain.from_iterable(self._timings(pair))
        return any(rank < max(left + right, default=-1) for left, right, rank in timings)

    def _winner_changes(self, left: Pair, right: Pair) -> bool:
        return any(
            _left_wins(left_a, right_a) != _left_wins(left_b, right_b)
            for left_a, left_b in self._timings(left)
            for right_a, right_b in self._timings(right)
        )


def _symbols(derivations: list[Derivation]) -> set[tuple[str, ...]]:
    return {derivation.symbols for derivation in derivations}


def _timing(table: MergeTable, derivation: Derivation) -> _Timing:
    heads = itertools.accumulate(derivation.symbols, table.join)
    cut = next(at for at, head in enumerate(heads, 1) if head == derivation.last[0])
    steps = derivation.steps[:-1]
    return (
        [table.ranks[pair] for pair, start in steps if start < cut],
        [table.ranks[pair] for pair, start in steps if start >= cut],
        table.ranks[derivation.last],
    )


def _left_wins(left: _Timing, right: _Timing) -> bool:
    """Whether (w, x) fires before (x, y), as w, x and y are made side by side."""
    w, x, y = queues = deque(left[0]), deque(left[1]), deque(right[1])
    while True:
        # A rank, then a place from left to right: w, (w, x), x, (x, y), y.
        ready = [(queue[0], 2 * at) for at, queue in enumerate(queues) if queue]
        ready += [(left[2], 1)] if not (w or x) else []
        ready += [(right[2], 3)] if not (x or y) else []
        place = min(ready)[1]
        if place % 2:
            return place == 1
        queues[place // 2].popleft()
