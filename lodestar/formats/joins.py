"""Merge lists for encoders that have none.

tiktoken and SentencePiece join any two neighbours that spell a token, best token first. The
joins inside a token happen in the same order wherever it stands, so it is always made from the
same two parts: those left when its own text is encoded. One merge per token is therefore exact.
"""

from collections.abc import Callable, Iterable, Mapping
from heapq import heapify, heappop, heappush

from lodestar.spec.merges import Pair

Rank = Callable[[str, str], float | None]


def by_product(ranks: Mapping[str, float]) -> Rank:
    """Rank a pair as the token that it spells."""
    return lambda left, right: ranks.get(left + right)


def by_list(merges: Iterable[Pair]) -> Rank:
    """Rank a pair by its last place in a merge list."""
    places = {pair: at for at, pair in enumerate(merges)}
    return lambda left, right: places.get((left, right))


def joined(text: str, rank: Rank, fewest: int = 1) -> list[str]:
    """Join characters, lowest rank first and leftmost on ties, down to `fewest` parts at most."""
    parts, count = [*text, ""], len(text)
    before = list(range(-1, count))
    queue = [
        (found, at, at + 2)
        for at in range(count - 1)
        if (found := rank(parts[at], parts[at + 1])) is not None
    ]
    heapify(queue)
    while queue and count > fewest:
        _, start, end = heappop(queue)
        middle = start + len(parts[start])
        if not start < middle < end or middle + len(parts[middle]) != end:
            continue
        part = parts[start] = text[start:end]
        parts[middle], before[end] = "", start
        count -= 1
        if start and (found := rank(parts[before[start]], part)) is not None:
            heappush(queue, (found, before[start], end))
        if parts[end] and (found := rank(part, parts[end])) is not None:
            heappush(queue, (found, start, end + len(parts[end])))
    return [part for part in parts if part]


def last_joins(tokens: Iterable[str], rank: Rank) -> list[Pair]:
    """The two parts that each token is made from. A token that no join makes is left out."""
    halves = (joined(token, rank, 2) for token in tokens)
    return [(two[0], two[1]) for two in halves if len(two) == 2 and rank(*two) is not None]
