"""Which documents are held out for validation, and how often each of the others is packed.

Those with the lowest hashes of their ids are held out. So equal documents are on one side, and
weights repeat only what is left.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lodestar.corpus.cluster import Cluster
from lodestar.corpus.mixing import in_fraction
from lodestar.corpus.reading import Progress
from lodestar.packing.runs import KEY, HeldDocuments, Run, Span, Workspace, scrambled

# Spans in order, each with the name of its source.
Sourced = list[tuple[str, Span]]

_BIN_BITS = 10
# How far whole documents may leave a source from its weight.
_WEIGHT_TOLERANCE = 0.2


class TooFewDocuments(ValueError):
    """The corpus cannot give what was asked, so a run is not worth resuming."""


def too_few(problem: str) -> TooFewDocuments:
    return TooFewDocuments(
        f"{problem}. A text file is one document, unless --documents (documents=) is paragraphs "
        "or lines"
    )


def check_enough(documents: int, shuffle: int | None, validation: float | None) -> None:
    has = f"the corpus has {_documents(documents)}"
    if shuffle is not None and documents < 2:
        raise too_few(f"{has}, which is too few to shuffle")
    if validation and not 0 < round(documents * validation) < documents:
        raise too_few(f"{has}, which is too few to set {validation:g} of them aside")


def _documents(number: int) -> str:
    return f"{number:,} document" + "s" * (number != 1)


class _Group(NamedTuple):
    number: int
    source: str
    first: int
    """The number of its first document in its source."""
    documents: int
    spans: list[Span]


def selected(
    work: Workspace,
    workers: Cluster,
    read: Sourced,
    times: Mapping[str, float],
    validation: float | None,
    progress: Progress,
) -> tuple[Sourced, Sourced]:
    """What to train on, in passes over the corpus with the fractions last; and what is held out."""
    groups = list(_groups(work, read))
    totals = {group.source: group.first + group.documents for group in groups}
    for source, total in totals.items():
        _check_weight(source, times[source], total)
    limit = _highest_held_out(work, workers, groups, validation) if validation else None
    rewritten = [group for group in groups if validation or times[group.source] % 1]
    parts = {}
    tasks = ((group, times[group.source], totals[group.source]) for group in rewritten)
    for number, made in workers.map(partial(_select, work, limit), tasks):
        parts[number] = [[Run(*run).whole()] if run else [] for run in made]
        progress("selecting", len(parts), len(rewritten))
    kept, extra, held_out = Sourced(), Sourced(), Sourced()
    for group in groups:
        found = parts.get(group.number, [group.spans, [], []])
        for side, spans in zip((kept, extra, held_out), found, strict=True):
            side += ((group.source, span) for span in spans)
    if not (kept or extra):
        raise too_few("these weights leave no document to train on")
    return [*_repeated(kept, times), *extra], held_out


def _groups(work: Workspace, read: Sourced) -> Iterator[_Group]:
    number, before = 0, Counter[str]()
    for source, entries in groupby(read, itemgetter(0)):
        for spans in work.groups(span for _, span in entries):
            documents = sum(span.documents for span in spans)
            yield _Group(number, source, before[source], documents, spans)
            number += 1
            before[source] += documents


def _check_weight(source: str, times: float, documents: int) -> None:
    wanted = times * documents
    if abs(round(wanted) - wanted) > _WEIGHT_TOLERANCE * wanted:
        has = _documents(documents)
        raise too_few(f"{source} has {has}, which is too few to count {times:.3g} times")


def _repeated(kept: Sourced, times: Mapping[str, float]) -> Iterator[tuple[str, Span]]:
    left = [(source, span._replace(is_shared=times[source] >= 2)) for source, span in kept]
    passes = 1
    while left := [entry for entry in left if times[entry[0]] >= passes]:
        yield from left
        passes += 1


def _select(
    work: Workspace, limit: int | None, task: tuple[_Group, float, int]
) -> tuple[int, list[Any]]:
    """The runs of what each whole pass takes, of what the fraction takes, and of the held-out."""
    group, times, total = task

    def select() -> list[Run | None]:
        held, (whole, fraction) = HeldDocuments(work, group.spans), divmod(times, 1)
        is_out = np.zeros(group.documents, bool)
        if limit is not None:
            is_out = _hashes(work, group) <= np.uint64(limit)
        is_extra = in_fraction(fraction, range(group.first, group.first + group.documents), total)
        sides = {"kept": ~is_out & (whole > 0), "extra": ~is_out & is_extra, "out": is_out}
        return [
            held.write(f"{side}-{group.number}", np.flatnonzero(chosen)) if chosen.any() else None
            for side, chosen in sides.items()
        ]

    return group.number, work.once(f"selected-{group.number}", select, group.spans)


def _highest_held_out(work: Workspace, workers: Cluster, groups: list[_Group], share: float) -> int:
    """The hash up to which that share lies. Counts find its bin, and only that bin is collected."""
    counts = np.zeros(1 << _BIN_BITS, np.int64)
    for found in workers.map(partial(_count_hashes, work), groups):
        counts += found
    total = int(counts.sum())
    wanted = round(total * share)
    chosen = int(counts.cumsum().searchsorted(wanted))
    in_bin = Counter[int]()
    for repeats in workers.map(partial(_hashes_in_bin, work, chosen), groups):
        in_bin.update(repeats)
    taken = int(counts[:chosen].sum())
    taken_up_to = {(chosen << 64 - _BIN_BITS) - 1: taken}
    for value in sorted(in_bin):
        taken_up_to[value] = taken = taken + in_bin[value]
    if not (limits := [limit for limit, count in taken_up_to.items() if 0 < count < total]):
        raise too_few("the corpus's documents are all the same, so none can be set aside")
    return min(limits, key=lambda limit: abs(taken_up_to[limit] - wanted))


def _count_hashes(work: Workspace, group: _Group) -> Any:
    def hashed() -> Any:
        hashes = scrambled(HeldDocuments(work, group.spans).checksums())
        work.store.write(work.path(f"hashes-{group.number}"), [hashes.astype(KEY).data])
        return np.bincount(_bins(hashes), minlength=1 << _BIN_BITS).tolist()

    return work.once(f"hashes-{group.number}", hashed)


def _hashes_in_bin(work: Workspace, chosen: int, group: _Group) -> Counter[int]:
    hashes = _hashes(work, group)
    return Counter(hashes[_bins(hashes) == chosen].tolist())


def _hashes(work: Workspace, group: _Group) -> NDArray[np.uint64]:
    return work.values(f"hashes-{group.number}", KEY, 0, group.documents)


def _bins(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - _BIN_BITS)).astype(np.int64)
