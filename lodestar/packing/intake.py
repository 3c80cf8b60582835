"""A corpus as `pack` reads it: batches, each with an account of the records that it left out."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lodestar.corpus.batch import BadRecord, Batch, Position, stop
from lodestar.corpus.reading import Corpus, Progress, batches_of, sorted_out
from lodestar.corpus.sources import list_files, name_of, stored_size

LISTED_SKIPS = 100


class Receipt(NamedTuple):
    """The records from `start` to `end` of one file. `faults` words the first of the `skipped`."""

    name: str
    start: int
    end: Position
    skipped: int
    faults: list[str]


class Intake:
    """`files` is empty where the corpus is an iterable of the documents themselves."""

    def __init__(self, corpus: Corpus, field: str, format: str | None, skip_bad: bool) -> None:
        items, are_sources = sorted_out(corpus)
        self.files = list_files(items) if are_sources else []
        self._corpus = self.files or items
        self._options = {"field": field, "format": format}
        self._on_bad = self._skip if skip_bad else stop
        self._skipped = 0
        self._faults: list[str] = []

    @property
    def paths(self) -> list[Path]:
        return [file for file in self.files if isinstance(file, Path)]

    def listing(self) -> list[dict[str, Any]]:
        """The files, in terms that hold on any machine."""
        return [{"name": Path(name_of(f)).name, "bytes": stored_size(f)} for f in self.files]

    def fingerprint(self) -> list[list[Any]] | None:
        """What changes when a file does; None for a corpus that cannot be read a second time."""
        if not self.files or None in map(stored_size, self.files):
            return None
        stats = [(path.name, path.stat()) for path in self.paths]
        return [[name, stat.st_size, stat.st_mtime_ns] for name, stat in stats]

    def read(self, at: Position, progress: Progress) -> Iterator[tuple[Batch, Receipt]]:
        """The batches from a position on."""
        options = {"on_bad": self._on_bad, "progress": progress, "start": at, **self._options}
        for batch in batches_of(self._corpus, **options):
            name = name_of(self.files[batch.end.file]) if self.files else "<iterable>"
            start = at.record if at.file == batch.end.file else 0
            yield batch, Receipt(name, start, batch.end, self._skipped, self._faults)
            at, self._skipped, self._faults = batch.end, 0, []

    def _skip(self, record: BadRecord) -> None:
        self._skipped += 1
        if len(self._faults) < LISTED_SKIPS:
            self._faults.append(
                str(BadRecord(Path(record.source).name, record.line, record.reason))
            )
