"""Which documents are held out for validation, and how often each of the others is packed.

Those with the lowest hashes of their ids are held out. So equal documents are on one side, and
weights repeat only what is left.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lodestar.corpus.cluster import Cluster
from lodestar.corpus.mixing import in_fraction
from lodestar.corpus.reading import Progress
from lodestar.packing.runs import (
    KEY,
    HeldDocuments,
    Run,
    Share,
    Sourced,
    Span,
    Workspace,
    counted,
    scrambled,
)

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
    """Documents that count alike. `source` is the first of theirs."""

    number: int
    source: str
    first: int
    """The number of its first document in its source, if that counts other than once."""
    documents: int
    sourced: list[Sourced]

    @property
    def spans(self) -> list[Span]:
        return [each.span for each in self.sourced]

    @property
    def shares(self) -> list[Share]:
        return [share for each in self.sourced for share in each.shares]


def selected(
    work: Workspace,
    workers: Cluster,
    read: list[Sourced],
    times: Mapping[str, float],
    validation: float | None,
    progress: Progress,
) -> tuple[list[Sourced], list[Sourced]]:
    """What to train on, in passes over the corpus with the fractions last; and what is held out."""
    groups = list(_groups(work, read, times))
    totals = {group.source: group.first + group.documents for group in groups}
    for source, total in totals.items():
        _check_weight(source, times[source], total)
    limit = _highest_held_out(work, workers, groups, validation) if validation else None
    rewritten = [group for group in groups if validation or times[group.source] % 1]
    tasks = ((group, times[group.source], totals[group.source]) for group in rewritten)
    sides = {group.number: [group.sourced, [], []] for group in groups}
    for done, (number, made) in enumerate(workers.map(partial(_select, work, limit), tasks), 1):
        sides[number] = made
        progress("selecting", done, len(rewritten))
    kept, extra, held_out = ([s for made in sides.values() for s in made[at]] for at in range(3))
    if not (kept or extra):
        raise too_few("these weights leave no document to train on")
    return [*_repeated(kept, times), *extra], held_out


def _groups(work: Workspace, read: list[Sourced], times: Mapping[str, float]) -> Iterator[_Group]:
    def weighted_source(each: Sourced) -> str | None:
        return None if times[source := each.shares[0].source] == 1 else source

    number, before = 0, Counter[str]()
    for _, alike in groupby(read, weighted_source):
        left = iter(some := list(alike))
        for spans in work.groups(each.span for each in some):
            sourced, documents = list(islice(left, len(spans))), counted(spans)["documents"]
            source = sourced[0].shares[0].source
            yield _Group(number, source, before[source], documents, sourced)
            number += 1
            before[source] += documents


def _check_weight(source: str, times: float, documents: int) -> None:
    wanted = times * documents
    if abs(round(wanted) - wanted) > _WEIGHT_TOLERANCE * wanted:
        has = _documents(documents)
        raise too_few(f"{source} has {has}, which is too few to count {times:.3g} times")


def _repeated(kept: list[Sourced], times: Mapping[str, float]) -> Iterator[Sourced]:
    weighted = [(times[shares[0].source], span, shares) for span, shares in kept]
    left = [(w, Sourced(span._replace(is_shared=w >= 2), shares)) for w, span, shares in weighted]
    passes = 1
    while left := [(weight, each) for weight, each in left if weight >= passes]:
        yield from (each for _, each in left)
        passes += 1


def _select(
    work: Workspace, limit: int | None, task: tuple[_Group, float, int]
) -> tuple[int, list[list[Sourced]]]:
    """What each whole pass takes of a group, what the fraction takes, and what is held out."""
    group, times, total = task

    def select() -> list[Any]:
        held, (whole, fraction) = HeldDocuments(work, group.spans), divmod(times, 1)
        is_out = np.zeros(group.documents, bool)
        if limit is not None:
            is_out = _hashes(work, group) <= np.uint64(limit)
        is_extra = in_fraction(fraction, range(group.first, group.first + group.documents), total)
        sides = {"kept": ~is_out & (whole > 0), "extra": ~is_out & is_extra, "out": is_out}
        return [_written(held, group, side, chosen) for side, chosen in sides.items()]

    def sourced(run: Any, documents: list[int], tokens: list[int]) -> Sourced:
        sources = (share.source for share in group.shares)
        return Sourced(Run(*run).whole(), list(map(Share, sources, documents, tokens)))

    made = work.once(f"selected-{group.number}", select, group.spans)
    return group.number, [[sourced(*side)] if side else [] for side in made]


def _written(held: HeldDocuments, group: _Group, side: str, chosen: NDArray[np.bool_]) -> Any:
    """The run of the chosen documents, and how many documents and tokens it has of each share."""
    if not len(order := np.flatnonzero(chosen)):
        return None
    bounds = order.searchsorted([0, *accumulate(share.documents for share in group.shares)])
    tokens = np.append(0, held.lengths[order].cumsum())[bounds]
    run = held.write(f"{side}-{group.number}", order)
    return run, np.diff(bounds).tolist(), np.diff(tokens).tolist()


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
