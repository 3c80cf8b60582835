"""Word counts: all that BPE, WordPiece and Unigram need to know of a corpus.

A saved file is one line of JSON (the format, its version, how the words were cut and a checksum),
then the table's dump. Equal counts give equal bytes, in whatever order they were added.

A word is bytes. Its units are its bytes if it is `raw`, else its code points. A form is a unit in
its place: `unit << 2`, plus CONTINUES unless it is first, plus ENDS if it is last.
"""

import json
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, Self

from lodestar._util.files import PathLike, write_atomically
from lodestar._util.joined import JoinedTexts
from lodestar._util.versions import Format
from lodestar.corpus.batch import Batch
from lodestar.corpus.cluster import Cluster
from lodestar.corpus.storage import name_of, read_bytes
from lodestar.reference import words
from lodestar.tokenizer.engines import uses_kernel
from lodestar.train.cutting import SLOTS, Cutting, component
from lodestar.unicode.byte_alphabet import from_alphabet, to_alphabet

SUFFIX = ".counts"
_FORMAT = Format("lodestar word counts", 1, "word counts")
CONTINUES, ENDS = 1, 2
_RECORD = struct.Struct("<QI")  # the count and the length, which the word follows
# Most words of one batch recur in the next, so a task of several sends back far fewer.
_BATCHES_PER_TASK = 4


class WordCounts:
    """Distinct words and how often each occurs. Counts cut alike add with `+` and `+=`."""

    def __init__(self, cutting: Cutting, *, engine: str = "auto") -> None:
        self.cutting = cutting
        self.in_kernel = uses_kernel(engine)
        self.sources: list[dict[str, Any]] = []
        """Each source's share, if `count_words` made these under weights. It is not saved."""
        self.table: Any = PlainTable()
        if self.in_kernel:
            from lodestar.native.training import WordTable

            self.table = WordTable()

    @property
    def byte_level(self) -> bool:
        """Whether words are spelled in bytes rather than characters."""
        return self.cutting.byte_level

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

    def count(self, batches: Iterable[Batch], threads: int) -> None:
        """Add the words of these batches. Memory follows the distinct words, not the corpus."""
        cutting = self.cutting
        if self.in_kernel:
            _count_in_kernel(self.table, batches, cutting, threads)
            return
        encode = from_alphabet if cutting.byte_level else str.encode
        for batch in batches:
            for text in batch.training_texts():
                found = words(cutting.normalizer, cutting.pre_tokenizer, text)
                self.table.words.update(map(encode, filter(None, found)))

    def count_on(self, cluster: Cluster, batches: Iterable[Batch]) -> None:
        """`count`, by a cluster's workers."""
        job = partial(_counted_dump, self.cutting, "auto" if self.in_kernel else "reference")
        for dump in cluster.map(job, _tasks(iter(batches))):
            self.table.add_dump(dump)

    def check_cut_like(self, cutting: Cutting) -> None:
        """Refuse to mix these words with ones that were cut otherwise."""
        if not self.cutting.cuts_like(cutting):
            ours, theirs = (json.dumps(each.stated()) for each in (self.cutting, cutting))
            raise ValueError(
                "saved word counts bring their own cutting, so count and train with the same "
                f"options, or leave them out. These words were cut by {ours}, not by {theirs}"
            )

    def __iadd__(self, other: "WordCounts") -> Self:
        other.check_cut_like(self.cutting)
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
        header = _FORMAT.stamp | {"cutting": self.cutting.stated(), "crc32": zlib.crc32(dump)}
        return json.dumps(header).encode() + b"\n" + dump

    def save(self, path: PathLike, /, *, overwrite: bool = False) -> None:
        """Write the counts, whole or not at all. Trainers know the file by its `.counts` ending."""
        write_atomically(path, self.to_bytes(), overwrite=overwrite)

    @classmethod
    def from_bytes(cls, data: bytes, /, *, engine: str = "auto") -> Self:
        """The counts that `to_bytes` wrote."""
        line, _, dump = data.partition(b"\n")
        header = _FORMAT.parse(line, "the file")
        stated = header.get("cutting")
        if not isinstance(stated, dict) or not stated.keys() >= set(SLOTS):
            raise ValueError("the word counts do not say how their words were cut")
        if header.get("crc32") != zlib.crc32(dump):
            raise ValueError("the word counts are damaged or cut short. Count the corpus again")
        counts = cls(Cutting(*(component(slot, stated[slot]) for slot in SLOTS)), engine=engine)
        counts.table.add_dump(dump)
        return counts

    @classmethod
    def load(cls, path: PathLike, /, *, engine: str = "auto") -> Self:
        """The counts that `save` wrote."""
        try:
            return cls.from_bytes(read_bytes(path), engine=engine)
        except ValueError as error:
            raise ValueError(f"{name_of(path)}: {error}") from None


def _tasks(batches: Iterator[Batch]) -> Iterator[list[Batch]]:
    while task := list(islice(batches, _BATCHES_PER_TASK)):
        yield task


def _counted_dump(cutting: Cutting, engine: str, batches: list[Batch]) -> bytes:
    counts = WordCounts(cutting, engine=engine)
    counts.count(batches, 1)
    return bytes(counts.table.dump())


def _count_in_kernel(table: Any, batches: Iterable[Batch], cutting: Cutting, threads: int) -> None:
    """Count each batch while the next one is read and decompressed."""
    from lodestar.native.training import compile_cutting

    compiled = compile_cutting(cutting.normalizer, cutting.pre_tokenizer)
    with ThreadPoolExecutor(1) as counter:
        counting = counter.submit(lambda: None)
        for batch in batches:
            counting.result()
            counting = counter.submit(_count_batch, table, compiled, batch, threads)
        counting.result()
    table.settle(compiled, threads)


def _count_batch(table: Any, compiled: Any, batch: Batch, threads: int) -> None:
    if isinstance(texts := batch.content, JoinedTexts):
        table.count_joined(compiled, texts.data, texts.bounds, threads)
    elif isinstance(texts, bytes):
        table.count_lines(compiled, texts, threads)
    else:
        table.count_texts(compiled, texts, threads)


class PlainTable:
    """The plain twin of the kernel's word table. Both read and write one dump."""

    def __init__(self) -> None:
        self.words: Counter[bytes] = Counter()

    def __len__(self) -> int:
        return len(self.words)

    def add_table(self, other: "PlainTable", floor: int, /) -> None:
        """Add the other's words that occur at least `floor` times."""
        self.words.update({word: count for word, count in other.words.items() if count >= floor})

    def add_dump(self, dump: bytes, times: float = 1, /) -> None:
        """Add each count `times` over. What rounding leaves of one is carried to the next word."""
        met = added = 0
        for word, count in records(dump):
            met += count
            if (due := met if times == 1 else int(met * times + 0.5)) > added:
                self.words[word] += due - added
                added = due

    def dump(self) -> bytes:
        """A record for each word, in the order of their bytes."""
        ordered = sorted(self.words.items())
        return b"".join(_RECORD.pack(count, len(word)) + word for word, count in ordered)

    def memory_bytes(self) -> int:
        return sys.getsizeof(self.words) + sum(map(sys.getsizeof, self.words))

    def totals(self) -> tuple[int, int]:
        """The occurrences of all words, and their bytes."""
        return self.words.total(), sum(len(word) * count for word, count in self.words.items())

    def form_counts(self, raw: bool, /) -> dict[int, int]:
        counts: Counter[int] = Counter()
        for word, count in self.words.items():
            for form in forms(word, raw):
                counts[form] += count
        return dict(sorted(counts.items()))


def records(dump: bytes) -> Iterator[tuple[bytes, int]]:
    """Each word of a dump, with its count."""
    at = 0
    while at < len(dump):
        start = at + _RECORD.size
        count, size = _RECORD.unpack_from(dump, at) if start <= len(dump) else (0, 0)
        at = start + size
        if not size or at > len(dump):
            raise ValueError("a record of the word counts is cut short")
        yield dump[start:at], count


def units(word: bytes, raw: bool) -> tuple[int, ...]:
    return tuple(word if raw else map(ord, word.decode()))


def forms(word: bytes, raw: bool) -> list[int]:
    spelled = [unit << 2 | CONTINUES for unit in units(word, raw)]
    spelled[0] -= CONTINUES
    spelled[-1] += ENDS
    return spelled
