"""The merge list of a BPE that goes by scores, as SentencePiece's and llama.cpp's do.

Of two joins with equal scores they make the one further left, which a list cannot say. So ties
are ordered to agree with that, and the texts on which the order could tell are tried.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import compress, count, islice
from operator import add, lt, neg

from lodestar._util.printable import show
from lodestar.formats.interface import Merger
from lodestar.formats.refusals import not_reproducible
from lodestar.reference.merging import Rank, by_list, by_product, merge
from lodestar.spec.merges import Pair, columns
from lodestar.spec.vocab import Vocab

_MOST_RIVALS = 20_000


def scored_merges(
    pieces: list[str], scores: list[float], vocab: Vocab, merger: Merger
) -> Sequence[Pair]:
    """The merges that make these pieces, or a Refusal if no list joins as their scores do."""
    ranks = dict(zip(pieces, map(neg, scores), strict=True))
    joins = list(compress(ranks.values(), map((1).__lt__, map(len, ranks))))
    is_in_order = all(map(lt, joins, joins[1:]))
    if not is_in_order:
        order = sorted(sorted(ranks, key=len, reverse=True), key=ranks.__getitem__)
        ranks = dict(zip(order, map(ranks.__getitem__, order), strict=True))
    merges = merger(ranks)
    absent = _absent(pieces, vocab)
    for pair in merges if absent else ():
        if parts := absent.intersection(pair):
            found = (
                f"the piece {show(''.join(pair))} is made from {show(min(parts))}, which is none"
            )
            raise not_reproducible(f"{found}, and merges can join only pieces")
    tied = () if is_in_order else {rank for rank, times in Counter(joins).items() if times > 1}
    return _with_ties_settled(merges, ranks, tied) if tied else merges


def _absent(pieces: list[str], vocab: Vocab) -> set[str]:
    """The characters of the pieces that are no token themselves."""
    singles = "".join([token for token in vocab if len(token) == 1])
    return set(re.findall(f"[^{re.escape(singles)}]" if singles else "(?s).", "".join(pieces)))


def _with_ties_settled(
    merges: Sequence[Pair], ranks: Mapping[str, float], tied: Collection[float]
) -> Sequence[Pair]:
    lefts, rights = columns(merges)
    is_tied = map(tied.__contains__, map(ranks.__getitem__, map(add, lefts, rights)))
    places = list(compress(count(), is_tied))
    contenders = [(lefts[at], rights[at]) for at in places]
    if not (rivals := list(islice(_rivals(contenders, ranks), _MOST_RIVALS + 1))):
        return merges
    ordered = sorted(_left_first(contenders, rivals), key=lambda pair: ranks[pair[0] + pair[1]])
    for at, pair in zip(places, ordered, strict=True):
        lefts[at], rights[at] = pair
    listed = tuple(zip(lefts, rights, strict=True))
    _try_ties(rivals, by_product(ranks), by_list(listed))
    return merges if ordered == contenders else listed


def _rivals(merges: list[Pair], scores: Mapping[str, float]) -> Iterator[tuple[Pair, Pair]]:
    """Merges of equal score, of which the first ends in the part that the second begins with."""
    starting: dict[tuple[float, str], list[Pair]] = defaultdict(list)
    for pair in merges:
        starting[scores["".join(pair)], pair[0]].append(pair)
    for first in merges:
        for second in starting.get((scores["".join(first)], first[1]), ()):
            if first != second:
                yield first, second


def _left_first(merges: list[Pair], rivals: list[tuple[Pair, Pair]]) -> list[Pair]:
    """Put each merge ahead of the rivals on its right, if no cycle forbids it."""
    sorter: TopologicalSorter[Pair] = TopologicalSorter()
    for first, second in rivals:
        sorter.add(second, first)
    try:
        ordered = list(sorter.static_order())
    except CycleError:
        return merges
    moved, following = set(ordered), iter(ordered)
    return [next(following) if pair in moved else pair for pair in merges]


def _try_ties(rivals: list[tuple[Pair, Pair]], by_score: Rank, by_place: Rank) -> None:
    for first, second in rivals:
        for text in ("".join((*first, second[1])), "".join((*first, *second))):
            theirs, ours = (list(merge(text, rank).values()) for rank in (by_score, by_place))
            if theirs != ours:
                found = f"{text[:200]!r} is {theirs[:20]} by its scores, and {ours[:20]} by merges"
                raise not_reproducible(f"pieces with equal scores have no one order, so {found}")
    if len(rivals) > _MOST_RIVALS:
        raise not_reproducible(f"over {_MOST_RIVALS:,} pairs of pieces compete with equal scores")
