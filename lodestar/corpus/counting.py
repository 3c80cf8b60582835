"""Counting a corpus's words, cut by the same normalizer and pre-tokenizer that encode."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from lodestar.corpus.batch import Batch
from lodestar.corpus.cluster import Cluster
from lodestar.corpus.counts import WordCounts
from lodestar.formats.tokenizer_json.writer import to_dict
from lodestar.reference import words
from lodestar.spec import Spec, models, pre_tokenizers
from lodestar.spec.common import ByteLevel
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import from_alphabet

# Most words of one batch recur in the next, so a task of several sends back far fewer.
_BATCHES_PER_TASK = 4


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


def count_on(
    cluster: Cluster, batches: Iterable[Batch], cutting: Cutting, *, engine: str = "auto"
) -> WordCounts:
    """`count_batches`, by a cluster's workers."""
    counts = WordCounts(cutting.stated(), engine=engine)
    for dump in cluster.map(partial(_counted_dump, cutting, engine), _tasks(iter(batches))):
        counts.table.add_dump(dump)
    return counts


def _tasks(batches: Iterator[Batch]) -> Iterator[list[Batch]]:
    while task := list(islice(batches, _BATCHES_PER_TASK)):
        yield task


def _counted_dump(cutting: Cutting, engine: str, batches: list[Batch]) -> bytes:
    return bytes(count_batches(batches, cutting, threads=1, engine=engine).table.dump())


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
