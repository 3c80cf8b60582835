"""A trainer's corpus: its text and its saved word counts, each source as often as it counts."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, compress, groupby
from pathlib import Path
from typing import Any

from lodestar._util.files import PathLike
from lodestar.corpus import Batch, Corpus, Cuts
from lodestar.corpus.batch import OnBad, stop
from lodestar.corpus.cluster import Cluster
from lodestar.corpus.mixing import Mixture, in_fraction, mixed
from lodestar.corpus.parts import Part, Tally, plan
from lodestar.corpus.reading import CorpusReader, pages_of
from lodestar.corpus.sources import CorpusSource, sources_of
from lodestar.corpus.storage import Url, name_of, url_of
from lodestar.train.counts import SUFFIX, WordCounts
from lodestar.train.cutting import Cutting
from lodestar.train.options import TrainerOptions
from lodestar.train.workers import PartCounter

# A source's name, and a stretch of its words.
_Counted = tuple[str, WordCounts]

_SAMPLE_CHARACTERS = 100_000


class TrainingCorpus:
    """It is read once. `tally` then has what was skipped."""

    def __init__(self, corpus: Corpus | WordCounts, options: TrainerOptions) -> None:
        self._options = options
        self._saved, self._text = _sorted_out(corpus, options.engine)
        self._files: list[CorpusSource] = []
        self._mixture = Mixture({})
        self._is_mixed = bool(options.weights) or options.temperature is not None
        self._sizes: Counter[str] = Counter()
        self.counted: Cutting | None = self._saved[0].content.cutting if self._saved else None
        """How its saved word counts were cut, if it has any."""
        self.tally = Tally()
        self._opening: Batch | None = None

    def _list(self) -> None:
        """Left until reading begins, so that a wrong option never waits for a large folder."""
        options, saved = self._options, self._saved
        files = []
        if self._text is not None:
            files = sources_of(self._text, options.field, options.format, options.cluster)
        named, self._mixture = mixed([*saved, *files], options.weights, options.temperature)
        if not self._is_mixed:  # As one source, it is counted into one table.
            named = [replace(source, origin="") for source in named]
        self._saved, self._files = named[: len(saved)], named[len(saved) :]

    @property
    def sources(self) -> list[dict[str, Any]]:
        """Each source's part in what was read, under weights or a temperature."""
        times, shares = self._mixture.times(self._sizes), self._mixture.shares(self._sizes)
        return [
            {"source": name, "bytes": self._sizes[name], "times": times[name], "share": share}
            for name, share in shares.items()
            if self._is_mixed
        ]

    def opening(self) -> list[str]:
        """The first documents. If workers read them, they are read again here."""
        if self._opening is None and all(file.size is not None for file in self._files):
            batches = self._reader(Cuts.keeping_ids()).batches(self._files)
            self._opening = next((batch for batch in batches if batch.size), None)
        sample, room = [], _SAMPLE_CHARACTERS
        for text in self._opening.documents() if self._opening else ():
            if room <= 0:
                break
            sample.append(text[:room])
            room -= len(text)
        return sample

    def batches(self, cuts: Cuts | None, documents: str | None = None) -> Iterator[Batch]:
        """The text, each source once, as this process reads it."""
        progress = partial(self._options.progress, "reading")
        on_bad: OnBad = self.tally.skip if self._options.skip_bad else stop
        for batch in self._reader(cuts, documents).batches(self._files, progress=progress):
            for fault in batch.faults:
                on_bad(fault)
            if self._opening is None and batch.size:
                self._opening = batch
            yield batch

    def pages(self, size: int, is_kept: Callable[[str], object]) -> list[str]:
        """The text in pages, each as often as its source counts."""
        self._list()
        pages: dict[str, list[str]] = {}
        for name, batches in groupby(self.batches(Cuts.keeping_ids()), self._source_of):
            pages.setdefault(name, []).extend(filter(is_kept, pages_of(batches, size)))
        if not self._is_mixed:
            return pages.get("", [])
        self._sizes.update({name: sum(map(len, map(str.encode, pages[name]))) for name in pages})
        times = self._mixture.times(self._sizes)
        return [page for name in pages for page in _repeated(pages[name], times[name])]

    def count(self, cutting: Cutting, batches: Iterable[Batch] | None = None) -> WordCounts:
        """The words of it all. `batches` stand for the text, if it must pass through the caller."""
        self._list()
        counted = self._count_text(cutting, batches)
        if self._is_mixed:
            return self._weighed(cutting, chain(self._take_saved(cutting), counted))
        total = self._no_words(cutting)
        for _, counts in self._take_saved(cutting):
            total += counts
        for _, counts in counted:
            counts += total  # The text's table is ours to fill, and mostly the larger.
            total = counts
        return total

    def _take_saved(self, cutting: Cutting) -> Iterator[_Counted]:
        """One at a time, since there may be many."""
        while self._saved:
            source = self._saved.pop(0)
            counts = _loaded(source.content, self._options.engine)
            counts.check_cut_like(cutting)
            yield source.origin, counts

    def _count_text(self, cutting: Cutting, batches: Iterable[Batch] | None) -> Iterator[_Counted]:
        options = self._options
        cuts = Cuts.keeping_words(cutting.normalizer, cutting.pre_tokenizer)
        planned = partial(plan, self._files, options.documents, cut_documents=not options.skip_bad)
        if options.cluster and batches is None and (parts := planned()):
            yield from self._count_parts(cutting, self._reader(cuts), options.cluster, parts)
            return
        text = self.batches(cuts) if batches is None else batches
        for name, run in groupby(text, self._source_of):
            counts = self._no_words(cutting)
            if options.cluster:
                counts.count_on(options.cluster, run)
            else:
                counts.count(run, options.workers)
            yield name, counts

    def _count_parts(
        self, cutting: Cutting, reader: CorpusReader, cluster: Cluster, parts: list[Part]
    ) -> Iterator[_Counted]:
        options = self._options
        counter = PartCounter(reader, cutting, options.engine, options.skip_bad)
        dumps = counter.dumps(cluster, parts, self.tally, options.progress)
        for name, run in groupby(dumps, lambda each: each[0]):
            counts = self._no_words(cutting)
            for _, dump in run:
                counts.table.add_dump(dump)
            yield name, counts
        reader.check_field_was_used(self._files, self.tally.has_records)

    def _weighed(self, cutting: Cutting, counted: Iterable[_Counted]) -> WordCounts:
        """A source's counts are scaled once it is whole, so how it was divided plays no part."""
        dumps: dict[str, bytes] = {}
        for name, run in groupby(counted, lambda each: each[0]):
            whole = self._no_words(cutting)
            whole.table.add_dump(dumps.pop(name, b""))
            for _, counts in run:
                whole += counts
            dumps[name], self._sizes[name] = whole.table.dump(), whole.table.totals()[1]
        total = self._no_words(cutting)
        for name, times in self._mixture.times(self._sizes).items():
            total.table.add_dump(dumps.pop(name, b""), times)
        return total

    def _source_of(self, batch: Batch) -> str:
        return self._files[batch.end.source].origin

    def _no_words(self, cutting: Cutting) -> WordCounts:
        return WordCounts(cutting, engine=self._options.engine)

    def _reader(self, cuts: Cuts | None, documents: str | None = None) -> CorpusReader:
        options = self._options
        return CorpusReader(documents or options.documents, options.field, options.format, cuts)


def _repeated(pages: list[str], times: float) -> list[str]:
    whole, fraction = divmod(times, 1)
    is_extra = in_fraction(fraction, range(len(pages)), len(pages)) if pages else ()
    return [*pages * int(whole), *compress(pages, is_extra)]


def _sorted_out(corpus: Corpus | WordCounts, engine: str) -> tuple[list[CorpusSource], Any]:
    """The word counts in a corpus, and the rest, if any."""
    parts: Any = corpus
    if isinstance(corpus, str):
        parts = [Url(corpus) if url_of(corpus) else Path(corpus)]
    elif not isinstance(corpus, list | tuple):
        parts = [corpus]
    saved: list[CorpusSource] = []
    for part in filter(_is_counts, parts):
        name = "<WordCounts>" if isinstance(part, WordCounts) else name_of(part)
        # The first is needed at once, for how its words were cut.
        saved.append(CorpusSource(name, part if saved else _loaded(part, engine), origin=name))
    if not saved:
        return [], corpus
    return saved, [part for part in parts if not _is_counts(part)] or None


def _loaded(saved: PathLike | WordCounts, engine: str) -> WordCounts:
    return saved if isinstance(saved, WordCounts) else WordCounts.load(saved, engine=engine)


def _is_counts(part: object) -> bool:
    if isinstance(part, os.PathLike):
        return (path := Path(name_of(part))).suffix.lower() == SUFFIX and not path.is_dir()
    return isinstance(part, WordCounts)
