"""The kernel's share of reading: a tokenizer.json's tables, merges from ranks, and JSONL."""

from array import array
from collections.abc import Mapping, Sequence

from lodestar._util.frozen import replace
from lodestar._util.joined import JoinedTexts
from lodestar.errors import Refusal
from lodestar.formats.entry_limits import check_unparsed
from lodestar.formats.refusals import raise_always
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.native import _kernel
from lodestar.native.models import KernelVocab
from lodestar.reference import merging
from lodestar.spec import Spec
from lodestar.spec.merges import PackedMerges, Pair
from lodestar.spec.models import BPE, Model, Unigram

_NESTING_OF_MERGES = 4
_EXACT_DOUBLES = 2**53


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
            return replace(model, pieces=vocab.listed(), scores=tuple(scores)).knowing(vocab)
        if isinstance(model, BPE):
            model = replace(model, merges=PackedMerges(merges, merge_count))
        return replace(model, vocab=vocab)

    try:
        return Document.parse(rest, limits).read(raise_always, filled)
    except Refusal:
        return None


def ranked_merges(ranks: Mapping[str, float]) -> Sequence[Pair]:
    """What the reference's function of this name gives."""
    if len(ranks) > _kernel.ID_BOUND or max(map(abs, ranks.values()), default=0) > _EXACT_DOUBLES:
        return merging.ranked_merges(ranks)
    tokens = _kernel.Vocabulary(len(ranks), ranks, range(len(ranks)))
    return PackedMerges(*_kernel.last_merges(tokens, list(ranks.values())))


def record_texts(lines: bytes, field: str) -> tuple[JoinedTexts, list[tuple[int, bytes, int]]]:
    """The field's texts in the plain lines of JSONL, without the empty ones; and the other lines.

    Each of those comes between its number, from 0, and that of the texts before it.
    """
    data, bounds, left = _kernel.record_texts(lines, field.encode(errors="surrogatepass"))
    rows = left.reshape(-1, 4).tolist()
    others = [(number, lines[start:end], before) for number, start, end, before in rows]
    return JoinedTexts(data.view("uint8"), bounds), others
