"""Parsing JSON a record at a time, and finding a field in a record."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import IO, Any

from lodestar.corpus.text import not_utf8

_SPACE = re.compile(r"[ \t\r\n]*")
# A JSON value that is cut short fails to parse within this many characters of the end.
LONGEST_ATOM = 16


def json_line(line: bytes) -> object:
    """The value on one line of JSONL; ValueError, with the cause, if it holds none."""
    try:
        return json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not one JSON object ({error.msg}: column {error.colno})") from None
    except RecursionError:
        raise ValueError("not one JSON object (it is nested too deeply)") from None


def json_record(line: bytes) -> dict[str, Any]:
    """`json_line`, where only an object will do."""
    if not isinstance(record := json_line(line), dict):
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
    raise ValueError(no_field(field, fields))


def no_field(field: str, found: Iterable[object]) -> str:
    names = [str(name)[:40] for name in islice(found, 20)]
    return f"there is no field {field!r} among {names}. Name the text's field with --field (field=)"


class JsonValues:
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
                is_cut = error.pos >= len(self._text) - LONGEST_ATOM or "Unterminated" in error.msg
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
