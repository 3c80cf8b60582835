"""The kernel's share of reading: the tables of a tokenizer's file, their merges, and JSONL."""

import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from lodestar._util.frozen import replace
from lodestar._util.joined import JoinedTexts
from lodestar._util.lazy import lazy
from lodestar.errors import Refusal
from lodestar.formats.bulk import Bulk, ScoredMerges
from lodestar.formats.entry_limits import check_unparsed
from lodestar.formats.refusals import raise_always
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.native import _kernel
from lodestar.native.models import KernelVocab, merges_resolve
from lodestar.spec import Spec
from lodestar.spec.merges import SEPARATOR, PackedMerges, Pair
from lodestar.spec.models import BPE, Model, Unigram
from lodestar.spec.vocab import Vocab

_NESTING_OF_MERGES = 4
# The kernel's table has a place for each id, used or not.
_SPARSE_IDS = 2**22
_AS_MODEL = b'{"model":{"vocab":%b}}'
_WITHIN_A_HALF = bytes(range(256)).translate(None, b" " + SEPARATOR)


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
        document = Document.parse(rest, limits)
        spec = document.read(raise_always, filled)
    except Refusal:
        return None
    # With no type and a faulty merge, it may be another kind of model.
    if spec and document.is_untyped and isinstance(spec.model, BPE):
        return spec if spec.model.unk_token is None or merges_resolve(spec.model) else None
    return spec


class _PackedTexts(Sequence[str]):
    """Texts that cost no objects until they are listed. Each is followed by the separator."""

    def __init__(self, packed: bytes) -> None:
        self.packed, self._bounds = packed, array("Q", _kernel.text_bounds(packed))

    @lazy
    def _listed(self) -> list[str]:
        return _kernel.unpack_texts(self.packed, len(self))

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice) or at < 0:
            return self._listed[at]
        return self.packed[self._bounds[at] : self._bounds[at + 1] - 1].decode()

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._bounds) - 1


def _packed(texts: Sequence[str] | Vocab) -> bytes:
    if isinstance(texts, KernelVocab):
        return _kernel.pack_tokens(texts.table, texts.order)
    if isinstance(texts, _PackedTexts):
        return texts.packed
    return SEPARATOR.join([*map(str.encode, texts), b""])


def _tabled(parts: Sequence[Sequence[str] | Vocab], ids: Sequence[int]) -> KernelVocab | None:
    with suppress(OverflowError, ValueError):  # an id past 32 bits, or an unpaired surrogate
        packed, order = b"".join(map(_packed, parts)), array("I", ids)
        if table := _kernel.distinct_vocabulary(packed, order, max(len(ids), _SPARSE_IDS)):
            return KernelVocab(table, order)
    return None


class KernelBulk(Bulk):
    """Gives what `Bulk` gives, and leaves to it what the kernel's tables cannot hold."""

    def vocab(self, tokens: Sequence[str], ids: Sequence[int]) -> Vocab:
        return _tabled([tokens], ids) or super().vocab(tokens, ids)

    def joined(self, parts: Sequence[Vocab], ids: Sequence[int]) -> Vocab:
        return _tabled(parts, ids) or super().joined(parts, ids)

    def lines(self, text: str) -> Sequence[str]:
        return _PackedTexts(text.encode().replace(b"\n", SEPARATOR))

    def all_merges(self, vocab: Vocab) -> Sequence[Pair]:
        if not isinstance(vocab, KernelVocab):
            return super().all_merges(vocab)
        packed = _kernel.all_merges(vocab.table)
        return PackedMerges(packed, packed.count(SEPARATOR) // 2)

    def ranked_merges(self, ranks: Vocab) -> Sequence[Pair]:
        if not isinstance(ranks, KernelVocab):
            ranks = self.vocab(list(Vocab.by_id(ranks)), range(len(ranks)))
        if not isinstance(ranks, KernelVocab):
            return super().ranked_merges(ranks)
        return _unpacked(*_kernel.ranked_merges(ranks.table)).merges

    def scored_merges(self, vocab: Vocab, scores: Sequence[float], joinable: bytes) -> ScoredMerges:
        if not (isinstance(vocab, KernelVocab) and math.isfinite(sum(scores))):
            return super().scored_merges(vocab, scores, joinable)
        return _unpacked(*_kernel.scored_merges(vocab.table, array("d", scores), joinable))

    def lift_ranks(self, data: bytes, most: int) -> Vocab | None:
        found = _kernel.lift_ranks(data, min(most, len(data)), _SPARSE_IDS)
        return KernelVocab(found[0], array("I", found[1])) if found else None

    def lift_vocab(self, data: bytes, limits: Limits) -> Vocab | None:
        if len(data) > limits.max_file_bytes or not limits.max_nesting:
            return None
        check_unparsed(data, limits)
        found = _kernel.lift_tables(_AS_MODEL % data.strip(b" \t\r\n"), limits.max_id)
        is_whole = found is not None and found[0] == _AS_MODEL % b"{}"
        return KernelVocab(found[1], array("I", found[2])) if found and is_whole else None

    def lift_tekken(self, data: bytes, most: int) -> tuple[Sequence[str], int, int] | None:
        found = _kernel.lift_tekken(data, min(most, len(data)))
        return found and (_PackedTexts(found[0]), *found[1:])

    def holds_nul(self, texts: Sequence[str]) -> bool:
        return b"\0" in _packed(texts)

    def lift_pieces(self, data: bytes) -> tuple[Sequence[str], Sequence[float], bytes, int]:
        texts, scores, kinds, end = _kernel.lift_pieces(data)
        return _PackedTexts(texts), array("d", scores), kinds, end

    def lift_texts(self, array: bytes) -> Sequence[str] | None:
        packed = _kernel.lift_texts(array)
        return None if packed is None else _PackedTexts(packed)

    def lift_merges(self, lines: Sequence[str], vocab: Vocab) -> Sequence[Pair] | None:
        packed = _packed(lines)
        are_pairs = packed.translate(None, _WITHIN_A_HALF) == (b" " + SEPARATOR) * len(lines)
        if not (are_pairs and isinstance(vocab, KernelVocab)):
            return None
        found = _kernel.Merges(vocab.table, packed := packed.replace(b" ", SEPARATOR), "")
        is_sound = found.complete and not found.has_repeats()
        return PackedMerges(packed, len(lines)) if is_sound else None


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
