"""One reader per corpus format. Each yields the batches of one open file."""

import codecs
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse
from typing import IO

from lodestar.corpus.batch import BadRecord, Batch, OnBad, Position
from lodestar.errors import import_extra

_PARQUET_ROWS = 1024
_SLICE = 1 << 14


@dataclass(frozen=True, slots=True)
class Reader:
    """How to read one file, and from where."""

    name: str
    field: str
    on_bad: OnBad
    batch_bytes: int
    start: Position

    def text(self, stream: IO[bytes]) -> Iterator[Batch]:
        for block, first_line, end in self._blocks(stream):
            lines = block.replace(b"\r\n", b"\n") if b"\r" in block else block
            if not _is_utf8(lines):
                lines = b"".join(self._sound_lines(lines, first_line))
            yield Batch(lines, end)

    def jsonl(self, stream: IO[bytes]) -> Iterator[Batch]:
        for block, first_line, end in self._blocks(stream):
            try:
                texts = _plain_texts(block, self.field)
            except (ValueError, LookupError, TypeError, RecursionError):
                texts = list(self._sound_texts(block, first_line))
            yield Batch(list(filter(None, texts)), end)

    def parquet(self, stream: IO[bytes]) -> Iterator[Batch]:
        texts: list[str] = []
        size = 0
        row = reported = self.start.record
        for row, value in self._rows(stream):
            if not isinstance(value, str):
                self.on_bad(BadRecord(self.name, row, _not_text(self.field, value)))
            elif value:
                texts.append(value)
                size += len(value)
            if size >= self.batch_bytes:
                yield Batch(texts, Position(self.start.file, row))
                texts, size, reported = [], 0, row
        if row > reported:
            yield Batch(texts, Position(self.start.file, row))

    def _rows(self, stream: IO[bytes]) -> Iterator[tuple[int, object]]:
        """The field's values after the start, with their row numbers."""
        parquet = import_extra("pyarrow.parquet", "parquet")
        file = parquet.ParquetFile(stream if stream.seekable() else io.BytesIO(stream.read()))
        if self.field not in file.schema_arrow.names:
            raise ValueError(_no_field(self.field, file.schema_arrow.names))
        row = 0
        for group in range(file.num_row_groups):
            if row + (rows := file.metadata.row_group(group).num_rows) <= self.start.record:
                row += rows
                continue
            for part in file.iter_batches(_PARQUET_ROWS, [group], [self.field]):
                skip = max(0, self.start.record - row)
                yield from enumerate(part.column(0).to_pylist()[skip:], row + skip + 1)
                row += part.num_rows

    def _blocks(self, stream: IO[bytes]) -> Iterator[tuple[bytes, int, Position]]:
        """Whole lines, the number of the first of them, and the position after the last."""
        at = self.start
        if at.offset:
            stream.seek(at.offset)
        while block := stream.read(self.batch_bytes):
            if not block.endswith(b"\n"):
                block += stream.readline()
            lines = block.count(b"\n") + (not block.endswith(b"\n"))
            end = Position(at.file, at.record + lines, at.offset + len(block))
            yield block if at.offset else block.removeprefix(codecs.BOM_UTF8), at.record + 1, end
            at = end

    def _sound_lines(self, block: bytes, first_line: int) -> Iterator[bytes]:
        for number, line in enumerate(io.BytesIO(block), first_line):
            if fault := _fault(line):
                self.on_bad(BadRecord(self.name, number, fault))
            else:
                yield line

    def _sound_texts(self, block: bytes, first_line: int) -> Iterator[str]:
        for number, line in enumerate(io.BytesIO(block), first_line):
            try:
                yield "" if line.isspace() else _json_text(line, self.field)
            except (ValueError, RecursionError) as error:
                self.on_bad(BadRecord(self.name, number, _reason(error)))


def _is_utf8(data: bytes) -> bool:
    """Decoded a slice at a time, so that no large string is made."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for at in range(0, len(data), _SLICE):
            decoder.decode(data[at : at + _SLICE], final=at + _SLICE >= len(data))
    except UnicodeDecodeError:
        return False
    return True


def _fault(data: bytes) -> str | None:
    """Why this is not UTF-8, if it is not."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return _reason(error)
    return None


def _plain_texts(block: bytes, field: str) -> list[str]:
    """The texts of a block with no flaw and no space around a record; else any error.

    On short lines, the calls and checks around the parser cost more than the parser does.
    """
    parse, texts = json.JSONDecoder().raw_decode, []
    for line in map(bytes.decode, filterfalse(bytes.isspace, io.BytesIO(block))):
        record, end = parse(line)
        if line[end:] not in ("\n", "\r\n", ""):
            raise ValueError("something follows the record")
        texts.append(record[field])
    for text in filterfalse(str.isascii, texts):  # TypeError for what is no string
        text.encode()
    return texts


def _json_text(line: bytes, field: str) -> str:
    record = json.loads(line.decode())
    if not isinstance(record, dict):
        raise ValueError("the line is not a JSON object")
    if field not in record:
        raise ValueError(_no_field(field, list(record)))
    text = record[field]
    if not isinstance(text, str):
        raise ValueError(_not_text(field, text))
    if not text.isascii():
        text.encode()
    return text


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        byte = error.object[error.start]
        return f"byte {error.start + 1} (0x{byte:02X}) is not UTF-8. Save the file as UTF-8"
    if isinstance(error, UnicodeEncodeError):
        return f"character {error.start + 1} of the text is an unpaired surrogate"
    if isinstance(error, json.JSONDecodeError):
        return f"not one JSON object per line ({error.msg}: column {error.colno})"
    return str(error)


def _no_field(field: str, found: list[str]) -> str:
    return f"there is no field {field!r} among {found[:20]}. Name the text's field with --field"


def _not_text(field: str, value: object) -> str:
    return f"{field!r} holds {'null' if value is None else type(value).__name__}, not text"
