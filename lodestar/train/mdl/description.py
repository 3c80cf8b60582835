"""A corpus under the MDL trainer: the definition, which the kernel's `Description` makes fast.

Code lengths are whole numbers of 2**-24 nats. Sums are then exact in any order, so the running
length never drifts, and the kernel breaks every tie as this file does.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, pairwise

NAT = 2**24

Pair = tuple[int, int]


@lru_cache(maxsize=2**16)
def log_factorial(n: int) -> int:
    """ln n!: of the number itself while a double holds it, and then by Stirling's series."""
    if n < 19:
        nats = math.log(math.factorial(n))
    else:
        series = (1 - 1 / (30.0 * n * n)) / (12 * n)
        nats = (n + 0.5) * math.log(n) - n + 0.9189385332046728 + series
    return int(nats * NAT + 0.5)


def falling(n: int, m: int) -> int:
    """ln n! / (n - m)!"""
    return log_factorial(n) - log_factorial(n - m)


class Description:
    """Documents as tokens: the alphabet in order of code point, then one for each merge.

    With `pooled`, the counts are those of one document, though merges still stay inside each.
    """

    def __init__(self, documents: list[str], max_length: int, pooled: bool) -> None:
        self.alphabet = sorted(map(ord, set(chain.from_iterable(documents))))
        ids = {chr(code): at for at, code in enumerate(self.alphabet)}
        self._texts = [[ids[char] for char in document] for document in documents]
        self._lengths = [1] * len(ids)
        self._max_length = max_length
        self._pooled = pooled
        self._barred: set[Pair] = set()
        self._uses = Counter(chain.from_iterable(self._texts))

    @property
    def tokens(self) -> int:
        """How many tokens the corpus has."""
        return self._uses.total()

    @property
    def in_use(self) -> int:
        """How many of them are distinct."""
        return len(self._uses)

    def cost(self) -> int:
        """The code length of the documents, given the vocabulary."""
        return self._cost(self._texts)

    def shortlist(self, count: int) -> list[Pair]:
        """The pairs that score lowest, were the corpus one document. Ties go to the smallest."""
        counts = Counter(chain.from_iterable(map(pairwise, self._texts)))
        tokens = self.tokens
        scored = (
            (self._score(pair, m, tokens), pair)
            for pair, m in counts.items()
            if self._lengths[pair[0]] + self._lengths[pair[1]] <= self._max_length
            and pair not in self._barred
        )
        return [pair for _, pair in heapq.nsmallest(count, scored)]

    def bar(self, pair: Pair) -> None:
        """Keep a pair off every later shortlist."""
        self._barred.add(pair)

    def change(self, pair: Pair) -> int:
        """What merging the pair would add to `cost`."""
        return self._cost(self._rewritten(pair)) - self.cost()

    def merge(self, pair: Pair) -> None:
        self._texts = self._rewritten(pair)
        self._lengths.append(self._lengths[pair[0]] + self._lengths[pair[1]])
        self._uses = Counter(chain.from_iterable(self._texts))

    def _cost(self, texts: list[list[int]]) -> int:
        types = len(set(chain.from_iterable(texts)))
        documents: Iterable[Iterable[int]] = [chain.from_iterable(texts)] if self._pooled else texts
        return sum(
            falling(counts.total() + types - 1, counts.total())
            - sum(map(log_factorial, counts.values()))
            for counts in map(Counter, documents)
        )

    def _score(self, pair: Pair, m: int, tokens: int) -> int:
        lefts, rights, before = self._uses[pair[0]], self._uses[pair[1]], self.in_use
        after = before + 1 - (lefts == m) - (rights == m)
        framing = falling(tokens - m + after - 1, tokens - m) - falling(tokens + before - 1, tokens)
        return framing + falling(lefts, m) + falling(rights, m) - log_factorial(m)

    def _rewritten(self, pair: Pair) -> list[list[int]]:
        """The texts with the pair merged, from left to right."""
        (left, right), product = pair, len(self._lengths)
        texts = []
        for text in self._texts:
            merged: list[int] = []
            for token in text:
                if token == right and merged and merged[-1] == left:
                    merged[-1] = product
                else:
                    merged.append(token)
            texts.append(merged)
        return texts
