"""Word counts: all that BPE, WordPiece and Unigram need to know of a corpus.

A saved file is one line of JSON (the format, its version, how the words were cut and a checksum),
then the table's dump. Equal counts give equal bytes, in whatever order they were added.
"""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from lodestar._util.files import PathLike, write_atomically
from lodestar._util.versions import Format
from lodestar.corpus.table import PlainTable, records
from lodestar.tokenizer.engines import uses_kernel
from lodestar.unicode.byte_alphabet import to_alphabet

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
