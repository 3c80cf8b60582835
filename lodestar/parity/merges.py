"""Which merges of a BPE model can fire, and which of them compete.

If a token comes about inside a piece, no merge has crossed its edges, so the merges within it are
those that its own symbols undergo alone. A merge can therefore fire only if it is the last step
of such a run; it is then *live*. Every other merge can be removed with no effect on any text.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from lodestar.reference.merging import Candidate, merge
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE, affixes_of

Symbols = tuple[str, ...]


class Derivation(NamedTuple):
    """How symbols become one token: each merge in order, with the first symbol that it covers."""

    symbols: Symbols
    steps: tuple[tuple[Pair, int], ...]

    @property
    def last(self) -> Pair:
        return self.steps[-1][0]


class MergeTable:
    """A model's merges. Where symbols come from is left to the caller."""

    def __init__(self, model: BPE) -> None:
        self.model = model
        self.ranks = dict(zip(model.merges, range(len(model.merges)), strict=True))
        self._prefix, self._suffix = affixes_of(model)

    def join(self, left: str, right: str) -> str:
        """The token that a merge makes."""
        return left + right[len(self._prefix) :]

    def derivations(self, token: str) -> Iterator[Derivation]:
        """The ways in which merges make this token out of characters."""
        for symbols in self._spellings(token):
            if len(symbols) > 1 and (steps := self._run(symbols)):
                yield Derivation(symbols, steps)

    def live(self, pair: Pair) -> list[Derivation]:
        """The derivations that end with this merge; none if it can never fire."""
        return [found for found in self.derivations(self.join(*pair)) if found.last == pair]

    def comes_about(self, token: str) -> bool:
        """Whether the token is a symbol, or merges make it."""
        return any(len(symbols) == 1 or self._run(symbols) for symbols in self._spellings(token))

    @cached_property
    def by_left(self) -> dict[str, list[Pair]]:
        return _grouped(self.ranks, 0)

    @cached_property
    def by_right(self) -> dict[str, list[Pair]]:
        return _grouped(self.ranks, 1)

    def _spellings(self, token: str) -> Iterator[Symbols]:
        """A token that looks as if it had an affix may also be those very characters."""
        prefix, suffix = self._prefix, self._suffix
        if not prefix and not suffix:
            yield tuple(token)
            return
        for head in {"", prefix if token.startswith(prefix) else ""}:
            for tail in {"", suffix if token[len(head) :].endswith(suffix) else ""}:
                if chars := token[len(head) : len(token) - len(tail)]:
                    symbols = [head + chars[0], *(prefix + char for char in chars[1:])]
                    yield (*symbols[:-1], symbols[-1] + tail)

    def _run(self, symbols: Symbols) -> tuple[tuple[Pair, int], ...]:
        """The merges that the symbols undergo, if these leave one token."""
        log: list[Candidate] = []
        parts = merge(symbols, self.ranks.get, prefix=self._prefix, log=log)
        return tuple((pair, start) for _, start, pair in log) if len(parts) == 1 else ()


def _grouped(pairs: Sequence[Pair] | dict[Pair, int], side: int) -> dict[str, list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair[side]].append(pair)
    return dict(groups)


def nearest_rivals(table: MergeTable, live: Sequence[Pair]) -> Iterator[tuple[Pair, Pair]]:
    """Merges (w, x) and (x, y) that want the same x, with no other merge of x ranked between."""
    ending, starting = _grouped(live, 1), _grouped(live, 0)
    for shared, before in ending.items():
        sides = [(table.ranks[pair], 0, pair) for pair in before]
        sides += [(table.ranks[pair], 1, pair) for pair in starting.get(shared, ())]
        for (_, side, first), (_, other_side, second) in pairwise(sorted(sides)):
            if side != other_side:
                yield (second, first) if side else (first, second)


def moved(order_a: Sequence[Pair], ranks_b: dict[Pair, int]) -> list[Pair]:
    """The fewest of these merges to set aside for the others to have one order in both lists."""
    ranks = [ranks_b[pair] for pair in order_a]
    if ranks == sorted(ranks):
        return []
    tails: list[int] = []  # the least rank that ends a rising run of each length
    lengths = []
    for rank in ranks:
        length = bisect.bisect(tails, rank)
        tails[length : length + 1] = [rank]
        lengths.append(length)
    wanted, aside = len(tails) - 1, []
    for pair, length in zip(reversed(order_a), reversed(lengths), strict=True):
        if length == wanted:
            wanted -= 1
        else:
            aside.append(pair)
    return aside[::-1]


class MergeChanges:
    """Merges that only one list has, and those that moved. A repeated merge has its last rank."""

    def __init__(self, a: dict[Pair, int], b: dict[Pair, int]) -> None:
        self.removed = [pair for pair in a if pair not in b]
        self.added = [pair for pair in b if pair not in a]
        self.moved = moved(sorted(filter(b.__contains__, a), key=a.__getitem__), b)
