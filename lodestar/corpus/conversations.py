"""Reading conversations, where `RecordReader` reads documents."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any, cast

from lodestar.chat.records import BESIDE, MESSAGES, arguments_of
from lodestar.corpus.batch import BadRecord, Batch
from lodestar.corpus.columns import value_of
from lodestar.corpus.json_values import json_line
from lodestar.corpus.records import Parsed, RecordReader
from lodestar.corpus.text import Block
from lodestar.errors import import_extra

_MESSAGES_FIRST = re.compile(rb'\s*\[ *\{ *"(?:role|content)"')


@dataclass(frozen=True, slots=True)
class ConversationBatch(Batch):
    """In place of `content`: each conversation's number in its source, and its keywords."""

    conversations: tuple[tuple[int, dict[str, Any]], ...] = ()
    source: str = ""
    unit: str = ""

    def checksum(self) -> int:
        from xxhash import xxh3_64_intdigest as hashed

        return hashed(repr([arguments for _, arguments in self.conversations]).encode())


class ConversationReader(RecordReader):
    """A record has its messages in `field`, and its tools and variables beside them."""

    __slots__ = ()

    @property
    def field(self) -> str:
        return self.given_field or MESSAGES

    def json(self, stream: IO[bytes]) -> Iterator[Parsed]:
        """A file that opens with a list of messages has one such list on each line."""
        is_lines = _MESSAGES_FIRST.match(cast("io.BufferedReader", stream).peek(1))
        return self.jsonl(stream) if is_lines else super().json(stream)

    def csv(self, stream: IO[bytes], delimiter: str = ",") -> Iterator[Parsed]:
        raise ValueError("conversations are read from JSONL, JSON, Parquet or Arrow, and not CSV")

    def frame(self, frame: Any) -> Iterator[Parsed]:
        columns = frame[self._columns(list(frame.columns))]
        table = import_extra("pyarrow", "parquet").Table.from_pandas(columns, preserve_index=False)
        return self.tables([table])

    def _columns(self, names: list[str]) -> list[str]:
        return list(dict.fromkeys([self._column(names), *filter(names.__contains__, BESIDE)]))

    def _json_lines(self, block: Block) -> Batch:
        return self._batch(enumerate(io.BytesIO(block.data), block.line), _line_record, "line")

    def _item_text(self, item: object) -> object:
        return dict(item) if isinstance(item, Mapping) else item

    def _table_rows(self, tables: list[Any], first: int) -> Batch:
        rows = ((row, table.schema) for table in tables for row in zip(*table.columns, strict=True))
        return self._batch(enumerate(rows, first), lambda row: _row_record(*row), "row")

    def _batch(
        self,
        records: Iterator[tuple[int, Any]],
        take: Callable[[Any], object],
        unit: str,
        room: float = float("inf"),
    ) -> Batch:
        conversations, faults, count = [], [], 0
        for number, record in records:
            try:
                arguments = arguments_of(take(record), self.field)
                conversations += [(number, arguments)] if arguments[MESSAGES] else []
                count += 1
            except ValueError as error:
                faults.append(BadRecord(self.name, number, str(error), unit))
            if room < float("inf") and (room := room - len(repr(record))) <= 0:
                break
        return ConversationBatch(
            [],
            records=count,
            faults=tuple(faults),
            conversations=tuple(conversations),
            source=self.name,
            unit=unit,
        )


def _line_record(line: bytes) -> object:
    """A line holds an object, or only the list of messages."""
    return [] if line.isspace() else json_line(line)


def _row_record(cells: tuple[Any, ...], schema: Any) -> dict[str, Any]:
    return _set_fields(dict(zip(schema.names, map(value_of, cells), strict=True)), schema)


def _set_fields(row: dict[str, Any], fields: Any) -> dict[str, Any]:
    """A struct without its nulls: a table gives each object the keys of all the others."""
    present = (field for field in fields if row[field.name] is not None)
    return {field.name: _plain(row[field.name], field.type) for field in present}


def _plain(value: Any, kind: Any) -> Any:
    if isinstance(value, str) and getattr(kind, "extension_name", None) == "arrow.json":
        return json.loads(value)
    if isinstance(value, dict):
        return _set_fields(value, kind)
    if isinstance(value, list) and hasattr(kind, "item_type"):  # A map comes as pairs.
        return {key: _plain(item, kind.item_type) for key, item in value}
    return [_plain(item, kind.value_type) for item in value] if isinstance(value, list) else value
