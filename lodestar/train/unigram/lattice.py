"""Unigram's candidate pieces, every way they spell the corpus, and the rounds that shrink them.

Decision record 0013 gives the evidence for the flattening and for a piece's worth.
Totals come as packed unsigned 64-bit integers, one per piece. Being integers, they cannot depend
on the order of the words or on how threads share them.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodestar.train.counts import PlainTable, WordCounts, units
from lodestar.train.options import TrainerOptions

Piece = tuple[int, ...]
# For each position of a word, the id and length of each piece that starts there, longest first.
Edges = list[list[tuple[int, int]]]

SCALE = 65536
_LEAST_USES = 1e-3
_BONUS = 0.7


def lattice_of(counts: WordCounts, max_length: int, min_frequency: int, seeds: int) -> Any:
    """The lattice of these words: the kernel's, or its twin."""
    settings = (counts.table, counts.byte_level, max_length, min_frequency, seeds)
    if not counts.in_kernel:
        return PlainLattice(*settings)
    from lodestar.native.training import Lattice

    return Lattice(*settings)


class Shrinker:
    """A lattice whose first `singles` pieces always stay, and the expected uses of each piece."""

    def __init__(self, lattice: Any, singles: int, passes: int, options: TrainerOptions) -> None:
        self._lattice = lattice
        self._singles = singles
        self._passes = passes
        self._threads = options.workers
        self._progress = options.progress
        self._uses = _numbers(lattice.occurrences())
        self.rounds = 0
        self._estimate()

    @property
    def uses(self) -> list[float]:
        return list(map(float, self._uses))

    def shrink(self, target: int, factor: float) -> None:
        """Keep the worthiest `factor` of the pieces, again and again, until `target` are left."""
        while (size := len(self._lattice)) > target:
            left = math.ceil(math.log(target / size, factor))
            self._progress("pruning", self.rounds, self.rounds + left)
            ranked = np.argsort(-self._worth(), kind="stable")
            self.drop(ranked[max(target, int(size * factor)) :])
            self._estimate()
            self.rounds += 1

    def drop(self, pieces: Any) -> None:
        marks = np.ones(len(self._lattice), bool)
        marks[pieces] = False
        self._lattice.keep(marks.tobytes())
        self._uses = self._uses[marks]

    def _estimate(self) -> None:
        """EM with probabilities flattened to their fourth root, which favours fewer tokens."""
        for _ in range(self._passes):
            weights = np.sqrt(np.sqrt(np.maximum(self._uses, _LEAST_USES)))
            expected = self._lattice.expected(weights / weights.sum(), self._threads)
            self._uses = _numbers(expected) / SCALE

    def _worth(self) -> NDArray[np.float64]:
        """The tokens that a piece saves, plus a bonus if it is common, for words yet unseen."""
        saved = (3 * _numbers(self._lattice.detours(self._threads)) + self._uses) / 4
        worth: NDArray[np.float64] = saved + _BONUS * np.log(_numbers(self._lattice.occurrences()))
        worth[: self._singles] = np.inf
        return worth


def _numbers(packed: bytes) -> NDArray[np.float64]:
    return np.frombuffer(packed, np.uint64).astype(np.float64)


class PlainLattice:
    """Every unit, then the best `seeds` substrings, each kind ordered by count times length.

    This is the twin of the kernel's lattice.
    A substring is left out if one that is a unit longer occurs just as often.
    """

    def __init__(
        self, table: PlainTable, raw: bool, max_length: int, min_frequency: int, seeds: int, /
    ) -> None:
        self._words = [(units(word, raw), count) for word, count in table.words.items()]
        self._max_length = max_length
        counts: Counter[Piece] = Counter()
        for word, count in self._words:
            for start in range(len(word)):
                for end in range(start + 1, min(start + max_length, len(word)) + 1):
                    counts[word[start:end]] += count
        inner = {
            part
            for piece, count in counts.items()
            for part in (piece[1:], piece[:-1])
            if counts[part] == count
        }
        ranked = sorted(counts, key=lambda piece: (-counts[piece] * len(piece), piece))
        longer = [p for p in ranked if p[1:] and counts[p] >= min_frequency and p not in inner]
        self._pieces = [piece for piece in ranked if len(piece) == 1] + longer[:seeds]
        self._counts = counts

    def __len__(self) -> int:
        return len(self._pieces)

    def units(self, piece: int, /) -> list[int]:
        return list(self._pieces[piece])

    def occurrences(self) -> bytes:
        """How often each piece occurs as a substring."""
        return array("Q", map(self._counts.__getitem__, self._pieces)).tobytes()

    def keep(self, marks: bytes, /) -> None:
        """Keep the marked pieces and every single unit."""
        marked = zip(self._pieces, marks, strict=True)
        self._pieces = [piece for piece, mark in marked if mark or len(piece) == 1]

    def expected(self, probabilities: Iterable[float], threads: int, /) -> bytes:
        """The E-step: each piece's expected uses, times SCALE."""
        weights = list(map(float, probabilities))
        totals = array("Q", bytes(8 * len(self)))
        for edges, count in self._lattices():
            for piece, uses in _flows(edges, weights, float(count) * SCALE):
                totals[piece] += int(uses)
        return totals.tobytes()

    def detours(self, threads: int, /) -> bytes:
        """The tokens that the shortest spellings gain when each use of a piece is forbidden."""
        totals = array("Q", bytes(8 * len(self)))
        for edges, count in self._lattices():
            for piece, extra in _detours(edges):
                totals[piece] += count * extra
        return totals.tobytes()

    def _lattices(self) -> Iterable[tuple[Edges, int]]:
        ids = {piece: at for at, piece in enumerate(self._pieces)}
        for word, count in self._words:
            edges: Edges = []
            for start in range(len(word)):
                ends = range(min(start + self._max_length, len(word)), start, -1)
                found = (word[start:end] for end in ends)
                edges.append([(ids[piece], len(piece)) for piece in found if piece in ids])
            yield edges, count


def _flows(edges: Edges, weights: Sequence[float], total: float) -> Iterable[tuple[int, float]]:
    """Forward-backward: the share of `total` that passes through each edge.

    `ratios[at]` is the probability of the word after `at` over that of the word from `at` on.
    Ratios do not underflow on long words as the probabilities would, and need no logarithms.
    """
    ratios = [0.0] * len(edges)
    steps: list[list[float]] = [[] for _ in edges]
    for at in reversed(range(len(edges))):
        spans = [1.0, 1.0]
        for ratio in ratios[at + 1 : at + edges[at][0][1]]:
            spans.append(spans[-1] * ratio)
        mass = 0.0
        for piece, length in edges[at]:
            steps[at].append(weights[piece] * spans[length])
            mass += steps[at][-1]
        ratios[at] = 1 / mass
    reach = [total] + [0.0] * len(edges)
    for at, ratio in enumerate(ratios):
        for (piece, length), step in zip(edges[at], steps[at], strict=True):
            flow = reach[at] * ratio * step
            reach[at + length] += flow
            yield piece, flow


def _detours(edges: Edges) -> Iterable[tuple[int, int]]:
    """For each token of a shortest spelling, how much longer the best one without it is."""
    size = len(edges)
    after, before = [0] * (size + 1), list(range(size + 1))
    first = [(0, 0)] * size
    for at in reversed(range(size)):
        _, _, first[at] = min((after[at + edge[1]], -edge[1], edge) for edge in edges[at])
        after[at] = after[at + first[at][1]] + 1
    # For each position, the edges that cover it, with the fewest tokens of a path through each.
    covering: list[list[tuple[int, int, int]]] = [[] for _ in edges]
    for at in range(size):
        for piece, length in edges[at]:
            before[at + length] = min(before[at + length], before[at] + 1)
            for covered in range(at, at + length):
                covering[covered].append((at, piece, before[at] + 1 + after[at + length]))
    at = 0
    while at < size:
        piece, length = first[at]
        others = [tokens for start, other, tokens in covering[at] if (start, other) != (at, piece)]
        yield piece, min(others, default=after[0]) - after[0]
        at += length
