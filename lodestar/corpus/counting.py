"""Counting a corpus's words, cut by the same normalizer and pre-tokenizer that encode."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from lodestar.corpus.batch import Batch
from lodestar.corpus.counts import WordCounts
from lodestar.reference import words
from lodestar.spec import Spec, models, pre_tokenizers
from lodestar.spec.common import ByteLevel
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import from_alphabet
from lodestar.writers.tokenizer_json import to_dict


@dataclass(frozen=True, slots=True)
class Cutting:
    """How documents become words."""

    normalizer: Normalizer | None = None
    pre_tokenizer: pre_tokenizers.PreTokenizer | None = None

    @property
    def byte_level(self) -> bool:
        """Whether the last step spells words in bytes, so that they can be counted as bytes."""
        steps = list(pre_tokenizers.steps(self.pre_tokenizer).values())
        return bool(steps) and isinstance(steps[-1], ByteLevel)

    def stated(self) -> dict[str, Any]:
        """The form that word counts carry."""
        file = to_dict(Spec(models.BPE(Vocab(), ()), (), self.normalizer, self.pre_tokenizer))
        steps = {key: file[key] for key in ("normalizer", "pre_tokenizer")}
        return steps | {"byte_level": self.byte_level}


def count_batches(
    batches: Iterable[Batch], cutting: Cutting, *, threads: int, engine: str = "auto"
) -> WordCounts:
    """The words of these batches. Memory follows the distinct words, not the corpus."""
    counts = WordCounts(cutting.stated(), engine=engine)
    if counts.in_kernel:
        _count_in_kernel(counts.table, batches, cutting, threads)
        return counts
    encode = from_alphabet if cutting.byte_level else str.encode
    for batch in batches:
        for text in batch.training_texts():
            found = words(cutting.normalizer, cutting.pre_tokenizer, text)
            counts.table.words.update(map(encode, filter(None, found)))
    return counts


def _count_in_kernel(table: Any, batches: Iterable[Batch], cutting: Cutting, threads: int) -> None:
    """Count each batch while the next one is read and decompressed."""
    from lodestar.native.training import compile_cutting

    compiled = compile_cutting(cutting.normalizer, cutting.pre_tokenizer)
    with ThreadPoolExecutor(1) as counter:
        counting = counter.submit(int)
        for batch in batches:
            count = table.count_lines if isinstance(batch.content, bytes) else table.count_texts
            counting.result()
            counting = counter.submit(count, compiled, batch.content, threads)
        counting.result()
    table.settle(compiled, threads)
