"""The merge list of a BPE that goes by scores, as SentencePiece's and llama.cpp's do.

Of two joins with equal scores they make the one further left, which a list cannot say. So ties
are ordered to agree with that, and the texts on which the order could tell are tried.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import count, islice

from lodestar.formats.bulk import Bulk, ScoredMerges
from lodestar.reference.merging import Rank, merge
from lodestar.spec.merges import MergeList, Pair
from lodestar.spec.models import BPE
from lodestar.spec.tool_models import JoiningBPE
from lodestar.spec.vocab import Vocab

_MOST_RIVALS = 20_000


def scored_bpe(vocab: Vocab, scores: Sequence[float], joinable: bytes, bulk: Bulk) -> BPE:
    """The model that makes the joinable pieces: a standard one, if a list joins as scores do."""

    def by_score(pair: Pair) -> float | None:
        at = vocab.get(pair[0] + pair[1])
        return -scores[at] if at is not None and joinable[at] else None

    found = bulk.scored_merges(vocab, scores, joinable)
    if found.joins_tokens:
        settled = _with_ties_settled(found, vocab, scores, by_score) if found.tied else found.merges
        if settled is not None:
            return BPE(vocab, settled)
    listed = tuple(pair for pair in found.merges if all(half in vocab for half in pair))
    ranks = (-scores[at] for at in found.products)
    return JoiningBPE(vocab, listed, joins=tuple(zip(found.merges, ranks, strict=True)))


def joining(model: BPE) -> JoiningBPE:
    """The same model, in the form that can say more."""
    if isinstance(model, JoiningBPE):
        return model
    options = {name: getattr(model, name) for name in model.field_options}
    return JoiningBPE(**options, joins=tuple(zip(model.merges, count())))


def _with_ties_settled(
    found: ScoredMerges, vocab: Vocab, scores: Sequence[float], by_score: Rank
) -> Sequence[Pair] | None:
    """None if no one order is known to do."""
    merges, products = MergeList(found.merges), list(found.products)
    contenders = {merges[at]: scores[products[at]] for at in found.tied}
    if not (rivals := list(islice(_rivals(contenders), _MOST_RIVALS + 1))):
        return found.merges
    if len(rivals) > _MOST_RIVALS:
        return None
    ordered = sorted(_left_first(list(contenders), rivals), key=lambda pair: -contenders[pair])
    for at, pair in zip(found.tied, ordered, strict=True):
        merges[at], products[at] = pair, vocab["".join(pair)]
    place_of: dict[int | None, int] = dict(zip(products, count()))

    def by_place(pair: Pair) -> int | None:
        at = place_of.get(vocab.get(pair[0] + pair[1]))
        return at if at is not None and merges[at] == pair else None

    return merges.packed() if _ties_agree(rivals, by_score, by_place) else None


def _rivals(scores: dict[Pair, float]) -> Iterator[tuple[Pair, Pair]]:
    """Merges of equal score, of which the first ends in the part that the second begins with."""
    starting: dict[tuple[float, str], list[Pair]] = defaultdict(list)
    for pair, score in scores.items():
        starting[score, pair[0]].append(pair)
    for first, score in scores.items():
        for second in starting.get((score, first[1]), ()):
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
