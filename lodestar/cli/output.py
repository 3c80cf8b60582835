"""Results, messages and progress bars. No text of a user reaches the terminal as a control."""

import dataclasses
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lodestar._util.printable import visible


def say(text: str = "") -> None:
    """Print lines of a result. Put users' text through `display.quoted` or `visible` first."""
    print(visible(text, keep="\n"))


def note(text: str) -> None:
    """Print progress or a message on stderr."""
    print(visible(text, keep="\n"), file=sys.stderr, flush=True)


def with_options(message: str) -> str:
    """A refusal's message, with the options that waive its rule or raise its limit."""
    message = re.sub(r"(To load it as it is,) allow ", r"\1 pass --allow ", message)
    message = re.sub(r"(If you trust the file, raise) (max_\w+)", r"\1 \2 (--limit \2=N)", message)
    return re.sub(r"(If you trust the file, raise those)\.", r"\1 (--limit NAME=N).", message)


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


@contextmanager
def bars() -> Iterator[Callable[[str, int, int | None], None]]:
    """A callback that takes a stage, how much of it is done, and its total if that is known."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    tasks: dict[str, Any] = {}
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as display:

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    display.update(earlier, completed=1, total=1)
                tasks[stage] = display.add_task(visible(stage), total=total)
            display.update(tasks[stage], completed=done, total=total)

        yield show
