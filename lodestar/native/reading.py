"""A quick way through a flawless tokenizer.json: the kernel reads its two large tables."""

from dataclasses import replace

from lodestar.errors import Refusal
from lodestar.formats.counts import check_unparsed
from lodestar.formats.tokenizer_json.reader import read_spec
from lodestar.limits import Limits
from lodestar.native import _kernel
from lodestar.spec import Spec
from lodestar.spec.merges import PackedMerges
from lodestar.spec.models import BPE, Unigram
from lodestar.spec.vocab import Vocab

_NESTING_OF_MERGES = 4


def read_flawless(data: bytes, limits: Limits) -> Spec | None:
    """What `read_spec` gives. None for a Unigram, and for any fault, which is its to name."""
    if len(data) > limits.max_file_bytes or limits.max_nesting < _NESTING_OF_MERGES:
        return None
    check_unparsed(data, limits)
    if (lifted := _kernel.lift_tables(data)) is None:
        return None
    rest, vocab, merges, merge_count = lifted
    if len(vocab) > limits.max_vocab_size or merge_count > limits.max_merges:
        return None
    try:
        spec = read_spec(rest, limits)
    except Refusal:
        return None
    model = spec.model
    if isinstance(model, Unigram):
        return None
    if isinstance(model, BPE):
        model = replace(model, merges=PackedMerges(merges, merge_count))
    return replace(spec, model=replace(model, vocab=Vocab.holding(vocab)))
