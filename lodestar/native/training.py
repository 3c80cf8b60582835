"""The trainers' kernel. Import it only where `native.available` is true."""

from lodestar.native import _kernel
from lodestar.native._train import (
    Cutting,
    Description,
    Lattice,
    MergeRules,
    WordTable,
    learn_from_encoded,
    learn_from_ids,
    learn_from_table,
    token_uses,
)
from lodestar.native.cuts import best_cutter
from lodestar.native.models import compile_model
from lodestar.native.steps import ends_in_bytes, needs_spans, normalizer_steps, pre_tokenizer_steps
from lodestar.spec.models import BPE, WordPiece
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.pre_tokenizers import PreTokenizer

__all__ = [
    "Lattice",
    "MergeRules",
    "WordTable",
    "compile_cutting",
    "compile_description",
    "compile_for_phrases",
    "count_uses",
    "learn_from_encoded",
    "learn_from_ids",
    "learn_from_table",
]


def compile_cutting(normalizer: Normalizer | None, pre_tokenizer: PreTokenizer | None) -> Cutting:
    """The encoder's own steps, parted where the encoder parts them to cache its chunks."""
    normalizing, cutting = normalizer_steps(normalizer), pre_tokenizer_steps(pre_tokenizer)
    raw_bytes = ends_in_bytes(cutting)
    cutting = cutting[: len(cutting) - raw_bytes]
    cutter, place = best_cutter(cutting)
    steps = [step.kernel for step in normalizing + cutting]
    part = len(steps) if cutter is None else len(normalizing) + place
    first = _kernel.WordCutter(steps[:part], needs_spans(normalizing, cutting), raw_bytes)
    return Cutting(first, cutter, _kernel.WordCutter(steps[part:], False, raw_bytes))


def count_uses(table: WordTable, raw: bool, model: WordPiece, threads: int) -> list[int]:
    """How often the encoder's own model emits each id on the table's words."""
    return token_uses(table, raw, compile_model(model, frozenset(), False), threads)


def compile_for_phrases(model: BPE) -> _kernel.Model:
    """The encoder's own byte-level model, for pieces of many words."""
    return compile_model(model, frozenset(), True, spans_words=True)


def compile_description(
    normalizer: Normalizer | None, texts: list[str], max_length: int, pooled: bool
) -> Description:
    """The MDL trainer's corpus, normalized by the encoder's own steps."""
    steps = [step.kernel for step in normalizer_steps(normalizer)]
    return Description(_kernel.WordCutter(steps, False, False), texts, max_length, pooled)
