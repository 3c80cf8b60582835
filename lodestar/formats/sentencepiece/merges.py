"""The merge list of a BPE that goes by scores, as SentencePiece's and llama.cpp's do.

Of two joins with equal scores they make the one further left, which a list cannot say. So ties
are ordered to agree with that, and the texts on which the order could tell are tried.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from lodestar._util.printable import show
from lodestar.formats.interface import Merger
from lodestar.formats.refusals import not_reproducible
from lodestar.reference.merging import Rank, by_list, by_product, merge
from lodestar.spec.merges import Pair
from lodestar.spec.vocab import Vocab

_MOST_RIVALS = 20_000


def scored_merges(scores: Mapping[str, float], vocab: Vocab, merger: Merger) -> Sequence[Pair]:
    """The merges that make the pieces in `scores`, or a Refusal if no list joins as scores do."""
    order = sorted(sorted(scores, key=len, reverse=True), key=scores.__getitem__, reverse=True)
    ranks = {piece: -scores[piece] for piece in order}
    merges = merger(ranks)
    absent = set("".join(scores)).difference(vocab.keys())
    for pair in merges if absent else ():
        if parts := absent.intersection(pair):
            found = (
                f"the piece {show(''.join(pair))} is made from {show(min(parts))}, which is none"
            )
            raise not_reproducible(f"{found}, and merges can join only pieces")
    counts = Counter(score for piece, score in scores.items() if piece[1:])
    tied = {piece for piece, score in scores.items() if counts[score] > 1 and piece[1:]}
    contenders = [pair for pair in merges if pair[0] + pair[1] in tied] if tied else []
    if rivals := list(islice(_rivals(contenders, scores), _MOST_RIVALS + 1)):
        ordered = _left_first(list(merges), rivals)
        merges = tuple(sorted(ordered, key=lambda pair: ranks[pair[0] + pair[1]]))
        _try_ties(rivals, by_product(ranks), by_list(merges))
    return merges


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
