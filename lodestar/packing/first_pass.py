"""The first pass: each part of the corpus is read, encoded and stored as runs."""

import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodestar.corpus import BadRecord, Batch
from lodestar.corpus.batch import BATCH_BYTES, stop
from lodestar.corpus.cluster import Cluster
from lodestar.corpus.mixing import Mixture
from lodestar.corpus.parts import Part, Stretch, Tally, plan, with_true_lines
from lodestar.corpus.reading import CorpusReader, Progress
from lodestar.corpus.sources import CorpusSource
from lodestar.packing.encoding import Encoded
from lodestar.packing.runs import Numbers, Run, Share, Sourced, Span, Workspace, unshared

Encode = Callable[[Batch], tuple[Encoded, Batch]]

RUN_TOKENS = 1 << 22
SMALLEST_PART = BATCH_BYTES
_PARTS = 32


class CorpusChanged(ValueError):
    """A part is not what an earlier run read."""


def part_bytes(files: list[CorpusSource], most: int) -> int:
    """A size that gives many workers something to do. It does not follow their number, which a
    resumed run may change."""
    return min(max(sum(file.size or 0 for file in files) // _PARTS, SMALLEST_PART), most)


def parts_of(files: list[CorpusSource], mixture: Mixture, documents: str, size: int) -> list[Part]:
    """A stream or an object is a part too, which only this process can read.

    Sources that count once may share a part, since each of many small files can be a source.
    """
    parts: list[Part] = []
    once = {name for name, w in mixture.weights.items() if w == 1 and not mixture.needs_sizes}
    for _, alike in groupby(files, lambda file: file.size is None):
        some = list(alike)
        unnamed = [replace(file, origin="") if file.origin in once else file for file in some]
        if (planned := plan(unnamed, documents, size)) is None:
            parts += (Part((Stretch(file, 0, 0),)) for file in some)
        for part in planned or ():
            parts += [Part(tuple(replace(each, file=some[each.index]) for each in part.stretches))]
    return parts


def _sources_in(part: Part) -> list[str]:
    return list(dict.fromkeys(stretch.file.origin for stretch in part.stretches))


def task_name(number: int) -> str:
    return f"part-{number}"


@dataclass
class _Receipt:
    """What became of a part's first `batches`, which the `checksum` is of."""

    batches: int = 0
    checksum: int = 0
    is_finished: bool = False
    runs: list[Any] = field(default_factory=list)
    """Each with its shares. A source is a number there, as a later run may spell it otherwise."""
    empty: int = 0
    skipped: int = 0
    first_skipped: list[Any] = field(default_factory=list)


@dataclass
class EncodedPart:
    spans: list[Sourced] = field(default_factory=list)
    empty: int = 0
    tally: Tally = field(default_factory=Tally)


_Steps = Generator[EncodedPart, None, None]


@dataclass(frozen=True, slots=True)
class PartEncoder:
    """The job of a worker. It goes on from the part's receipt, if the run `is_resumable`."""

    work: Workspace
    reader: CorpusReader
    encode: Encode
    skip_bad: bool
    is_resumable: bool

    def __call__(self, numbered: tuple[int, Part]) -> EncodedPart:
        *_, encoded = self.steps(*numbered)
        return encoded

    def steps(self, number: int, part: Part, helpers: Cluster | None = None) -> _Steps:
        """One result, which grows with each batch. Any `helpers` encode what is read here."""
        self.work.check_claim()
        if self.is_resumable and not helpers:
            check_seen([stretch.file for stretch in part.stretches])
        steps = partial(self._steps, task_name(number), helpers)
        if part.is_numbered:
            yield from steps(part)
        else:
            yield from with_true_lines(lambda part: list(steps(part)), part)

    def _steps(self, name: str, helpers: Cluster | None, part: Part) -> _Steps:
        receipt, found = self._receipt(name, part), EncodedPart()
        tally, sources = found.tally, _sources_in(part)
        tally.skipped = receipt.skipped
        tally.first_skipped = [BadRecord(*record) for record in receipt.first_skipped]
        # A part that is read here may be so long that encoding it again would lose much.
        work = replace(self.work, held=None) if helpers else self.work
        writer = _RunWriter(work, name, receipt, tally, self.is_resumable)
        numbers = {each.index: sources.index(each.file.origin) for each in part.stretches}

        def so_far() -> EncodedPart:
            found.empty = receipt.empty
            found.spans += [
                Sourced(Run(*run).whole(), [Share(sources[at], *counts) for at, *counts in shares])
                for run, shares in receipt.runs[len(found.spans) : writer.settled]
            ]
            return found

        batches = _after(receipt, self.reader.read(part, tally))
        job = partial(_checked, self.encode, self.is_resumable)
        results = helpers.map(job, batches) if helpers else (job(batch) for batch in batches)
        with closing(results):
            for encoded, batch, checksum in results:
                for fault in batch.faults:
                    (tally.skip if self.skip_bad else stop)(fault)
                writer.add(encoded, batch, checksum, numbers[batch.end.source])
                yield so_far()
        if not receipt.is_finished:
            receipt.is_finished = True
            writer.flush()
        yield so_far()

    def _receipt(self, name: str, part: Part) -> _Receipt:
        receipt = _Receipt(**((self.is_resumable and self.work.receipt(name)) or {}))
        if not any(self.work.is_damaged(Run(*run)) for run, _ in receipt.runs):
            return receipt
        _after(receipt, self.reader.read(part, Tally()))  # A shard may have some of its runs.
        return _Receipt()


def check_seen(files: list[CorpusSource]) -> None:
    for file in files:
        if not file.is_here():
            raise unshared(f"{file.name}, unless it has just changed,")


def _checksum(batch: Batch) -> bytes:
    return b"%d %d %d" % (batch.checksum(), batch.records, len(batch.faults))


def _checked(encode: Encode, is_resumable: bool, batch: Batch) -> tuple[Encoded, Batch, bytes]:
    return *encode(batch), _checksum(batch) if is_resumable else b""


def _after(receipt: _Receipt, batches: Iterator[Batch]) -> Iterator[Batch]:
    """The batches that are left to do, if the others are as they were."""
    checksum = 0
    for batch in islice(batches, None if receipt.is_finished else receipt.batches):
        checksum = zlib.crc32(_checksum(batch), checksum)
    if checksum != receipt.checksum:
        raise CorpusChanged
    return batches


class _RunWriter:
    """Gathers a part's batches into runs, and keeps its receipt."""

    def __init__(
        self, work: Workspace, name: str, receipt: _Receipt, tally: Tally, is_noted: bool
    ) -> None:
        self._work, self._name, self._receipt, self._tally = work, name, receipt, tally
        self._is_noted = is_noted
        self._ids: list[NDArray[Any]] = []
        self._ends: list[Numbers] = []
        self._shares: list[list[int]] = []
        self._tokens = self._documents = 0
        self.settled = len(receipt.runs)
        """How many of the runs a later run would know of. Only those may go into a shard."""

    def add(self, encoded: Encoded, batch: Batch, checksum: bytes, source: int) -> None:
        ids = encoded.ids
        if encoded.mask is not None:
            ids = ids.astype(self._work.dtype) << 1 | encoded.mask
        bounds = encoded.bounds[: len(encoded.bounds) - batch.unfinished]
        documents, ended = len(bounds) - 1, int(bounds[-1])
        self._receipt.batches += 1
        self._receipt.checksum = zlib.crc32(checksum, self._receipt.checksum)
        self._receipt.empty += batch.records - documents
        self._ids.append(ids[:ended])
        self._ends.append(bounds[1:] + self._tokens)
        self._tokens, self._documents = self._tokens + ended, self._documents + documents
        if not self._shares or self._shares[-1][0] != source:
            self._shares.append([source, 0, 0])
        self._shares[-1][1] += documents
        self._shares[-1][2] += ended
        if batch.unfinished or max(self._tokens, 8 * self._documents) >= RUN_TOKENS:
            self.flush(ids[ended:])

    def flush(self, unfinished: NDArray[Any] | None = None) -> None:
        """Store what is gathered, and apart from it the piece of a document that goes on."""
        if self._documents:
            self._write(self._ids, np.concatenate(self._ends), self._shares)
        if unfinished is not None and len(unfinished):
            share = [self._shares[-1][0], 0, len(unfinished)]
            self._write([unfinished], np.empty(0, np.int64), [share])
        self._ids, self._ends, self._shares, self._tokens, self._documents = [], [], [], 0, 0
        # A receipt lists all its runs, so a long one is written more seldom.
        if self._receipt.is_finished or len(self._receipt.runs) >= self.settled * 65 // 64:
            self._settle()

    def _settle(self) -> None:
        if self._is_noted:
            faults = [fault.args for fault in self._tally.first_skipped]
            noted = replace(self._receipt, skipped=self._tally.skipped, first_skipped=faults)
            self._work.note(self._name, vars(noted), flush=False)
        self.settled = len(self._receipt.runs)

    def _write(self, ids: list[NDArray[Any]], ends: Numbers, shares: list[list[int]]) -> None:
        name = f"{self._name}-{len(self._receipt.runs)}"
        self._receipt.runs.append((self._work.hold(name, ids, ends), shares))


class FirstPass:
    """The caller's side: it hands out the parts, and keeps count of what they held."""

    def __init__(self, encoder: PartEncoder, parts: list[Part], progress: Progress) -> None:
        self._encoder, self._parts, self._progress = encoder, parts, progress
        self._total = sum(part.size for part in parts) if encoder.is_resumable else None
        self._done = 0
        self.spans: list[Sourced] = []
        self.empty = 0
        self.tally = Tally()

    def run(self, workers: Cluster, largest: float) -> Generator[Span, None, None]:
        """A part of over `largest` bytes is read here, and only encoded by the workers."""
        numbered = enumerate(self._parts)
        for is_large, some in groupby(numbered, lambda each: each[1].size > largest):
            tasks = list(some)
            if is_large:
                for number, part in tasks:
                    yield from self._read_here(number, part, workers)
                continue
            with closing(workers.map(self._encoder, tasks)) as results:
                for (_, part), encoded in zip(tasks, results, strict=True):
                    self._add(part, encoded)
                    yield from (each.span for each in encoded.spans)

    def _read_here(self, number: int, part: Part, helpers: Cluster) -> Iterator[Span]:
        given = 0
        with closing(self._encoder.steps(number, part, helpers)) as steps:
            for encoded in steps:
                read = encoded.tally.bytes_read
                self._show(min(read, part.size or read))
                yield from (each.span for each in encoded.spans[given:])
                given = len(encoded.spans)
        self._add(part, encoded)

    def _add(self, part: Part, encoded: EncodedPart) -> None:
        self.spans += encoded.spans
        self.empty += encoded.empty
        self.tally.add(part, encoded.tally)
        self._done += part.size or encoded.tally.bytes_read
        self._show(0)

    def _show(self, read: int) -> None:
        self._progress("packing", self._done + read, self._total)
