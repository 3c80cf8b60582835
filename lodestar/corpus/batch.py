"""What reading a corpus yields: batches of documents, and the records that hold none."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from lodestar._util.joined import JoinedTexts, TextBlock, size_of, texts_in

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from lodestar.reference.interface import Flat
    from lodestar.tokenizer import Tokenizer

BATCH_BYTES = 1 << 22


class BadRecord(ValueError):
    """A line or row that holds no document. `line` counts from 1, in `unit`s."""

    def __init__(self, source: str, line: int, reason: str, unit: str = "line") -> None:
        super().__init__(source, line, reason, unit)
        self.source = source
        self.line = line
        self.reason = reason
        self.unit = unit

    def __str__(self) -> str:
        return f"{self.source}, {self.unit} {self.line}: {self.reason}"


OnBad = Callable[[BadRecord], object]


def stop(record: BadRecord) -> None:
    """The default answer to a bad record."""
    raise record from None


class Position(NamedTuple):
    """A place between two batches: a source's index, and how many of its batches lie before."""

    source: int = 0
    batch: int = 0


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive documents of one source.

    `content` is the documents, or the valid UTF-8 of lines that are each one, which the kernel
    cuts without a string being made for each. The first may be the rest of a document that the
    batch before left `unfinished`; `lead` is then that of the `Cut`.
    """

    content: list[str] | TextBlock
    end: Position = Position()  # noqa: RUF009 (a tuple)
    continues: bool = False
    unfinished: bool = False
    lead: str = ""
    records: int = 0
    """How many sound records end here, the empty ones included."""
    faults: tuple[BadRecord, ...] = ()
    place: str = ""
    """What a message calls this stretch of the corpus."""

    def documents(self, *, keep_ends: bool = True) -> list[str]:
        """The documents, or their parts. Without `keep_ends`, lines lose their "\\n"."""
        if isinstance(self.content, list):
            return list(self.content)
        if keep_ends and isinstance(self.content, bytes):
            return [line.decode() for line in io.BytesIO(self.content) if line != b"\n"]
        return texts_in(self.content)

    @property
    def size(self) -> int:
        """About how many bytes the documents have."""
        if isinstance(self.content, list):
            return sum(map(len, self.content))
        return size_of(self.content)

    def checksum(self) -> int:
        """A hash of the documents, by which a later run can tell that they have changed."""
        from xxhash import xxh3_64_intdigest as hashed

        if isinstance(self.content, bytes):
            return hashed(self.content)
        if isinstance(self.content, JoinedTexts):
            return hashed(self.content.bounds.data, hashed(self.content.data.data))
        return hashed(b"\xff".join(map(str.encode, self.content)))

    def training_texts(self) -> list[str]:
        """What a trainer cuts: empty lines too, which the oracle's trainers count."""
        if not isinstance(self.content, bytes):
            return list(self.content)
        return [line.decode() for line in io.BytesIO(self.content)]

    def encoded(self, flat: "Callable[[Sequence[str]], Flat]") -> "Flat":
        """What `flat` gives for `documents(keep_ends=False)`. It must add no token of its own."""
        texts = self.documents(keep_ends=False) if isinstance(self.content, bytes) else self.content
        if not self.lead:
            return flat(texts)
        if not isinstance(texts, JoinedTexts):
            texts = JoinedTexts.of([text.encode() for text in texts])
        ids, bounds = flat(texts.led_by(self.lead))
        dropped = 2 * int(bounds[1])
        return ids[dropped:], (bounds[1:] - dropped).clip(0)

    def ids(self, tokenizer: "Tokenizer", *, special_as_text: bool = False) -> "NDArray[Any]":
        """The ids of the documents, end to end and without the template's tokens."""
        flat = partial(
            tokenizer.encode_flat, add_special_tokens=False, special_as_text=special_as_text
        )
        return self.encoded(flat)[0]
