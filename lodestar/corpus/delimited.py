"""CSV and TSV as people save them: finding the header and the dialect, and reading the rows."""

import csv
import importlib.util
import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from lodestar.corpus.json_values import no_field

_DELIMITERS = ",;\t|"
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?\n')
_TITLE_ROWS = 10


@cache
def _parser() -> Any:
    """A copy of `csv`'s parser with no limit on a cell. The shared one's limit is the program's."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


def rows_of(text: str, **dialect: Any) -> Iterator[list[str]]:
    """The rows of a table's opening."""
    rows: Iterator[list[str]] = _parser().reader(io.StringIO(text), **dialect)
    return rows


class Header(NamedTuple):
    """How a table is written, and where in it the text is. `rows` ends with the header's own."""

    dialect: dict[str, Any]
    rows: int
    width: int
    column: int

    def numbered_rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row after the header, with the line that it starts on."""
        rows, line = _parser().reader(lines, **self.dialect), 1
        try:
            for number, row in enumerate(rows):
                if number >= self.rows:
                    yield line, row
                line = rows.line_num + 1
        except _parser().Error as error:
            raise ValueError(
                f"the row at line {line} has a quote that is stray or never closed ({error})"
            ) from None

    def cell(self, row: list[str]) -> str:
        """The text in a row."""
        if not any(map(str.strip, row)):
            return ""
        if len(row) <= self.column or any(row[self.width :]):
            raise ValueError(
                f"the row has {len(row)} cells, and the header {self.width}. Put quotes around "
                f"text that holds {self.dialect['delimiter']!r} or a line end"
            )
        return row[self.column]


def find_header(start: str, field: str, delimiter: str) -> Header:
    """The header among a table's first rows. The delimiter is the one that shows the field."""
    stated = _STATED_DELIMITER.match(start)
    found, others = list[Header](), list[tuple[bool, int, list[str]]]()
    for candidate in stated[1] if stated else delimiter + _DELIMITERS:
        has_title = False
        rows = enumerate(rows_of(start, delimiter=candidate), 1)
        for number, row in islice(rows, bool(stated), _TITLE_ROWS):
            cells = [cell.strip(' \t"\xa0') for cell in row]
            filled, column = sum(map(bool, cells)), _column_of(field, cells)
            if column is not None and filled > has_title:
                is_spaced = len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])
                dialect = {"delimiter": candidate, "skipinitialspace": is_spaced}
                found.append(Header(dialect, number, len(cells), column))
            elif filled:
                others.append((filled == 1, number, cells))
            if column is not None or filled > 1:
                break
            has_title = has_title or filled > 0
    if not found:
        raise ValueError(no_field(field, min(others)[-1] if others else ()))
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
        list(rows_of(start, **dialect))
    except _parser().Error as error:
        return "end of data" in str(error)
    return True
