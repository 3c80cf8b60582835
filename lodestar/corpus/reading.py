"""The one reader of corpora: source by source, in batches."""

import io
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from lodestar.corpus import folders, formats
from lodestar.corpus.batch import BATCH_BYTES, Batch, OnBad, Position, stop
from lodestar.corpus.boundaries import stream_within
from lodestar.corpus.cuts import Cuts
from lodestar.corpus.parts import Part, Stretch, Tally
from lodestar.corpus.records import Parsed, RecordReader
from lodestar.corpus.sources import Corpus, CorpusSource, blamed, format_of, sources_of
from lodestar.corpus.storage import RemoteFile
from lodestar.corpus.text import Lines, TextReader

DOCUMENTS = ("files", "paragraphs", "lines")
# Given the stored bytes read so far, and their total if it is known.
BytesRead = Callable[[int, int | None], object]
# The same for any stage of a long job, which is named first.
Progress = Callable[[str, int, int | None], object]

_OBJECTS = ("items", "frames", "tables")
_NEED_TO_SEEK = ("parquet", "arrow", *formats.ARCHIVES)
_DEEPEST_ARCHIVE = 4
_BEGINNING = Position()


def quiet(stage: str, done: int, total: int | None) -> None:
    """The `Progress` that shows nothing."""


def read_batches(
    corpus: Corpus,
    /,
    *,
    documents: str = "files",
    field: str | None = None,
    format: str | None = None,
    cuts: Cuts | None = None,
    on_bad: OnBad = stop,
    progress: BytesRead | None = None,
    batch_bytes: int = BATCH_BYTES,
) -> Iterator[Batch]:
    """The documents of a corpus, about `batch_bytes` at a time. With `cuts`, long ones in parts.

    `on_bad` is given each `BadRecord`, which is skipped unless it raises.
    """
    reader = CorpusReader(documents, field, format, cuts, batch_bytes)
    for batch in reader.batches(sources_of(corpus, field, format), progress=progress):
        for fault in batch.faults:
            on_bad(fault)
        yield batch


def read_pages(corpus: Corpus, /, *, size: int = 4096, **options: Any) -> Iterator[str]:
    """The documents, with any of over `size` characters cut into pages, at line ends if it can."""
    return pages_of(read_batches(corpus, cuts=Cuts.keeping_ids(), **options), size)


def pages_of(batches: Iterable[Batch], size: int) -> Iterator[str]:
    """`read_pages`, of batches that were read already."""
    rest = ""
    for batch in batches:
        for number, part in enumerate(batch.documents()):
            if rest and (number or not batch.continues):
                yield rest
                rest = ""
            text, start = rest + part, 0
            while len(text) - start > size:
                end = text.rfind("\n", start, start + size) + 1 or start + size
                yield text[start:end]
                start = end
            rest = text[start:]
    if rest:
        yield rest


@dataclass
class CorpusReader:
    """How to read. The same sources always give the same batches."""

    documents: str
    field: str | None
    format: str | None
    cuts: Cuts | None
    batch_bytes: int = BATCH_BYTES
    records: type[RecordReader] = RecordReader
    _met_records: bool = False

    def __post_init__(self) -> None:
        if self.documents not in DOCUMENTS:
            raise ValueError(f"documents is {self.documents!r}; choose from {', '.join(DOCUMENTS)}")

    def batches(
        self,
        sources: list[CorpusSource],
        start: Position = _BEGINNING,
        progress: BytesRead | None = None,
    ) -> Iterator[Batch]:
        """The batches after `start`, which is some batch's `end`."""
        self._met_records = start != _BEGINNING
        if sources and all(source.format == "text" for source in sources):
            self.check_field_was_used(sources, self._met_records)
        sizes = [source.size for source in sources]
        total = None if None in sizes else sum(filter(None, sizes))
        done = sum(filter(None, sizes[: start.source]))
        for index, source in enumerate(sources[start.source :], start.source):
            read = 0
            with self._opened(source) as (stored, parts):
                for number, part in enumerate(parts, 1):
                    if (end := Position(index, number)) <= start:
                        continue
                    with blamed(source.name):
                        batch = part if isinstance(part, Batch) else part()
                    yield replace(batch, end=end)
                    if progress:
                        read = stored.tell() if stored and sizes[index] else read + batch.size
                        progress(done + read, total)
            done += sizes[index] or read
        self.check_field_was_used(sources, self._met_records)

    def read(self, part: Part, tally: Tally) -> Iterator[Batch]:
        """The batches of one part. Its `tally` is kept up, but for the batches' `faults`."""
        reader = replace(self, _met_records=False)
        for stretch in part.stretches:
            before = tally.bytes_read
            with reader._opened_stretch(stretch, tally) as (stored, parsed):
                for number, each in enumerate(parsed, 1):
                    with blamed(stretch.file.name):
                        batch = each if isinstance(each, Batch) else each()
                    tally.bytes_read += batch.size
                    if stored and stretch.file.size:
                        tally.bytes_read = before + stored.tell()
                    yield replace(batch, end=Position(stretch.index, number))
        tally.has_records = reader._met_records

    @contextmanager
    def _opened_stretch(
        self, stretch: Stretch, tally: Tally
    ) -> Iterator[tuple[IO[bytes] | None, Iterator[Parsed]]]:
        with self._opened(stretch.file) as (stored, whole):
            if stored is None or stretch.within is None:
                yield stored, whole
            else:
                lines = Lines(stretch.line or 1, opens_file=not stretch.within.start)
                yield None, self._within(stretch, stored, stretch.within, lines)
                tally.lines = lines.passed

    def _within(
        self, stretch: Stretch, stored: IO[bytes], within: range, lines: Lines
    ) -> Iterator[Parsed]:
        file = stretch.file
        self._met_records |= file.format != "text"
        records = self.records(file.name, self.field, self.batch_bytes)
        with blamed(file.name, file.format):
            if file.format == "parquet":
                yield from records.parquet(stored, within)
                return
            stream = stream_within(stored, within, stretch.unit, self.cuts)
            if file.format == "jsonl":
                yield from records.jsonl(stream, lines)
            else:
                text = TextReader(file.name, self.documents, self.cuts)
                yield from text.batches(stream, self.batch_bytes, lines)

    def check_field_was_used(self, sources: list[CorpusSource], has_records: bool) -> None:
        """Once all is read, refuse a field that nothing could have."""
        if sources and self.field is not None and not has_records:
            raise ValueError(
                f"{sources[0].name} reads as plain text, which has no field {self.field!r}. Leave "
                "out --field (field=), or say what the file is with --format (format=)"
            )

    @contextmanager
    def _opened(self, source: CorpusSource) -> Iterator[tuple[IO[bytes] | None, Iterator[Parsed]]]:
        """The file as stored, if there is one, and its batches. A caller's stream is left open."""
        if source.format in _OBJECTS:
            yield None, self._records(source.name, source.format, source.content)
        elif isinstance(source.content, Path | RemoteFile):
            with source.content.open("rb") as stored:
                yield stored, self._file(source.name, stored, source.format)
        else:
            yield None, self._file(source.name, _forwards(source.content), None)

    def _records(self, name: str, format: str, content: Any) -> Iterator[Parsed]:
        self._met_records = True
        read = getattr(self.records(name, self.field, self.batch_bytes), format)
        # What the caller's own iterator raises is theirs to see.
        with ExitStack() if format == "items" else blamed(name):
            yield from read(content)

    def _file(
        self, name: str, stored: IO[bytes], format: str | None, depth: int = 0
    ) -> Iterator[Parsed]:
        with blamed(name, format), ExitStack() as stack:
            stream, head = stack.enter_context(formats.decompressed(stored))
            format = format or format_of(name, head, self.field, self.format)
            if format in _NEED_TO_SEEK and not stored.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                stream = copy
            if format == "text":
                reader = TextReader(name, self.documents, self.cuts)
                yield from reader.batches(stream, self.batch_bytes)
            elif format in formats.ARCHIVES:
                yield from self._archive(name, partial(_members, stream, format), depth + 1)
            else:
                self._met_records = True
                yield from getattr(self.records(name, self.field, self.batch_bytes), format)(stream)

    def _archive(
        self, name: str, members: Callable[[], Iterator[tuple[str, IO[bytes]]]], depth: int
    ) -> Iterator[Parsed]:
        """Like a folder: one pass to see what is there, and one to read it."""
        if depth > _DEEPEST_ARCHIVE:
            raise ValueError(f"archives are nested more than {_DEEPEST_ARCHIVE} deep")
        seen = []
        for inner, stored in members():
            with blamed(f"{name}/{inner}"), formats.decompressed(stored) as opened:
                seen.append(folders.look_at(inner, opened.head, self.field, self.format))
        chosen = folders.choose(name, seen)
        for inner, stored in members():
            if inner in chosen:
                yield from self._file(f"{name}/{inner}", stored, chosen[inner], depth)


def _members(archive: IO[bytes], format: str) -> Iterator[tuple[str, IO[bytes]]]:
    """A zip's files by name; a tar's as they are stored, since it may be costly to seek in."""
    archive.seek(0)
    if format == "zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in sorted(zipped.infolist(), key=lambda info: info.filename.split("/")):
                if not (info.is_dir() or folders.is_hidden(info.filename)):
                    with zipped.open(info) as file:
                        yield info.filename, _forwards(file)
        return
    with tarfile.open(fileobj=archive, mode="r:") as tar:
        for member in tar:
            if (member.isfile() or member.islnk()) and not folders.is_hidden(member.name):
                name = member.name.removeprefix("./")
                yield name, _forwards(cast("IO[bytes]", tar.extractfile(member)))


def _forwards(stream: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(formats.Unseekable(stream))
