"""The merge list of a BPE that goes by scores, as SentencePiece's and llama.cpp's do.

Of two joins with equal scores they make the one further left, which a list cannot say. So ties
are ordered to agree with that, and the texts on which the order could tell are tried.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import compress, count, filterfalse, islice
from operator import add, eq, lt, neg

from lodestar.formats.interface import Merger
from lodestar.reference.merging import Rank, by_product, merge
from lodestar.spec.merges import Pair, columns
from lodestar.spec.models import BPE
from lodestar.spec.tool_models import JoiningBPE
from lodestar.spec.vocab import Vocab

_MOST_RIVALS = 20_000


def scored_bpe(pieces: list[str], scores: list[float], vocab: Vocab, merger: Merger) -> BPE:
    """The model that makes these pieces: a standard one, if a list joins as their scores do."""
    is_join = list(map((1).__lt__, map(len, pieces)))
    joins, tied = list(compress(map(neg, scores), is_join)), set[str]()
    ranks = dict(zip(compress(pieces, is_join), joins, strict=True))
    if not all(map(lt, joins, joins[1:])):
        ranks, tied = _in_order(ranks)
    merges = merger(ranks)
    absent = set(filterfalse(vocab.__contains__, set("".join(pieces))))
    if not absent or all(map(absent.isdisjoint, merges)):
        settled = _with_ties_settled(merges, ranks, tied) if tied else merges
        if settled is not None:
            return BPE(vocab, settled)
    ranked = tuple((pair, ranks["".join(pair)]) for pair in merges)
    return JoiningBPE(vocab, tuple(filter(absent.isdisjoint, merges)), joins=ranked)


def joining(model: BPE) -> JoiningBPE:
    """The same model, in the form that can say more."""
    if isinstance(model, JoiningBPE):
        return model
    options = {name: getattr(model, name) for name in model.field_options}
    return JoiningBPE(**options, joins=tuple(zip(model.merges, count())))


def _in_order(ranks: dict[str, float]) -> tuple[dict[str, float], set[str]]:
    """By rank, and the longer first among equals; and the pieces that have an equal."""
    pieces, values, tied = sorted(ranks, key=ranks.__getitem__), sorted(ranks.values()), set[str]()
    for rank in set(compress(values, map(eq, values, values[1:]))):
        equals = slice(bisect_left(values, rank), bisect_right(values, rank))
        pieces[equals] = sorted(pieces[equals], key=len, reverse=True)
        tied.update(pieces[equals])
    return dict(zip(pieces, values, strict=True)), tied


def _with_ties_settled(
    merges: Sequence[Pair], ranks: Mapping[str, float], tied: Collection[str]
) -> Sequence[Pair] | None:
    """None if no one order is known to do."""
    lefts, rights = columns(merges)
    products = list(map(add, lefts, rights))
    places = list(compress(count(), map(tied.__contains__, products)))
    contenders = [(lefts[at], rights[at]) for at in places]
    if not (rivals := list(islice(_rivals(contenders, ranks), _MOST_RIVALS + 1))):
        return merges
    if len(rivals) > _MOST_RIVALS:
        return None
    ordered = sorted(_left_first(contenders, rivals), key=lambda pair: ranks[pair[0] + pair[1]])
    for at, pair in zip(places, ordered, strict=True):
        lefts[at], rights[at], products[at] = *pair, "".join(pair)
    place_of = dict(zip(products, count()))

    def by_place(pair: Pair) -> int | None:
        at = place_of.get(pair[0] + pair[1])
        return at if at is not None and lefts[at] == pair[0] else None

    if not _ties_agree(rivals, by_product(ranks), by_place):
        return None
    return merges if ordered == contenders else tuple(zip(lefts, rights, strict=True))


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


def _ties_agree(rivals: list[tuple[Pair, Pair]], by_score: Rank, by_place: Rank) -> bool:
    return all(
        merge(text, by_score) == merge(text, by_place)
        for first, second in rivals
        for text in ("".join((*first, second[1])), "".join((*first, *second)))
    )
