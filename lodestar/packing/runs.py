"""What the passes of a pack hand to each other: runs of documents, stored beside the output.

A run's file holds ids, then where each document ends among them (int64), and in a shuffle then each
one's key (uint64). A run with no end is a piece of a long document, which goes on in the next run.
The file of a held run lacks the ids, which wait in memory, so a later call must encode them again.
In a pack of chats, a stored id is doubled, and its lowest bit is the mask.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from lodestar.packing.store import Store

Numbers = NDArray[np.int64]

UNFINISHED = ".unfinished"
CLAIM = f"{UNFINISHED}/claim"
END, KEY = np.dtype("<i8"), np.dtype("<u8")
# What one task holds of the documents that it sorts or selects.
GROUP_BYTES = 1 << 25
_BYTES_FOR_A_DOCUMENT = 48
# A document with more tokens is never held: it is copied in chunks.
_LONG = 1 << 18
_MOST_HELD_BYTES = 1 << 27


class Run(NamedTuple):
    name: str
    tokens: int
    documents: int
    checksum: int
    is_held: bool = False

    def whole(self) -> "Span":
        return Span(self, 0, self.tokens, 0, self.documents, is_shared=False)


class Span(NamedTuple):
    """A run's ids from `start` to `stop`, where its documents from `first` to `last` end."""

    run: Run
    start: int
    stop: int
    first: int
    last: int
    is_shared: bool = True
    """Whether anything but the task that is given this span needs the run."""

    @property
    def tokens(self) -> int:
        return self.stop - self.start

    @property
    def documents(self) -> int:
        return self.last - self.first


class Share(NamedTuple):
    """How much a source has of a span."""

    source: str
    documents: int
    tokens: int


class Sourced(NamedTuple):
    """A span, and whose documents it holds, in order. Several sources there each count once."""

    span: Span
    shares: list[Share]


def counted(some: Sequence[Span] | Sequence[Share]) -> dict[str, int]:
    return {
        "documents": sum(each.documents for each in some),
        "tokens": sum(each.tokens for each in some),
    }


class HeldRuns:
    """The ids of runs that wait in this process for their shard."""

    def __init__(self) -> None:
        self._runs: dict[str, list[NDArray[Any]]] = {}

    def keep(self, name: str, ids: list[NDArray[Any]]) -> bool:
        """False if there is no room."""
        if sum(chunk.nbytes for chunk in chain(ids, *self._runs.values())) > _MOST_HELD_BYTES:
            return False
        self._runs[name] = ids
        return True

    def take(self, span: Span) -> list[NDArray[Any]]:
        """A run's spans are each taken once, in order."""
        ids = self._runs[span.run.name]
        if span.last == span.run.documents:
            del self._runs[span.run.name]
        is_whole = span.tokens == span.run.tokens
        return ids if is_whole else [np.concatenate(ids)[span.start : span.stop]]


@dataclass(frozen=True, slots=True)
class Workspace:
    """The folder of one job's runs and receipts, as any process reaches it.

    `claim` marks the call that is working on the job, and `dtype` is that of a run's ids.
    """

    store: Store
    job: str
    claim: str
    dtype: np.dtype[Any]
    held: HeldRuns | None = None

    def path(self, name: str = "") -> str:
        return f"{UNFINISHED}/{self.job}/{name}".rstrip("/")

    def check_claim(self) -> None:
        try:
            claim = self.store.read(CLAIM)
        except FileNotFoundError:
            raise unshared(f"the output folder {self.store.place}") from None
        if claim != self.claim.encode():
            raise BlockingIOError(f"another run is packing into {self.store.place}")

    def receipt(self, task: str) -> Any:
        """What a task noted of its work. A receipt that a crash tore counts as none."""
        with suppress(FileNotFoundError, ValueError):
            return json.loads(self.store.read(self.path(f"{task}.json")))
        return None

    def note(self, task: str, receipt: object, *, flush: bool) -> None:
        self.store.write(self.path(f"{task}.json"), [json.dumps(receipt).encode()], flush=flush)

    def once(self, task: str, work: Callable[[], Any], used: Sequence[Span] = ()) -> Any:
        """What `work` gives, or gave in an earlier attempt. Runs that only it `used` then go."""
        self.check_claim()
        is_new = (receipt := self.receipt(task)) is None
        if is_new:
            receipt = work()
        spent = [span.run for span in used if not span.is_shared]
        if is_new:
            self.note(task, receipt, flush=bool(spent))
        for run in spent:
            self.discard(run)
        return receipt

    def discard(self, run: Run) -> None:
        self.store.remove(self.path(run.name))

    def write(
        self,
        name: str,
        ids: Iterable[NDArray[Any]],
        ends: Numbers,
        keys: NDArray[np.uint64] | None = None,
        *,
        flush: bool = True,
    ) -> Run:
        columns = [ends.astype(END, copy=False), *([] if keys is None else [keys.astype(KEY)])]
        size, checksum = -sum(column.nbytes for column in columns), xxh3_64()

        def chunks() -> Iterator[memoryview]:
            nonlocal size
            for chunk in chain(ids, columns):
                size += chunk.nbytes
                checksum.update(chunk.data)
                yield chunk.data

        self.store.write(self.path(name), chunks(), flush=flush)
        return Run(name, size // self.dtype.itemsize, len(ends), checksum.intdigest())

    def hold(self, name: str, ids: list[NDArray[Any]], ends: Numbers) -> Run:
        """A run that is held if it can be. It is not flushed: most are soon removed."""
        if not (self.held and self.held.keep(name, ids)):
            return self.write(name, ids, ends, flush=False)
        run = self.write(name, [], ends, flush=False)
        return run._replace(tokens=sum(map(len, ids)), is_held=True)

    def is_damaged(self, run: Run) -> bool:
        """Whether an earlier call's run was held, or torn by a crash. One that is gone was used."""
        try:
            stored = self.store.read(self.path(run.name))
            return run.is_held or xxh3_64(stored).intdigest() != run.checksum
        except FileNotFoundError:
            return False

    def ids(self, spans: Iterable[Span], start: int = 0, stop: int = 2**63) -> Iterator[Any]:
        """The ids of spans that are put end to end, or a stretch of those, in chunks.

        A span that is held in memory can be taken only whole, and once.
        """
        step = self.store.read_at_once // self.dtype.itemsize
        for span in spans:
            if span.run.is_held:
                if not self.held:
                    raise self.lost(span.run.name)
                yield from self.held.take(span)
                continue
            end = span.start + min(stop, span.tokens)
            for at in range(span.start + max(start, 0), end, step):
                count = min(step, end - at)
                yield self.values(span.run.name, self.dtype, at * self.dtype.itemsize, count)
            start, stop = start - span.tokens, stop - span.tokens

    def ends(self, spans: Iterable[Span]) -> Iterator[Numbers]:
        """Where the documents end among those ids."""
        before = 0
        for span in spans:
            if span.documents:
                yield self._column(span, 0, END) + (before - span.start)
            before += span.tokens

    def keys(self, spans: Iterable[Span]) -> NDArray[np.uint64]:
        return np.concatenate([self._column(span, 1, KEY) for span in spans])

    def _column(self, span: Span, column: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        run = span.run
        at = 0 if run.is_held else run.tokens * self.dtype.itemsize
        at += (column * run.documents + span.first) * END.itemsize
        return self.values(run.name, dtype, at, span.documents)

    def values(self, name: str, dtype: np.dtype[Any], start: int, count: int) -> NDArray[Any]:
        with suppress(FileNotFoundError):
            data = self.store.read(self.path(name), start, count * dtype.itemsize)
            if len(data) == count * dtype.itemsize:
                return np.frombuffer(data, dtype)
        raise self.lost(name)

    def lost(self, name: str) -> ValueError:
        folder = f"{self.store.place}/{UNFINISHED}"
        return ValueError(
            f"{folder}/{self.job}/{name} has lost data since it was written. Delete {folder} and "
            "pack again"
        )

    def memory_for(self, tokens: Any, documents: Any) -> Any:
        return tokens * self.dtype.itemsize + documents * _BYTES_FOR_A_DOCUMENT

    def groups(self, spans: Iterable[Span]) -> Iterator[list[Span]]:
        """Consecutive spans that hold whole documents, as many as one task can hold."""
        group: list[Span] = []
        size, is_closed = 0, False
        for span in spans:
            more = self.memory_for(span.tokens, span.documents)
            if is_closed and size + more > GROUP_BYTES:
                yield group
                group, size = [], 0
            group.append(span)
            size, is_closed = size + more, span.documents > 0
        if group:
            yield group


class Unshared(FileNotFoundError):
    """A path means something else on a worker's machine."""


def unshared(what: str) -> Unshared:
    return Unshared(
        f"a worker does not find {what} as the caller does. For workers to read and write, "
        "use a path that all nodes share, or a URL such as s3://..."
    )


def scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's last step, which is one to one. numpy's generators may change with a release."""
    numbers = (numbers ^ (numbers >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> np.uint64(31))


class HeldDocuments:
    """The documents of one group, to be taken in any order. Long ones stay where they are."""

    def __init__(self, work: Workspace, group: list[Span]) -> None:
        self._work, self._group = work, group
        self._ends = np.concatenate(list(work.ends(group)))
        self.lengths = np.diff(self._ends, prepend=0)
        self._is_long = self.lengths > _LONG
        held = np.where(self._is_long, 0, self.lengths)
        self._starts = held.cumsum() - held
        self._ids, at = np.empty(held.sum(), work.dtype), 0
        ends, lengths = self._ends[self._is_long], self.lengths[self._is_long]
        gaps = zip([0, *ends], [*(ends - lengths), self._ends[-1]], strict=True)
        for chunk in chain.from_iterable(work.ids(group, *map(int, gap)) for gap in gaps):
            self._ids[at : at + len(chunk)] = chunk
            at += len(chunk)

    def write(self, name: str, order: Numbers, keys: NDArray[np.uint64] | None = None) -> Run:
        """A new run, of the documents with these numbers."""
        ends = self.lengths[order].cumsum()
        return self._work.write(name, self._taken(order, ends), ends, keys)

    def checksums(self) -> NDArray[np.uint64]:
        """The CRC of each document's ids."""
        ids, bounds = self._ids.data, pairwise([*self._starts.tolist(), len(self._ids)])
        found = np.fromiter((zlib.crc32(ids[start:stop]) for start, stop in bounds), np.uint64)
        for number in np.flatnonzero(self._is_long).tolist():
            for chunk in self._streamed(number):
                found[number] = zlib.crc32(chunk.data, int(found[number]))
        return found

    def _streamed(self, number: int) -> Iterator[NDArray[Any]]:
        end = int(self._ends[number])
        return self._work.ids(self._group, end - int(self.lengths[number]), end)

    def _taken(self, order: Numbers, ends: Numbers) -> Iterator[NDArray[Any]]:
        """A long document always begins a chunk, since it ends in a later stretch of `_LONG`."""
        for chunk in np.split(order, np.flatnonzero(np.diff(ends // _LONG)) + 1):
            if len(chunk) and self._is_long[chunk[0]]:
                yield from self._streamed(chunk[0])
                chunk = chunk[1:]
            lengths = self.lengths[chunk]
            places = np.repeat(self._starts[chunk] - (lengths.cumsum() - lengths), lengths)
            places += np.arange(len(places))
            yield self._ids.take(places)
