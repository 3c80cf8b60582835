"""Counting words on a cluster whose workers read their own parts, and merge what they count."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from lodestar.corpus.batch import Batch, stop
from lodestar.corpus.cluster import Cluster, Merged
from lodestar.corpus.parts import Part, Tally, with_true_lines
from lodestar.corpus.reading import CorpusReader, Progress
from lodestar.train.counts import WordCounts
from lodestar.train.cutting import Cutting

# Most words of one part recur in the next, so the caller gets far fewer from so many at once.
_PARTS_MERGED = 16


class _Words(NamedTuple):
    """The dump of some parts' words, and each one's tally. A part that was not found has none."""

    dump: bytes
    tallies: list[Tally | None]


@dataclass(frozen=True, slots=True)
class PartCounter:
    """How to read a part and to cut its words."""

    reader: CorpusReader
    cutting: Cutting
    engine: str
    skip_bad: bool

    def dumps(
        self, cluster: Cluster, parts: list[Part], total: Tally, progress: Progress
    ) -> Iterator[tuple[str, bytes]]:
        """The words of the parts, as dumps with their source's name. `total` is kept up."""
        groups, done, size = list(_groups(parts)), 0, sum(part.size for part in parts)
        results = cluster.map(Merged(self._read, self._merge), groups)
        for words, group in zip(results, groups, strict=True):
            yield group[0].origin, words.dump
            for part, tally in zip(group, words.tallies, strict=True):
                if tally is None:  # The worker shares no disk with this process.
                    dump, tally = with_true_lines(partial(self._count, cluster=cluster), part)
                    yield part.origin, dump
                total.add(part, tally)
                progress("reading", done := done + part.size, size)

    def _read(self, part: Part) -> _Words:
        if not part.is_here():
            return _Words(b"", [None])
        dump, tally = with_true_lines(self._count, part)
        return _Words(dump, [tally])

    def _count(self, part: Part, cluster: Cluster | None = None) -> tuple[bytes, Tally]:
        counts, tally = WordCounts(self.cutting, engine=self.engine), Tally()
        if cluster:
            counts.count_on(cluster, self._batches(part, tally))
        else:
            counts.count(self._batches(part, tally), 1)
        return counts.table.dump(), tally

    def _batches(self, part: Part, tally: Tally) -> Iterator[Batch]:
        for batch in self.reader.read(part, tally):
            for fault in batch.faults:
                (tally.skip if self.skip_bad else stop)(fault)
            yield batch

    def _merge(self, *results: _Words) -> _Words:
        if len(results) == 1:
            return results[0]
        table = WordCounts(self.cutting, engine=self.engine).table
        for words in results:
            table.add_dump(words.dump)
        return _Words(table.dump(), [tally for words in results for tally in words.tallies])


def _groups(parts: list[Part]) -> Iterator[list[Part]]:
    for _, run in groupby(parts, lambda part: part.origin):
        while group := list(islice(run, _PARTS_MERGED)):
            yield group
