"""A shuffle of more than memory holds: each document gets a key from the seed, and they are sorted.

A pass sorts each group that a task can hold. The next one collects from all of those the documents
whose keys begin with the same byte, and so on until each such pile is one group. No two keys are
equal, so the order depends on nothing but the seed and the number of documents.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lodestar.corpus.cluster import Cluster
from lodestar.corpus.reading import Progress
from lodestar.packing import runs
from lodestar.packing.runs import HeldDocuments, Numbers, Run, Span, Workspace, scrambled

_BYTE_VALUES = 256
# The first bytes of the lowest key that a pile may hold.
_Pile = tuple[int, ...]


class _Task(NamedTuple):
    name: str
    pile: _Pile
    group: list[Span]
    first: int = 0
    """In the first pass, the number of the group's first document among all."""


class _Sorted(NamedTuple):
    """A run, and how many documents and tokens lie before each value of the keys' next byte."""

    run: Run
    documents: Numbers
    tokens: Numbers

    def between(self, low: int, high: int) -> Span:
        tokens, documents = self.tokens.item, self.documents.item
        return Span(self.run, tokens(low), tokens(high), documents(low), documents(high))


def shuffled(
    work: Workspace, workers: Cluster, name: str, spans: list[Span], seed: int, progress: Progress
) -> list[Span]:
    """The same documents in the seed's order. The runs that held them are removed."""
    total, finished = sum(span.tokens for span in spans), dict[_Pile, Run]()
    tasks = _first_tasks(work, name, spans)
    spent = {span.run for span in spans if span.is_shared}
    while True:
        piles, done = defaultdict[_Pile, list[_Sorted]](list), 0
        for pile, made in workers.map(partial(_sort, work, seed), tasks):
            piles[pile].append(made)
            progress("shuffling", done := done + made.run.tokens, total)
        list(workers.map(work.discard, spent))
        finished |= {pile: made[0].run for pile, made in piles.items() if len(made) == 1}
        if not (divided := {pile: made for pile, made in piles.items() if len(made) > 1}):
            return [finished[pile].whole() for pile in sorted(finished)]
        spent = {each.run for made in divided.values() for each in made}
        tasks, total = _next_tasks(work, name, divided), sum(run.tokens for run in spent)


def keys_of(seed: int, first: int, count: int) -> NDArray[np.uint64]:
    salts = np.frombuffer(hashlib.sha256(b"%d" % seed).digest(), runs.KEY)
    numbers = np.arange(first, first + count, dtype=np.uint64)
    return scrambled(scrambled(numbers + salts[0]) ^ salts[1])


def _first_tasks(work: Workspace, name: str, spans: list[Span]) -> Iterator[_Task]:
    first = 0
    for number, group in enumerate(work.groups(spans)):
        yield _Task(f"{name}-{number}", (), group, first)
        first += sum(span.documents for span in group)


def _next_tasks(work: Workspace, name: str, piles: dict[_Pile, list[_Sorted]]) -> Iterator[_Task]:
    """Neighbouring values of the byte share a pile, as far as they fit one group."""
    for pile, made in piles.items():
        before = np.sum([work.memory_for(each.tokens, each.documents) for each in made], axis=0)
        low = 0
        while low < _BYTE_VALUES:
            fitting = np.searchsorted(before, before[low] + runs.GROUP_BYTES, "right") - 1
            high, inner = max(int(fitting), low + 1), (*pile, low)
            spans = (span for each in made if (span := each.between(low, high)).documents)
            for number, group in enumerate(work.groups(spans)):
                yield _Task(f"{name}-{bytes(inner).hex()}-{number}", inner, group)
            low = high


def _sort(work: Workspace, seed: int, task: _Task) -> tuple[_Pile, _Sorted]:
    def sort() -> tuple[Run, list[int], list[int]]:
        held = HeldDocuments(work, task.group)
        keys = work.keys(task.group) if task.pile else keys_of(seed, task.first, len(held.lengths))
        order = keys.argsort()
        keys = keys[order]
        next_bytes = (keys << np.uint64(8 * len(task.pile))) >> np.uint64(56)
        documents = next_bytes.searchsorted(np.arange(_BYTE_VALUES + 1, dtype=np.uint64))
        tokens = np.append(0, held.lengths[order].cumsum())[documents]
        return held.write(task.name, order, keys), documents.tolist(), tokens.tolist()

    run, documents, tokens = work.once(task.name, sort, task.group)
    return task.pile, _Sorted(Run(*run), np.array(documents, np.int64), np.array(tokens, np.int64))
