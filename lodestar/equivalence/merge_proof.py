"""Deciding whether two lists of merges give the same tokens for every piece.

They do if (1) a merge that only one list has can never fire, and (2) wherever live merges (w, x)
and (x, y) want the same x, the same one gets it in both. docs/decisions/0011 has the argument.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from lodestar.parity.merges import Derivation, MergeChanges, MergeTable
from lodestar.reference.merging import by_list, merge
from lodestar.spec.merges import Pair
from lodestar.spec.models import affixes_of

_MOST_MERGES_EXAMINED = 100_000
_LONGEST_LAST_PHASE = 64

# The ranks of the merges that make a merge's left and right part, and its own rank.
_Timing = tuple[list[int], list[int], int]


def merge_doubts(a: MergeTable, b: MergeTable, possible: Callable[[str], bool]) -> Iterator[str]:
    """Runs of symbols, written as one token, on which the lists may differ. None is a proof.

    `possible` says whether such a run may be put to the merges at all. If there is too much to
    examine, the last doubt is the empty string. Both must have the same affixes, and every symbol
    that a merge takes must be one character of the piece, with those affixes.
    """
    a, b = _without_last_phase(a, b) or (a, b)
    found = MergeChanges(a.ranks, b.ranks)
    for table, own in (a, found.removed), (b, found.added):
        for pair in own:
            if table.live(pair) and possible(token := table.join(*pair)):
                yield token
    if found.moved:
        yield from _Contests(a, b, possible).doubts(found.moved)


def _without_last_phase(a: MergeTable, b: MergeTable) -> tuple[MergeTable, MergeTable] | None:
    """The lists less their last few merges, if those make the same tokens in two ways, alike.

    If no earlier merge that can fire takes what these make, they run once the others are done,
    and can be compared on their own. Converters differ so in how they build runs of spaces.
    """
    if any(affixes_of(a.model)):
        return None
    tails = _last_live(a), _last_live(b)
    made = [["".join(pair) for pair in tail] for tail in tails]
    size = min(map(len, tails))
    while size and (
        set(made[0][:size]) != set(made[1][:size]) or tails[0][size - 1] == tails[1][size - 1]
    ):
        size -= 1
    late = [tail[:size][::-1] for tail in tails]
    if not size or not _merge_alike(*late):
        return None
    heads = []
    for table, merges in zip((a, b), late, strict=True):
        products, first = {"".join(pair) for pair in merges}, table.ranks[merges[0]]
        early = sorted(
            (p for p in table.ranks if table.ranks[p] < first), key=table.ranks.__getitem__
        )
        if any(not products.isdisjoint(pair) and table.live(pair) for pair in early):
            return None
        heads.append(MergeTable(replace(table.model, merges=early)))
    return heads[0], heads[1]


def _last_live(table: MergeTable) -> list[Pair]:
    """The last merges that can fire, the last one first."""
    backwards = sorted(table.ranks, key=table.ranks.__getitem__, reverse=True)
    return list(itertools.islice(filter(table.live, backwards), _LONGEST_LAST_PHASE))


def _merge_alike(a: list[Pair], b: list[Pair]) -> bool:
    """Whether two short lists agree on every row of the tokens that they take and do not make.

    A row of tokens is what a list makes of its symbols exactly if each two neighbours are, so
    it is enough to try every token and every two.
    """
    halves = {"".join(pair): pair for pair in a}

    def symbols(token: str) -> list[str]:
        return [each for half in halves.get(token, ()) for each in symbols(half)] or [token]

    rows = [[], *map(symbols, {*halves, *itertools.chain(*a, *b)})]
    first, second = by_list(a), by_list(b)
    return all(merge(x + y, first) == merge(x + y, second) for x in rows for y in rows)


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
