"""The merge loop of BPE. Whatever needs to know what merges do to some symbols calls it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import pairwise
from typing import Any

from lodestar.spec.merges import Pair

# A pair's rank, or None if the pair does not merge. Any values that can be ordered will do.
Rank = Callable[[Pair], Any]
# A merge's rank, the place of the first symbol that it covers, and its pair.
Candidate = tuple[Any, int, Pair]


def by_list(merges: Iterable[Pair]) -> Rank:
    """Rank a pair by its last place in a merge list."""
    return {pair: at for at, pair in enumerate(merges)}.get


def by_product(ranks: Mapping[str, float]) -> Rank:
    """Rank a pair as the token that it spells, as tiktoken and SentencePiece do."""
    return lambda pair: ranks.get(pair[0] + pair[1])


def merge(
    symbols: Iterable[str],
    rank: Rank,
    *,
    prefix: str = "",
    fewest: int = 0,
    log: list[Candidate] | None = None,
    skips: Iterator[bool] | None = None,
    join: Callable[[Pair], str] | None = None,
) -> dict[int, str]:
    """Merge neighbours, lowest rank first and leftmost on ties, down to `fewest` parts at most.

    Returns the parts in order, each under the place of its first symbol. A right part loses the
    length of `prefix` as it joins. Each merge made is appended to `log`. `skips` is dropout:
    whether to pass over each candidate. `join` gives a pair's product, if that is not its text.
    """
    parts: list[Any] = [*symbols, None]  # None is an end, or a part that has joined its neighbour.
    count, cut = len(parts) - 1, len(prefix)
    product = join or (lambda pair: pair[0] + pair[1][cut:])
    before, after = [*range(-1, count)], [*range(1, count + 1)]
    queue = [
        (found, at, pair)
        for at, pair in enumerate(pairwise(parts[:-1]))
        if (found := rank(pair)) is not None
    ]
    heapify(queue)
    while queue and count > fewest:
        candidate = _next_kept(queue, skips) if skips else heappop(queue)
        if candidate is None:
            break
        found, at, queued = candidate
        right = after[at]
        pair = parts[at], parts[right]
        if pair != queued and not ((cut or join) and _makes_the_same(pair, queued, product, rank)):
            continue
        if log is not None:
            log.append((found, at, pair))
        parts[at] = result = product(pair)
        parts[right] = None
        count -= 1
        left, right = before[at], after[right]
        after[at], before[right] = right, at
        if at and (found := rank(pair := (parts[left], result))) is not None:
            heappush(queue, (found, left, pair))
        if parts[right] is not None and (found := rank(pair := (result, parts[right]))) is not None:
            heappush(queue, (found, at, pair))
    return {at: part for at, part in enumerate(parts) if part is not None}


def _makes_the_same(pair: Pair, queued: Pair, product: Callable[[Pair], str], rank: Rank) -> bool:
    """The oracle keeps a candidate whose parts have changed, if they merge into the same token."""
    if None in pair or rank(pair) is None:
        return False
    return product(pair) == product(queued)


def _next_kept(queue: list[Candidate], skips: Iterator[bool]) -> Candidate | None:
    """The first candidate that is not skipped. Those before it return to the queue."""
    aside: list[Candidate] = []
    while queue:
        candidate = heappop(queue)
        if not next(skips):
            for skipped in aside:
                heappush(queue, skipped)
            return candidate
        aside.append(candidate)
    return None


def last_merges(tokens: Iterable[str], rank: Rank) -> list[Pair]:
    """The two parts that each token is made from. A token that no merge makes is left out.

    The merges inside a token happen in the same order wherever it stands, so it is always made
    from the parts that are left when its own characters are merged.
    """
    halves = (tuple(merge(token, rank, fewest=2).values()) for token in tokens)
    return [two for two in halves if len(two) == 2 and rank(two) is not None]


def ranked_merges(ranks: Mapping[str, float]) -> Sequence[Pair]:
    """The merges of an encoder that joins whatever spells a token, in the order of `ranks`."""
    return tuple(last_merges(ranks, by_product(ranks)))
