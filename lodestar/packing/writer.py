"""The last pass: where the shards are cut, which does not depend on the runs, and writing one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from lodestar.packing import layout
from lodestar.packing.runs import Numbers, Span, Workspace
from lodestar.packing.store import Chunk

_ROWS = 1 << 16


def cut(work: Workspace, spans: Iterable[Span], most: int) -> Iterator[tuple[int, Iterator[Span]]]:
    """Each shard's number and its spans, which are given as soon as they are known to be its."""
    for number, entries in groupby(_placed(work, spans, most), itemgetter(0)):
        yield number, map(itemgetter(1), entries)


def _placed(work: Workspace, spans: Iterable[Span], most: int) -> Iterator[tuple[int, Span]]:
    """Each span, or piece of one, with its shard. A longer document gets a shard to itself."""
    number, used = 0, 0
    # Of a document whose end is still to come: its tokens, and the spans that may yet move on.
    opened, waiting = 0, list[Span]()
    for span in spans:
        if not span.documents:
            opened += span.tokens
            waiting.append(span)
            if used and used + opened > most:
                number, used = number + 1, 0
            if not used:
                yield from ((number, each) for each in waiting)
                waiting = []
            continue
        pieces = [(False, span)]
        if used + opened + span.tokens > most:
            pieces = list(_pieces(span, next(work.ends([span])), used, opened, most))
        for begins_shard, piece in pieces:
            if begins_shard:
                number, used = number + 1, 0
            yield from ((number, each) for each in (*waiting, piece))
            used, opened, waiting = used + opened + piece.tokens, 0, []


def _pieces(
    span: Span, ends: Numbers, used: int, opened: int, most: int
) -> Iterator[tuple[bool, Span]]:
    """The pieces of a span that overflows a shard, and whether each begins a new one."""
    first = start = 0
    while first < len(ends):
        begins_shard = bool(used and used + opened + int(ends[first]) - start > most)
        used = 0 if begins_shard else used
        last = max(int(ends.searchsorted(start + most - used - opened, "right")), first + 1)
        stop = int(ends[last - 1])
        places = span.start + start, span.start + stop, span.first + first, span.first + last
        yield begins_shard, Span(span.run, *places)
        used, opened, first, start = used + opened + stop - start, 0, last, stop


@dataclass(frozen=True, slots=True)
class ShardWriter:
    """Writes the shards of one side of the split into the workspace, under a `prefix`."""

    work: Workspace
    prefix: str
    dtype: str
    has_masks: bool

    def __call__(self, shard: tuple[int, Iterable[Span]]) -> dict[str, Any]:
        """The shard's entry in the manifest."""
        name, spans = layout.shard_name(shard[0]), list[Span]()

        def arriving() -> Iterator[Span]:
            for span in shard[1]:
                spans.append(span)
                yield span

        def write() -> dict[str, Any]:
            self._write(f"{name}.bin", map(self._ids, self.work.ids(arriving())))
            return {"name": name} | self._write_rest(name, spans)

        entry: dict[str, Any] = self.work.once(self.prefix + name, write, spans)
        return entry

    def _write(self, name: str, chunks: Iterable[Chunk]) -> None:
        self.work.store.write(self.work.path(self.prefix + name), chunks)

    def _ids(self, stored: Any) -> Chunk:
        ids = stored >> 1 if self.has_masks else stored
        return memoryview(ids.astype(layout.stored_type(self.dtype), copy=False))

    def _write_rest(self, name: str, spans: list[Span]) -> dict[str, Any]:
        tokens, trained = sum(span.tokens for span in spans), 0
        entry: dict[str, Any] = {"documents": sum(s.documents for s in spans), "tokens": tokens}
        if tokens > layout.LONGEST_SEQUENCE and (continued := self._continued(spans)):
            entry["continued"] = continued
        self._write(f"{name}.idx", self._index(spans, entry))

        def masks() -> Iterator[Chunk]:
            nonlocal trained
            for stored in self.work.ids(spans):
                mask = (stored & 1).astype(layout.MASK)
                trained += int(np.count_nonzero(mask))
                yield mask.data

        if self.has_masks:
            self._write(f"{name}.mask", masks())
            entry["trained_tokens"] = trained
        return entry

    def _bounds(self, spans: list[Span]) -> Iterator[Numbers]:
        """Where the documents start, and the last of them ends, a stretch at a time."""
        last = 0
        for ends in self.work.ends(spans):
            yield np.concatenate([[last], ends])
            last = int(ends[-1])

    def _continued(self, spans: list[Span]) -> list[int]:
        """The sequences that go on with a document too long for one."""
        found, before = list[int](), 0
        for lengths in map(np.diff, self._bounds(spans)):
            for at in np.flatnonzero(lengths > layout.LONGEST_SEQUENCE).tolist():
                second = before + at + len(found) + 1
                found += range(second, second + (int(lengths[at]) - 1) // layout.LONGEST_SEQUENCE)
            before += len(lengths)
        return found

    def _index(self, spans: list[Span], entry: dict[str, Any]) -> Iterator[Chunk]:
        sequences, width = layout.sequences_in(entry), np.dtype(self.dtype).itemsize

        def stretches() -> Iterator[Numbers]:
            bounds = self._bounds(spans)
            return map(_divided, bounds) if "continued" in entry else bounds

        yield layout.index_header(self.dtype, sequences, entry["documents"])
        for bounds in stretches():
            yield np.diff(bounds).astype(layout.LENGTH).data
        for bounds in stretches():
            yield (bounds[:-1] * width).astype(layout.OFFSET, copy=False).data
        for row in range(0, sequences + 1, _ROWS):
            numbers = np.arange(row, min(row + _ROWS, sequences + 1), dtype=layout.OFFSET)
            if "continued" in entry:
                numbers = numbers[~np.isin(numbers, entry["continued"])]
            yield numbers.data


def _divided(bounds: Numbers) -> Numbers:
    """The bounds of documents, as those of sequences."""
    most, documents = layout.LONGEST_SEQUENCE, pairwise(bounds.tolist())
    starts = [start + at for start, stop in documents for at in range(0, stop - start or 1, most)]
    return np.array([*starts, bounds[-1]], np.int64)
