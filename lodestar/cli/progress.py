"""Progress bars on stderr, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lodestar._util.printable import visible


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
