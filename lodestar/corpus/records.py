"""Reading documents from records: JSON, CSV, Arrow's tables, and Python's own objects."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO, Any

from lodestar import native
from lodestar._util.joined import JoinedTexts
from lodestar.corpus.batch import BadRecord, Batch
from lodestar.corpus.columns import column_texts, value_of
from lodestar.corpus.delimited import find_header
from lodestar.corpus.json_values import JsonValues, json_record, no_field, value_at
from lodestar.corpus.text import Block, Lines, blocks
from lodestar.errors import import_extra

DEFAULT_FIELD = "text"
# A batch, or the work of parsing one, which a resumed run leaves undone.
Parsed = Batch | Callable[[], Batch]

_FIRST_ROWS, _MOST_ROWS = 16, 4096
_PARQUET_BUFFER = 1 << 20
_FOR_LISTS = "Name the text's place in it, as --field 0 (field='0'), or flatten batches of texts"


@dataclass(frozen=True, slots=True)
class RecordReader:
    """The batches of one source. There is a method for each format."""

    name: str
    given_field: str | None
    size: int

    @property
    def field(self) -> str:
        return self.given_field or DEFAULT_FIELD

    def jsonl(self, stream: IO[bytes], lines: Lines | None = None) -> Iterator[Parsed]:
        held: list[bytes] = []
        for block in blocks(stream, self.size, lines):
            held.append(block.data)
            if block.line_ends or block.is_last:
                yield partial(self._json_lines, block._replace(data=b"".join(held)))
                held = []

    def json(self, stream: IO[bytes]) -> Iterator[Parsed]:
        """An array of objects or strings, or such values one after another."""
        with io.TextIOWrapper(stream, "utf-8-sig") as text:
            yield from self.items(JsonValues(text, self.size))

    def csv(self, stream: IO[bytes], delimiter: str = ",") -> Iterator[Parsed]:
        with io.TextIOWrapper(stream, "utf-8-sig") as text:
            start = text.read(1 << 16) + text.readline()
            if start.strip():
                header = find_header(start, self.field, delimiter)
                rows = header.numbered_rows(chain(io.StringIO(start), text))
                yield from self._gathered(rows, header.cell, "line")

    def tsv(self, stream: IO[bytes]) -> Iterator[Parsed]:
        return self.csv(stream, "\t")

    def parquet(self, stream: IO[bytes], groups: range | None = None) -> Iterator[Parsed]:
        """Page by page, so that memory does not follow a row group. Threads only cost time."""
        parquet = import_extra("pyarrow.parquet", "parquet")
        file = parquet.ParquetFile(
            stream, buffer_size=_PARQUET_BUFFER, pre_buffer=False, page_checksum_verification=True
        )
        groups = groups or range(file.num_row_groups)
        before = sum(file.metadata.row_group(group).num_rows for group in range(groups.start))
        columns = self._columns(file.schema_arrow.names)
        return self.tables(self._row_groups(file, groups, columns), before + 1)

    def _row_groups(self, file: Any, groups: range, columns: list[str]) -> Iterator[Any]:
        """Each table tells how many rows to read next. In the footer, a dictionary hides size."""
        rows = _FIRST_ROWS
        for group in groups:
            for table in file.iter_batches(rows, [group], columns, use_threads=False):
                yield table
                rows = min(_rows_within(self.size // 4, table), _FIRST_ROWS * rows)
                file.reader.set_batch_size(rows)

    def arrow(self, stream: IO[bytes]) -> Iterator[Parsed]:
        """Either of Arrow's layouts: a file, or a stream such as `datasets` saves."""
        ipc = import_extra("pyarrow.ipc", "parquet")
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        if not is_file:
            return self.tables(ipc.open_stream(stream))
        file = ipc.open_file(stream)
        return self.tables(map(file.get_batch, range(file.num_record_batches)))

    def tables(self, tables: Iterable[Any], first: int = 1) -> Iterator[Parsed]:
        """pyarrow's tables or record batches. Only the text's column is read."""
        held: list[Any] = []
        size = 0
        for table in tables:
            column = table.select(self._columns(table.schema.names))
            step = _rows_within(self.size // 2, column)
            for row in range(0, column.num_rows, step):
                held.append(column.slice(row, step))
                if (size := size + _bytes_in(held[-1])) >= self.size:
                    yield partial(self._table_rows, held, first)
                    first, held, size = first + sum(map(len, held)), [], 0
        if held:
            yield partial(self._table_rows, held, first)

    def frame(self, frame: Any) -> Iterator[Parsed]:
        """A pandas DataFrame, which needs no pyarrow."""
        name = self._column(list(frame.columns))
        return self._gathered(enumerate(frame[name], 1), partial(self._in_column, name), "row")

    def frames(self, frames: Iterable[Any]) -> Iterator[Parsed]:
        return chain.from_iterable(map(self.frame, frames))

    def items(self, items: Iterable[object]) -> Iterator[Parsed]:
        """Strings, or mappings that hold them."""
        return self._gathered(enumerate(items, 1), self._item_text, "item")

    def _json_lines(self, block: Block) -> Batch:
        """The kernel reads the lines that are plain. Any other is read here, as all can be."""
        if not native.available:
            lines = enumerate(io.BytesIO(block.data), block.line)
            return self._batch(lines, self._line_text, "line")
        texts, others = native.record_texts(block.data, self.field)
        found, faults = [], []
        for number, line, before in others:
            try:
                if text := self._checked(self._line_text(line)):
                    found.append((before, text))
            except ValueError as error:
                faults.append(BadRecord(self.name, block.line + number, str(error)))
        count = block.line_ends + (not block.data.endswith(b"\n") and bool(block.data))
        content = texts.with_inserted(found) if found else texts
        return self._joined(content, range(block.line, block.line + count), "line", tuple(faults))

    def _joined(
        self, texts: JoinedTexts, numbers: range, unit: str, faults: tuple[BadRecord, ...]
    ) -> Batch:
        place = self._place(unit, numbers.start, numbers.stop - 1)
        return Batch(texts, records=len(numbers) - len(faults), faults=faults, place=place)

    def _place(self, unit: str, first: int, last: int) -> str:
        return f"{self.name}, one of {unit}s {first} to {last}"

    def _line_text(self, line: bytes) -> object:
        return "" if line.isspace() else value_at(json_record(line), self.field)

    def _item_text(self, item: object) -> object:
        if isinstance(item, Mapping) or (isinstance(item, list) and self.given_field):
            return value_at(item, self.field)
        if self.given_field:
            raise ValueError(f"{type(item).__name__} has no field {self.field!r}")
        if isinstance(item, list):
            raise ValueError(f"list is not text. {_FOR_LISTS}")
        if not isinstance(item, str):
            raise ValueError(f"{_kind(item)} is not text")
        return item

    def _columns(self, names: list[str]) -> list[str]:
        """The columns to read."""
        return [self._column(names)]

    def _column(self, names: list[str]) -> str:
        """The column that is the field, or that holds it."""
        for name in self.field, self.field.partition(".")[0]:
            if names.count(name) > 1:
                raise ValueError(f"{names.count(name)} columns are named {name!r}")
            if name in names:
                return name
        raise ValueError(no_field(self.field, names))

    def _table_rows(self, tables: list[Any], first: int) -> Batch:
        if found := column_texts(tables, self.field):
            texts, nulls = found
            faults = self._batch(
                ((first + row, None) for row in nulls), lambda _: None, "row"
            ).faults
            return self._joined(texts, range(first, first + sum(map(len, tables))), "row", faults)
        cells = chain.from_iterable(table.column(0) for table in tables)
        take = partial(self._in_column, tables[0].schema.names[0])
        return self._batch(enumerate(cells, first), lambda cell: take(value_of(cell)), "row")

    def _in_column(self, name: str, value: object) -> object:
        return value if name == self.field else value_at({name: value}, self.field)

    def _gathered(
        self, records: Iterator[tuple[int, Any]], take: Callable[[Any], object], unit: str
    ) -> Iterator[Batch]:
        while (batch := self._batch(records, take, unit, self.size)).records or batch.faults:
            yield batch

    def _batch(
        self,
        records: Iterator[tuple[int, Any]],
        take: Callable[[Any], object],
        unit: str,
        room: float = float("inf"),
    ) -> Batch:
        """The next numbered records, until their texts fill the room."""
        texts, faults, first, number = [], [], 0, 0
        for number, record in records:
            first = first or number
            try:
                texts.append(self._checked(take(record)))
                room -= len(texts[-1]) + 1
            except ValueError as error:
                faults.append(BadRecord(self.name, number, str(error), unit))
                room -= self.size / 1000
            if room <= 0:
                break
        place = self._place(unit, first, number)
        content = list(filter(None, texts))
        return Batch(content, records=len(texts), faults=tuple(faults), place=place)

    def _checked(self, text: object) -> str:
        if not isinstance(text, str):
            inner = (
                f". Name the text in it, as {self.field}.NAME or {self.field}.0; if it is a whole "
                "column, give a record for each row (in pandas, orient='records')"
            )
            hint = inner if isinstance(text, Mapping | list) else ""
            raise ValueError(f"{self.field!r} holds {_kind(text)}, not text{hint}")
        try:
            text.isascii() or text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"character {error.start + 1} is an unpaired surrogate") from None
        return text


def _bytes_in(table: Any) -> int:
    try:
        return int(table.nbytes)
    except TypeError:  # Before 24, pyarrow cannot tell a string view's own share of its buffers.
        return int(table.get_total_buffer_size())


def _rows_within(room: int, table: Any) -> int:
    """How many rows like a table's fill so many bytes."""
    return max(1, min(int(table.num_rows * room // (_bytes_in(table) + 1)), _MOST_ROWS))


def _kind(value: object) -> str:
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "null" if is_missing else type(value).__name__
