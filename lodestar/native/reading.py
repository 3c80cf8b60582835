"""The kernel's share of reading: the tables of a tokenizer's file, their merges, and JSONL."""

import math
from array import array
from collections.abc import Sequence
from contextlib import suppress

from lodestar._util.frozen import replace
from lodestar._util.joined import JoinedTexts
from lodestar.errors import Refusal
from lodestar.formats.bulk import Bulk, ScoredMerges
from lodestar.formats.entry_limits import check_unparsed
from lodestar.formats.refusals import raise_always
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.native import _kernel
from lodestar.native.models import KernelVocab
from lodestar.spec import Spec
from lodestar.spec.merges import PackedMerges, Pair
from lodestar.spec.models import BPE, Model, Unigram
from lodestar.spec.vocab import Vocab

_NESTING_OF_MERGES = 4
# The kernel's table has a place for each id, used or not.
_SPARSE_IDS = 2**22


def read_flawless(data: bytes, limits: Limits) -> Spec | None:
    """What `read_spec` gives. None for any fault, which is its to name."""
    if len(data) > limits.max_file_bytes or limits.max_nesting < _NESTING_OF_MERGES:
        return None
    check_unparsed(data, limits)
    if (lifted := _kernel.lift_tables(data, limits.max_id)) is None:
        return None
    rest, table, ids, scores, merges, merge_count = lifted
    vocab = KernelVocab(table, array("I", ids))
    if len(vocab) > limits.max_vocab_size or merge_count > limits.max_merges:
        return None

    def filled(model: Model) -> Model:
        if isinstance(model, Unigram):
            return replace(model, pieces=vocab.listed, scores=tuple(scores)).knowing(vocab)
        if isinstance(model, BPE):
            model = replace(model, merges=PackedMerges(merges, merge_count))
        return replace(model, vocab=vocab)

    try:
        return Document.parse(rest, limits).read(raise_always, filled)
    except Refusal:
        return None


class KernelBulk(Bulk):
    """Gives what `Bulk` gives, and leaves to it what the kernel's tables cannot hold."""

    def vocab(self, tokens: Sequence[str], ids: Sequence[int]) -> Vocab:
        with suppress(OverflowError, ValueError):  # an id past 32 bits, or an unpaired surrogate
            listed, order = tuple(tokens), array("I", ids)
            if table := _kernel.distinct_vocabulary(listed, order, max(len(ids), _SPARSE_IDS)):
                vocab = KernelVocab(table, order)
                vars(vocab)["listed"] = listed
                return vocab
        return super().vocab(tokens, ids)

    def ranked_merges(self, ranks: Vocab) -> Sequence[Pair]:
        if not isinstance(ranks, KernelVocab):
            ranks = self.vocab(list(Vocab.by_id(ranks)), range(len(ranks)))
        if not isinstance(ranks, KernelVocab):
            return super().ranked_merges(ranks)
        return _unpacked(*_kernel.ranked_merges(ranks.table)).merges

    def scored_merges(self, vocab: Vocab, scores: Sequence[float], joinable: bytes) -> ScoredMerges:
        if not (isinstance(vocab, KernelVocab) and math.isfinite(sum(scores))):
            return super().scored_merges(vocab, scores, joinable)
        return _unpacked(*_kernel.scored_merges(vocab.table, scores, joinable))

    def lift_ranks(self, data: bytes, most: int) -> Vocab | None:
        found = _kernel.lift_ranks(data, min(most, len(data)), _SPARSE_IDS)
        return KernelVocab(found[0], array("I", found[1])) if found else None

    def lift_tekken(self, data: bytes, most: int) -> tuple[list[str], int, int] | None:
        return _kernel.lift_tekken(data, min(most, len(data)))

    def lift_pieces(self, data: bytes) -> tuple[list[str], list[float], bytes, int]:
        return _kernel.lift_pieces(data)


def _unpacked(merges: bytes, products: bytes, tied: list[int], joins_tokens: bool) -> ScoredMerges:
    ids = array("I", products)
    return ScoredMerges(PackedMerges(merges, len(ids)), ids, tied, joins_tokens)


def record_texts(lines: bytes, field: str) -> tuple[JoinedTexts, list[tuple[int, bytes, int]]]:
    """The field's texts in the plain lines of JSONL, without the empty ones; and the other lines.

    Each of those comes between its number, from 0, and that of the texts before it.
    """
    data, bounds, left = _kernel.record_texts(lines, field.encode(errors="surrogatepass"))
    rows = left.reshape(-1, 4).tolist()
    others = [(number, lines[start:end], before) for number, start, end, before in rows]
    return JoinedTexts(data.view("uint8"), bounds), others
