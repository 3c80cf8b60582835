"""Word counts: all that BPE, WordPiece and Unigram need to know of a corpus.

A saved file is one line of JSON (the format, its version, how the words were cut and a checksum),
then the table's dump. Equal counts give equal bytes, in whatever order they were added.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

from lodestar._util.files import PathLike, write_atomically
from lodestar._util.versions import Format
from lodestar.corpus.batch import Batch
from lodestar.corpus.cluster import Cluster
from lodestar.formats.tokenizer_json.writer import to_dict
from lodestar.reference import words
from lodestar.spec import Spec, models, pre_tokenizers
from lodestar.spec.common import ByteLevel
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer.engines import uses_kernel
from lodestar.train.word_table import PlainTable, records
from lodestar.unicode.byte_alphabet import from_alphabet, to_alphabet

SUFFIX = ".counts"
_FORMAT = Format("lodestar word counts", 1, "word counts")


class WordCounts:
    """Distinct words and how often each occurs. Counts that were cut alike add with `+` and `+=`.

    `cutting` holds the `normalizer` and `pre_tokenizer`, as in tokenizer.json, and `byte_level`.
    """

    def __init__(self, cutting: dict[str, Any], *, engine: str = "auto") -> None:
        self.cutting = cutting
        self.in_kernel = uses_kernel(engine)
        self.table: Any = PlainTable()
        if self.in_kernel:
            from lodestar.native.training import WordTable

            self.table = WordTable()

    @property
    def byte_level(self) -> bool:
        """Whether words are spelled in bytes rather than characters."""
        return bool(self.cutting["byte_level"])

    @property
    def occurrences(self) -> int:
        """How many words the corpus has; `len` gives how many are distinct."""
        return int(self.table.totals()[0])

    @property
    def memory_bytes(self) -> int:
        """The memory that the counts take, which is the least that training on them needs."""
        return int(self.table.memory_bytes())

    def __len__(self) -> int:
        return len(self.table)

    def items(self) -> Iterator[tuple[str, int]]:
        """Each word as a model sees it, with its count, in the order of their bytes."""
        spell = to_alphabet if self.byte_level else bytes.decode
        return ((spell(word), count) for word, count in records(self.table.dump()))

    def at_least(self, floor: int, /) -> Self:
        """New counts of the words that occur at least `floor` times."""
        kept = type(self)(self.cutting, engine="kernel" if self.in_kernel else "reference")
        kept.table.add_table(self.table, floor)
        return kept

    def __iadd__(self, other: "WordCounts") -> Self:
        if other.cutting != self.cutting:
            raise ValueError(
                f"these words were cut by {json.dumps(other.cutting)}, not by "
                f"{json.dumps(self.cutting)}. Count and train with the same options"
            )
        if other.in_kernel == self.in_kernel and other is not self:
            self.table.add_table(other.table, 0)
        else:
            self.table.add_dump(other.table.dump())
        return self

    def __add__(self, other: "WordCounts") -> Self:
        total = self.at_least(0)
        total += other
        return total

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WordCounts) and self.to_bytes() == other.to_bytes()

    def __repr__(self) -> str:
        return f"<WordCounts: {len(self):,} distinct words>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        """The content of a saved file."""
        dump: bytes = self.table.dump()
        header = _FORMAT.stamp | {"cutting": self.cutting, "crc32": zlib.crc32(dump)}
        return json.dumps(header).encode() + b"\n" + dump

    def save(self, path: PathLike, /, *, overwrite: bool = False) -> None:
        """Write the counts, whole or not at all. Trainers know the file by its `.counts` ending."""
        write_atomically(path, self.to_bytes(), overwrite=overwrite)

    @classmethod
    def from_bytes(cls, data: bytes, /, *, engine: str = "auto") -> Self:
        """The counts that `to_bytes` wrote."""
        line, _, dump = data.partition(b"\n")
        header = _FORMAT.parse(line, "the file")
        if not isinstance(header.get("cutting"), dict) or "byte_level" not in header["cutting"]:
            raise ValueError("the word counts do not say how their words were cut")
        if header.get("crc32") != zlib.crc32(dump):
            raise ValueError("the word counts are damaged or cut short. Count the corpus again")
        counts = cls(header["cutting"], engine=engine)
        counts.table.add_dump(dump)
        return counts

    @classmethod
    def load(cls, path: PathLike, /, *, engine: str = "auto") -> Self:
        """The counts that `save` wrote."""
        try:
            return cls.from_bytes(Path(path).expanduser().read_bytes(), engine=engine)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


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
