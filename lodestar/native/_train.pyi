from array import array
from collections.abc import Callable, Mapping, Sequence, Set

import numpy as np
from numpy.typing import NDArray

class Cutting:
    def __init__(self, first: object, cutter: object, rest: object, /) -> None: ...

class WordTable:
    def count_lines(self, cutting: Cutting, lines: bytes, threads: int, /) -> None: ...
    def count_texts(self, cutting: Cutting, texts: list[str], threads: int, /) -> None: ...
    def settle(self, cutting: Cutting, threads: int, /) -> None: ...
    def add_table(self, other: WordTable, floor: int, /) -> None: ...
    def add_dump(self, dump: bytes, /) -> None: ...
    def dump(self) -> bytes: ...
    def __len__(self) -> int: ...
    def memory_bytes(self) -> int: ...
    def totals(self) -> tuple[int, int]: ...
    def form_counts(self, raw: bool, /) -> dict[int, int]: ...

class MergeRules:
    def __init__(
        self,
        vocab_size: int,
        min_frequency: int,
        max_length: int,
        likelihood: bool,
        prefix: str,
        banned: Set[str],
        budget: int,
        /,
    ) -> None: ...

class Lattice:
    def __init__(
        self, table: WordTable, raw: bool, max_length: int, min_frequency: int, seeds: int, /
    ) -> None: ...
    def __len__(self) -> int: ...
    def units(self, piece: int, /) -> list[int]: ...
    def occurrences(self) -> bytes: ...
    def expected(self, probabilities: NDArray[np.float64], threads: int, /) -> bytes: ...
    def detours(self, threads: int, /) -> bytes: ...
    def keep(self, marks: bytes, /) -> None: ...

def learn_from_table(
    table: WordTable,
    raw: bool,
    symbols: Mapping[int, int],
    consume: bool,
    tokens: Sequence[str],
    lengths: Sequence[int],
    rules: MergeRules,
    progress: Callable[[int], object],
    /,
) -> tuple[list[str], list[tuple[int, int]]]: ...
def learn_from_ids(
    ids: array[int],
    sizes: array[int],
    counts: array[int],
    tokens: Sequence[str],
    lengths: Sequence[int],
    rules: MergeRules,
    progress: Callable[[int], object],
    /,
) -> tuple[list[str], list[tuple[int, int]]]: ...
def greedy_uses(
    table: WordTable,
    raw: bool,
    opening: Sequence[bytes],
    continuing: Sequence[bytes],
    max_units: int,
    threads: int,
    /,
) -> list[int]: ...
