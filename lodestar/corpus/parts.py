"""A corpus in parts, each of which any process can read alone.

A part that begins inside a file of lines cannot know their numbers without reading all before it.
So it counts from 1: a `Tally` renumbers what was skipped, and `with_true_lines` what is raised.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import IO, TypeVar

from lodestar.corpus import formats
from lodestar.corpus.batch import BATCH_BYTES, BadRecord
from lodestar.corpus.boundaries import stream_within
from lodestar.corpus.sources import CorpusSource, blamed
from lodestar.corpus.text import blocks
from lodestar.errors import import_extra

PART_BYTES = 1 << 25
LISTED_SKIPS = 100
# Opening a file takes about as long as reading this much of one.
_OPENING_BYTES = 1 << 14

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Stretch:
    """A file, or of it the `unit`s that begin `within` these bytes, or Parquet's row groups.

    `index` is the file's in the corpus, and `size` is about how many of its bytes are meant.
    """

    file: CorpusSource
    index: int
    size: int
    within: range | None = None
    line: int | None = 1
    """The number of its first line, if that is known."""
    unit: str = "lines"


@dataclass(frozen=True, slots=True)
class Part:
    """Consecutive whole documents of one source: some files, or a stretch of one."""

    stretches: tuple[Stretch, ...]

    @property
    def origin(self) -> str:
        """The name of its source."""
        return self.stretches[0].file.origin

    @property
    def size(self) -> int:
        return sum(stretch.size for stretch in self.stretches)

    @property
    def is_numbered(self) -> bool:
        """Whether reading it gives lines their true numbers."""
        return self.stretches[0].line is not None

    def is_here(self) -> bool:
        """Whether this process sees the files that were planned, as another machine may not."""
        return all(stretch.file.is_here() for stretch in self.stretches)

    def numbered(self) -> "Part":
        """The part with the true number of its first line, for which the file is read up to it."""
        first = self.stretches[0]
        if first.line is not None or first.within is None:
            return self
        if first.unit == "files":  # It may begin inside a line.
            return Part((Stretch(first.file, first.index, first.size),))
        with blamed(first.file.name), first.file.content.open("rb") as stored:
            before = blocks(
                stream_within(stored, range(first.within.start), first.unit), BATCH_BYTES
            )
            return Part((replace(first, line=1 + sum(block.line_ends for block in before)),))


def plan(
    files: list[CorpusSource],
    documents: str,
    size: int = PART_BYTES,
    *,
    cut_documents: bool = False,
) -> list[Part] | None:
    """Parts of about `size` bytes, in reading order. None if the corpus is not all files.

    Only how a large file begins is read, and Parquet's footer. With `cut_documents`, a text file
    that is one document is divided too, which serves only to count words and to skip none.
    """
    if any(file.size is None for file in files):
        return None
    parts: list[Part] = []
    wholes = (Stretch(file, index, file.size or 0) for index, file in enumerate(files))
    for (_, is_large), run in groupby(wholes, lambda each: (each.file.origin, each.size > size)):
        if is_large:
            for whole in run:
                unit = documents if whole.file.format == "text" else "lines"
                is_one = unit == "files" and not cut_documents
                parts += (
                    Part((each,)) for each in ([whole] if is_one else _divided(whole, unit, size))
                )
        else:
            runs = _gathered(run, lambda stretch: stretch.size + _OPENING_BYTES, size)
            parts += (Part(tuple(stretches)) for stretches in runs)
    return parts


def _gathered(
    items: Iterable[Result], size_of: Callable[[Result], int], size: int
) -> Iterator[list[Result]]:
    held: list[Result] = []
    room = size
    for item in items:
        if held and size_of(item) > room:
            yield held
            held, room = [], size
        held.append(item)
        room -= size_of(item)
    if held:
        yield held


def _divided(whole: Stretch, unit: str, size: int) -> list[Stretch]:
    file = whole.file
    if file.format not in ("text", "jsonl", "parquet"):
        return [whole]
    with blamed(file.name, file.format), file.content.open("rb", formats.HEAD_BYTES) as stored:
        if not stored.seekable() or formats.is_compressed(stored.read(formats.HEAD_BYTES)):
            return [whole]
        if file.format == "parquet":
            return _row_groups(whole, stored, size) or [whole]
    step = -(whole.size // (whole.size // -size))  # even parts, of at most `size`
    ranges = (range(at, min(at + step, whole.size)) for at in range(0, whole.size, step))
    return [Stretch(file, whole.index, len(at), at, None if at.start else 1, unit) for at in ranges]


def _row_groups(whole: Stretch, stored: IO[bytes], size: int) -> list[Stretch]:
    footer = import_extra("pyarrow.parquet", "parquet").read_metadata(stored)
    sizes = [footer.row_group(at).total_byte_size for at in range(footer.num_row_groups)]
    stored_share = whole.size / max(sum(sizes), 1)
    return [
        replace(
            whole,
            size=int(stored_share * sum(sizes[at] for at in groups)),
            within=range(groups[0], groups[-1] + 1),
        )
        for groups in _gathered(range(len(sizes)), sizes.__getitem__, size)
    ]


@dataclass
class Tally:
    """What reading met besides documents, in one part or in all the parts so far."""

    skipped: int = 0
    first_skipped: list[BadRecord] = field(default_factory=list)
    has_records: bool = False
    lines: int = 0
    """How many lines were passed in the last file, if it is read in stretches."""
    bytes_read: int = 0
    """About how far into one part its reading is, for showing progress."""

    def skip(self, record: BadRecord) -> None:
        """The `OnBad` that counts."""
        self.skipped += 1
        if len(self.first_skipped) < LISTED_SKIPS:
            self.first_skipped.append(record)

    def add(self, part: Part, tally: "Tally") -> None:
        """Add the tally of the next part in order."""
        before = 0 if part.is_numbered else self.lines
        self.first_skipped += (
            BadRecord(record.source, before + record.line, record.reason, record.unit)
            for record in tally.first_skipped[: LISTED_SKIPS - len(self.first_skipped)]
        )
        self.skipped += tally.skipped
        self.has_records |= tally.has_records
        self.lines = before + tally.lines


def with_true_lines(job: Callable[[Part], Result], part: Part) -> Result:
    """`job(part)`. If that fails where lines were counted from 1, it is run again to say where."""
    try:
        return job(part)
    except ValueError:
        if not part.is_numbered:
            job(part.numbered())
        raise
