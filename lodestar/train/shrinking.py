"""Unigram's rounds of EM and pruning, the same over the kernel's lattice and its twin.

Decision record 0013 gives the evidence for the flattening and for a piece's worth.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodestar.train.lattice import SCALE
from lodestar.train.options import Options

_LEAST_USES = 1e-3
_BONUS = 0.7


class Shrinker:
    """A lattice whose first `singles` pieces always stay, and the expected uses of each piece."""

    def __init__(self, lattice: Any, singles: int, passes: int, options: Options) -> None:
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
