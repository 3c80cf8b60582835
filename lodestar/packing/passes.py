"""The caller's work: it hands out the tasks of each pass, and makes manifests of their receipts.

Parts are encoded; documents are held out, repeated and shuffled, if that is asked; shards are
written. Threads and a cluster's workers get the same tasks.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lodestar.corpus import BadRecord
from lodestar.corpus.cluster import Cluster, Threads
from lodestar.corpus.mixing import Mixture
from lodestar.corpus.reading import CorpusReader, Progress
from lodestar.corpus.sources import CorpusSource
from lodestar.packing import layout
from lodestar.packing.first_pass import Encode, FirstPass, PartEncoder, check_seen, parts_of
from lodestar.packing.folder import Record, has_begun, staged_prefix
from lodestar.packing.runs import HeldRuns, Share, Sourced, Span, Unshared, Workspace, counted
from lodestar.packing.selection import TooFewDocuments, check_enough, selected
from lodestar.packing.shuffling import shuffled
from lodestar.packing.writer import ShardWriter, cut

_SOURCES_LOOKED_FOR = 16


def short_names(sources: list[str]) -> dict[str, str]:
    """What a manifest calls the sources: by their last steps, if those tell them apart."""
    names = {source: Path(source).name or source for source in sources}
    return names if len(set(names.values())) == len(names) else {name: name for name in names}


@dataclass(slots=True)
class Passes:
    """`head` is what begins each manifest."""

    head: Record
    files: list[CorpusSource]
    mixture: Mixture
    reader: CorpusReader
    encode: Encode
    part_bytes: int
    threads: Threads
    cluster: Cluster | None
    progress: Progress
    is_quick: bool
    """Whether the kernel does all the encoding, so that a shard takes seconds."""
    relays: bool = False
    """Whether this process reads and writes everything, and the workers only encode."""

    @property
    def is_all_files(self) -> bool:
        return all(file.size is not None for file in self.files)

    @property
    def workers(self) -> Cluster:
        """Who reads and writes."""
        return self.cluster if self.cluster and not self.relays else self.threads

    def run(self, work: Workspace) -> dict[str, Record]:
        """The manifest for each folder of the pack, once all their shards are in the workspace."""
        options = self.head["options"]
        self.relays = not (self.is_all_files and self._is_shared(work))
        is_plain = self.mixture.is_plain and options["shuffle"] is None
        is_plain &= not options["validation"]
        if is_plain and self._may_hold(work):
            work = replace(work, held=HeldRuns())
        encoder = PartEncoder(
            work, self.reader, self.encode, options["skip_bad"], self.is_all_files
        )
        parts = parts_of(self.files, self.mixture, self.reader.documents, self.part_bytes)
        read = FirstPass(encoder, parts, self.progress)
        with closing(read.run(self.cluster or self.threads, self._largest_task())) as spans:
            if is_plain:
                shards = self._shards(work, "", spans)
                self._check(read)
                return {"": self._manifest(read, self.mixture.weights, read.spans, shards)}
            list(spans)
        self._check(read)
        return self._mixed(work, read)

    def _may_hold(self, work: Workspace) -> bool:
        """Holding runs saves writing ids twice. A resumed call then encodes the open shard again,
        and each part that a shard ends in. It holds nothing itself, so it always gets further."""
        has_large_shards = self.head["options"]["shard_tokens"] >= 4 * self.part_bytes
        return self.is_quick and has_large_shards and not (self.cluster or has_begun(work))

    def _is_shared(self, work: Workspace) -> bool:
        if self.cluster:
            firsts = list({file.origin: file for file in reversed(self.files)}.values())
            try:
                self.cluster.on_each_node(partial(_check_node, work, firsts[:_SOURCES_LOOKED_FOR]))
            except Unshared as error:
                relayed = "this process reads and writes everything, so more nodes add little"
                warnings.warn(f"{relayed}: {error}", stacklevel=5)
                return False
        return True

    def _largest_task(self) -> float:
        """One thread would be left alone with a large file that cannot be divided."""
        if self.relays:
            return -1
        return math.inf if self.cluster else 2 * self.part_bytes

    def _check(self, read: FirstPass) -> None:
        self.reader.check_field_was_used(self.files, read.tally.has_records)
        if not (documents := sum(span.documents for span, _ in read.spans)):
            faults = "".join(f". {_portable(fault)}" for fault in read.tally.first_skipped[:1])
            raise TooFewDocuments(f"the corpus holds no documents{faults}")
        check_enough(documents, self.head["options"]["shuffle"], self.head["options"]["validation"])

    def _mixed(self, work: Workspace, read: FirstPass) -> dict[str, Record]:
        seed, share = self.head["options"]["shuffle"], self.head["options"]["validation"]
        sizes = {name: counted(some)["tokens"] for name, some in _by_source(read.spans).items()}
        times = self.mixture.times(sizes)
        kept, held_out = selected(work, self.workers, read.spans, times, share, self.progress)
        sides = [("", kept, times)]
        if share:
            sides.append((layout.VALIDATION, held_out, {n: float(w > 0) for n, w in times.items()}))
        manifests = {}
        for folder, sourced, weights in sides:
            spans = [span for span, _ in sourced]
            if seed is not None:
                name = staged_prefix(folder) + "sorted"
                spans = shuffled(work, self.workers, name, spans, seed, self.progress)
            shards = self._shards(work, folder, spans)
            manifests[folder] = self._manifest(read, weights, sourced, shards)
        if share:
            manifests[""]["validation"] = counted([span for span, _ in held_out])
        return manifests

    def _shards(self, work: Workspace, folder: str, spans: Iterable[Span]) -> list[Record]:
        """The spans are a list, or come as they are encoded."""
        head = self.head
        write = ShardWriter(work, staged_prefix(folder), head["dtype"], layout.has_masks(head))
        shards = cut(work, spans, head["options"]["shard_tokens"])
        if not isinstance(spans, list) and self.workers is self.threads:
            return list(map(write, shards))  # This thread is idle, and need not wait for the last.
        total, written, done = isinstance(spans, list) and counted(spans)["tokens"], [], 0
        for shard in self.workers.map(write, ((number, list(its)) for number, its in shards)):
            written.append(shard)
            if total:
                self.progress("writing", done := done + shard["tokens"], total)
        return written

    def _manifest(
        self, read: FirstPass, times: dict[str, float], packed: list[Sourced], shards: list[Record]
    ) -> Record:
        counts = ["documents", "tokens", *["trained_tokens"] * layout.has_masks(self.head)]
        found, given = _by_source(read.spans), _by_source(packed)
        sources = [
            {"name": name, **counted(given[source]), "times": times[source]}
            | {"read": counted(found[source])}
            for source, name in short_names(list(self.mixture.weights)).items()
        ]
        return self.head | {
            **{key: sum(shard[key] for shard in shards) for key in counts},
            "empty_records": read.empty,
            "skipped_records": read.tally.skipped,
            "first_skipped": list(map(_portable, read.tally.first_skipped)),
            "sources": sources,
            "shards": shards,
        }


def _check_node(work: Workspace, files: list[CorpusSource]) -> None:
    work.check_claim()
    check_seen(files)


def _by_source(sourced: list[Sourced]) -> defaultdict[str, list[Share]]:
    shares = defaultdict(list)
    for each in sourced:
        for share in each.shares:
            shares[share.source].append(share)
    return shares


def _portable(fault: BadRecord) -> str:
    return str(BadRecord(Path(fault.source).name, fault.line, fault.reason, fault.unit))
