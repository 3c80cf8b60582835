"""Reading documents from records: JSON, CSV, Arrow's tables, and Python's own objects."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, filterfalse, islice
from typing import IO, Any, NamedTuple

from lodestar.corpus.batch import BadRecord, Batch
from lodestar.corpus.text import Block, blocks, not_utf8
from lodestar.errors import import_extra

DEFAULT_FIELD = "text"
# A batch, or the work of parsing one, which a resumed run leaves undone.
Parsed = Batch | Callable[[], Batch]

_ARROW_ROWS = 1024
_DELIMITERS = ",;\t|"
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?\n')
_TITLE_ROWS = 10
_SPACE = re.compile(r"[ \t\r\n]*")
# A JSON value that is cut short fails to parse within this many characters of the end.
_LONGEST_ATOM = 16


class Header(NamedTuple):
    """How a table is written, and where in it the text is. `rows` ends with the header's own."""

    dialect: dict[str, Any]
    rows: int
    width: int
    column: int


def json_record(line: bytes) -> dict[str, Any]:
    """The object on one line of JSONL; ValueError, with the cause, if it holds none."""
    try:
        record = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not one JSON object ({error.msg}: column {error.colno})") from None
    except RecursionError:
        raise ValueError("not one JSON object (it is nested too deeply)") from None
    if not isinstance(record, dict):
        raise ValueError("the line is not a JSON object")
    return record


def value_at(record: object, field: str) -> object:
    """A record's field. Dots lead into objects and, with a number, into lists."""
    fields: Mapping[Any, object] = {}
    if isinstance(record, Mapping):
        fields = record
    elif isinstance(record, list):
        fields = {str(at): item for at, item in enumerate(record)}
    if field in fields:
        return fields[field]
    outer, _, inner = field.partition(".")
    if inner and outer in fields:
        return None if fields[outer] is None else value_at(fields[outer], inner)
    raise ValueError(_no_field(field, fields))


def _no_field(field: str, found: Iterable[object]) -> str:
    names = [str(name)[:40] for name in islice(found, 20)]
    return f"there is no field {field!r} among {names}. Name the text's field with --field (field=)"


@dataclass(frozen=True, slots=True)
class RecordReader:
    """The batches of one source. There is a method for each format."""

    name: str
    given_field: str | None
    size: int

    @property
    def field(self) -> str:
        return self.given_field or DEFAULT_FIELD

    def jsonl(self, stream: IO[bytes]) -> Iterator[Parsed]:
        held: list[bytes] = []
        for block in blocks(stream, self.size):
            held.append(block.data)
            if block.line_ends or block.is_last:
                yield partial(self._json_lines, block._replace(data=b"".join(held)))
                held = []

    def json(self, stream: IO[bytes]) -> Iterator[Parsed]:
        """An array of objects or strings, or objects one after another."""
        with io.TextIOWrapper(stream, "utf-8-sig") as text:
            yield from self.items(_JsonValues(text, self.size))

    def csv(self, stream: IO[bytes], delimiter: str = ",") -> Iterator[Parsed]:
        with io.TextIOWrapper(stream, "utf-8-sig") as text:
            start = text.read(1 << 16) + text.readline()
            if start.strip():
                header = find_header(start, self.field, delimiter)
                rows = self._rows(chain(io.StringIO(start), text), header)
                yield from self._gathered(rows, partial(self._cell, header), "line")

    def tsv(self, stream: IO[bytes]) -> Iterator[Parsed]:
        return self.csv(stream, "\t")

    def parquet(self, stream: IO[bytes]) -> Iterator[Parsed]:
        file = import_extra("pyarrow.parquet", "parquet").ParquetFile(stream)
        columns = self._columns(file.schema_arrow.names)
        groups = range(file.num_row_groups)
        return self.tables(
            part for group in groups for part in file.iter_batches(_ARROW_ROWS, [group], columns)
        )

    def arrow(self, stream: IO[bytes]) -> Iterator[Parsed]:
        """Either of Arrow's layouts: a file, or a stream such as `datasets` saves."""
        ipc = import_extra("pyarrow.ipc", "parquet")
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        if not is_file:
            return self.tables(ipc.open_stream(stream))
        file = ipc.open_file(stream)
        return self.tables(map(file.get_batch, range(file.num_record_batches)))

    def tables(self, tables: Iterable[Any]) -> Iterator[Parsed]:
        """pyarrow's tables or record batches. Only the text's column becomes Python objects."""
        held: list[Any] = []
        first, size = 1, 0
        for table in tables:
            column = table.select(self._columns(table.schema.names))
            for row in range(0, column.num_rows, _ARROW_ROWS):
                held.append(column.slice(row, _ARROW_ROWS))
                if (size := size + held[-1].nbytes) >= self.size:
                    yield partial(self._table_rows, held, first)
                    first, held, size = first + sum(map(len, held)), [], 0
        if held:
            yield partial(self._table_rows, held, first)

    def frame(self, frame: Any) -> Iterator[Parsed]:
        """A pandas DataFrame, which needs no pyarrow."""
        name = self._column(list(frame.columns))
        return self._gathered(enumerate(frame[name], 1), partial(self._in_column, name), "row")

    def items(self, items: Iterable[object]) -> Iterator[Parsed]:
        """Strings, or mappings that hold them."""
        return self._gathered(enumerate(items, 1), self._item_text, "item")

    def _json_lines(self, block: Block) -> Batch:
        try:
            texts = self._flawless_texts(block.data)
        except (ValueError, LookupError, TypeError, RecursionError):
            lines = enumerate(io.BytesIO(block.data), block.line)
            return self._batch(lines, self._line_text, "line")
        count = block.line_ends + (not block.data.endswith(b"\n"))
        place = f"{self.name}, one of lines {block.line} to {block.line + count - 1}"
        return Batch(list(filter(None, texts)), records=count, place=place)

    def _flawless_texts(self, data: bytes) -> list[str]:
        """The texts of lines with no flaw and no space around a record; else any error.

        On short lines, the calls and checks around the parser cost more than the parser does.
        """
        parse, field, texts = json.JSONDecoder().raw_decode, self.field, []
        for line in map(bytes.decode, filterfalse(bytes.isspace, io.BytesIO(data))):
            record, end = parse(line)
            if line[end:] not in ("\n", ""):
                raise ValueError("something follows the record")
            texts.append(record[field])
        for text in filterfalse(str.isascii, texts):  # TypeError for what is no string
            text.encode()
        return texts

    def _line_text(self, line: bytes) -> object:
        return "" if line.isspace() else value_at(json_record(line), self.field)

    def _item_text(self, item: object) -> object:
        if isinstance(item, Mapping):
            return value_at(item, self.field)
        if isinstance(item, str) and self.given_field is None:
            return item
        lacks = "is not text" if self.given_field is None else f"has no field {self.field!r}"
        raise ValueError(f"{type(item).__name__} {lacks}")

    def _rows(self, lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
        """Each row after the header, with the line that it starts on."""
        rows, line = _csv_rows(lines, header.dialect), 1
        try:
            for number, row in enumerate(rows):
                if number >= header.rows:
                    yield line, row
                line = rows.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"the row at line {line} has a quote that is stray or never closed ({error})"
            ) from None

    def _cell(self, header: Header, row: list[str]) -> str:
        if not any(map(str.strip, row)):
            return ""
        if len(row) <= header.column or any(row[header.width :]):
            raise ValueError(
                f"the row has {len(row)} cells, and the header {header.width}. Put quotes around "
                f"text that holds {header.dialect['delimiter']!r} or a line end"
            )
        return row[header.column]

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
        raise ValueError(_no_field(self.field, names))

    def _table_rows(self, tables: list[Any], first: int) -> Batch:
        values = chain.from_iterable(table.column(0).to_pylist() for table in tables)
        take = partial(self._in_column, tables[0].schema.names[0])
        return self._batch(enumerate(values, first), take, "row")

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
        place = f"{self.name}, one of {unit}s {first} to {number}"
        content = list(filter(None, texts))
        return Batch(content, records=len(texts), faults=tuple(faults), place=place)

    def _checked(self, text: object) -> str:
        if not isinstance(text, str):
            kind = "null" if text is None else type(text).__name__
            inner = f". Name the text in it, as {self.field}.NAME or {self.field}.0"
            hint = inner if isinstance(text, Mapping | list) else ""
            raise ValueError(f"{self.field!r} holds {kind}, not text{hint}")
        try:
            text.isascii() or text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"character {error.start + 1} is an unpaired surrogate") from None
        return text


def _csv_rows(lines: Iterable[str], dialect: dict[str, Any]) -> Any:
    # The limit is the whole process's, and its default is shorter than many documents.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    return csv.reader(lines, **dialect)


def find_header(start: str, field: str, delimiter: str) -> Header:
    """The header among a table's first rows. The delimiter is the one that shows the field."""
    stated = _STATED_DELIMITER.match(start)
    found, names = list[Header](), list[str]()
    for candidate in stated[1] if stated else delimiter + _DELIMITERS:
        rows = _csv_rows(io.StringIO(start), {"delimiter": candidate})
        has_title = False
        for number, row in enumerate(islice(rows, _TITLE_ROWS), 1):
            cells = [] if stated and number == 1 else [cell.strip(' \t"\xa0') for cell in row]
            filled = sum(map(bool, cells))
            if (column := _column_of(field, cells)) is not None and filled > has_title:
                is_spaced = len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])
                dialect = {"delimiter": candidate, "skipinitialspace": is_spaced}
                found.append(Header(dialect, number, len(cells), column))
            if column is not None or filled > 1:
                names = max(names, cells, key=len)
                break
            has_title = has_title or filled > 0
            names = names or cells
    if not found:
        raise ValueError(_no_field(field, names))
    header = max(found, key=lambda header: header.width)
    dialect = header.dialect | {"strict": True}
    if dialect["delimiter"] == "\t" and not _is_quoted(start, dialect):
        dialect["quoting"] = csv.QUOTE_NONE
    if header.width == 1:  # A spreadsheet that writes semicolons leaves commas unquoted.
        dialect["delimiter"] = "\x1f"
    return header._replace(dialect=dialect)


def _column_of(field: str, cells: list[str]) -> int | None:
    exact = [at for at, cell in enumerate(cells) if cell == field]
    found = exact or [at for at, cell in enumerate(cells) if cell.lower() == field.lower()]
    if len(found) > 1:
        raise ValueError(f"{len(found)} columns are named {field!r}")
    return found[0] if found else None


def _is_quoted(start: str, dialect: dict[str, Any]) -> bool:
    """Whether quotes enclose cells, as in a spreadsheet's TSV. In other TSV they are text."""
    try:
        list(_csv_rows(io.StringIO(start), dialect))
    except csv.Error as error:
        return "end of data" in str(error)
    return True


class _JsonValues:
    """The items of a file's arrays, and its other values, parsed one at a time."""

    def __init__(self, text: IO[str], size: int) -> None:
        self._file = text
        self._size = size
        self._text = ""
        self._at = 0
        self._line = 1

    def __iter__(self) -> Iterator[object]:
        while self._peek():
            if not self._take("["):
                yield self._value()
            elif not self._take("]"):
                yield self._value()
                while self._take(","):
                    yield self._value()
                if not self._take("]"):
                    raise self._fault("Expecting ',' or ']'", self._at)

    def _peek(self) -> str:
        """The next character that is no space; "" at the end."""
        while True:
            spaces = _SPACE.match(self._text, self._at)
            self._at = spaces.end() if spaces else self._at
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def _take(self, char: str) -> bool:
        found = self._peek() == char
        self._at += found
        return found

    def _value(self) -> object:
        self._peek()
        while True:
            try:
                value, self._at = json.JSONDecoder().raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos >= len(self._text) - _LONGEST_ATOM or "Unterminated" in error.msg
                if not (is_cut and self._read_on()):
                    raise self._fault(error.msg, error.pos) from None
            else:
                return value

    def _read_on(self) -> bool:
        if more := self._file.read(max(self._size, len(self._text) - self._at)):
            self._line += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _fault(self, message: str, at: int) -> ValueError:
        line = self._line + self._text.count("\n", 0, at)
        return ValueError(f"{message} (line {line})")
