"""Printing. Nothing in a user's text or file reaches the terminal as a control or as markup."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Sequence

from lodestar._util.printable import visible


def say(text: str = "") -> None:
    """Print lines of a result. Put users' text through `display.quoted` or `visible` first."""
    print(visible(text, keep="\n"))


def note(text: str) -> None:
    """Print progress or a message on stderr."""
    print(visible(text, keep="\n"), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    """Print one line of JSON; a dataclass becomes an object."""
    print(json.dumps(value, default=dataclasses.asdict), flush=True)


def say_report(report: object, as_json: bool) -> None:
    """Print a report, a frozen dataclass, as JSON or in its own words."""
    if as_json:
        say_json(report)
    else:
        say(str(report))


def say_table(rows: Iterable[Sequence[object]]) -> None:
    """Print rows in aligned columns."""
    cells = [[visible(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
