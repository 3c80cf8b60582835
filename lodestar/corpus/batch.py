"""What reading a corpus yields: batches of documents, places to resume at, and bad records."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from lodestar.tokenizer import Tokenizer


class Position(NamedTuple):
    """A place between two records: the file's index, and how much of that file lies before it.

    `record` counts lines or Parquet rows; `offset` counts bytes after decompression.
    """

    file: int = 0
    record: int = 0
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive documents of one file, and the position just after them.

    `content` is the documents, or for a text file the valid UTF-8 of its lines, which the kernel
    cuts without a string being made for each.
    """

    content: bytes | list[str]
    end: Position
    continues: bool = False
    unfinished: bool = False

    def ids(self, tokenizer: "Tokenizer", *, special_as_text: bool = False) -> "NDArray[Any]":
        """The ids of `documents(keep_ends=False)`, end to end, without the template's."""
        texts = self.documents(keep_ends=False)
        return tokenizer.encode_flat(
            texts, add_special_tokens=False, special_as_text=special_as_text
        )[0]

    def documents(self, *, keep_ends: bool = True) -> list[str]:
        """The documents. Without `keep_ends`, a text file's lines lose their "\\n"."""
        if isinstance(self.content, list):
            return self.content
        if keep_ends:
            return [line.decode() for line in io.BytesIO(self.content) if line != b"\n"]
        return [line.decode() for line in self.content.split(b"\n") if line]

    def training_texts(self) -> list[str]:
        """What a trainer cuts: empty lines too, which the oracle's trainers count."""
        if isinstance(self.content, list):
            return self.content
        return [line.decode() for line in io.BytesIO(self.content)]


class BadRecord(ValueError):
    """A line or row that holds no document. `line` counts from 1."""

    def __init__(self, source: str, line: int, reason: str) -> None:
        super().__init__(source, line, reason)
        self.source = source
        self.line = line
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.reason}"


OnBad = Callable[[BadRecord], object]


def stop(record: BadRecord) -> None:
    """The default answer to a bad record."""
    raise record from None
