"""An encoding in the making: runs of tokens, and the windows that overflow from them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby
from typing import Any, NamedTuple

from lodestar.encoding import Column, Encoding
from lodestar.finish.sources import Inserted, Source, Text
from lodestar.finish.trimming import Trim, trimmed
from lodestar.tokens import Span

# A pair's windows are a product, and a stride close to the length multiplies the tokens.
MAX_OVERFLOW_WINDOWS = 2**20
MAX_OVERFLOW_TOKENS = 2**27
# Windows that combine two texts, or two places of one, grow as a power of the text's length.
MAX_COMBINED_WINDOWS = 2**16
# A window costs by its runs, so a template that makes several times this many gets fewer.
_USUAL_RUNS = 4


class Run(NamedTuple):
    """The tokens `start` to `stop` of a source. `special` is their special tokens mask."""

    source: Source
    start: int
    stop: int
    type_id: int
    special: int = 0
    trims: tuple[Trim, ...] = ()

    def column(self, name: Column) -> list[Any]:
        """A new list of one field."""
        match name:
            case "type_ids":
                return [self.type_id] * (self.stop - self.start)
            case "special_tokens_mask":
                return [self.special] * (self.stop - self.start)
            case "attention_mask":
                attended = not isinstance(self.source, Inserted) or self.source.attended
                return [int(attended)] * (self.stop - self.start)
            case "offsets" if self.trims:
                return self._trimmed_offsets()
        return self.source.field(name)[self.start : self.stop]

    def kernel_trims_it(self) -> bool:
        """The kernel trims at most once, and treats the first token of the whole text apart."""
        return len(self.trims) < 2 and all(
            not trim.add_prefix_space or (trim.opens and self.start == 0) for trim in self.trims
        )

    def _trimmed_offsets(self) -> list[Span]:
        if self.kernel_trims_it() and isinstance(self.source, Text):
            whole = self.source.kernel_offsets(self.trims[0].add_prefix_space)
            if whole is not None:
                return whole[self.start : self.stop]
        offsets = self.source.field("offsets")[self.start : self.stop]
        for trim in self.trims:
            offsets = trimmed(offsets, self.column("tokens"), trim)
        return offsets


class Overflow(NamedTuple):
    """`size` windows that are not made until they are read, and the edits that each is owed."""

    size: int
    make: Callable[[], Iterable["Part"]]
    edits: tuple[Callable[["Part"], "Part"], ...] = ()
    is_product: bool = False


@dataclass(slots=True)
class Part:
    """What the oracle calls an encoding. `ranges` are the positions of each text's tokens."""

    runs: tuple[Run, ...]
    ranges: Mapping[int, range]
    overflow: Overflow | None = None

    @classmethod
    def of(cls, source: Source, type_id: int) -> "Part":
        """All the tokens of a source."""
        return cls((Run(source, 0, len(source), type_id, int(isinstance(source, Inserted))),), {})

    def __len__(self) -> int:
        return sum([run.stop - run.start for run in self.runs])

    def typed(self, type_id: int) -> "Part":
        """With one type id throughout. The windows keep theirs."""
        runs = [
            run if run.type_id == type_id else run._replace(type_id=type_id) for run in self.runs
        ]
        return Part(tuple(runs), self.ranges, self.overflow)

    def numbered(self, sequence: int) -> "Part":
        """Marked as text number `sequence`, on top of any earlier mark."""
        return Part(self.runs, {**self.ranges, sequence: range(len(self))}, self.overflow)

    def throughout(self, edit: Callable[["Part"], "Part"]) -> "Part":
        """With an edit made to this part and to each of its windows."""
        edited = edit(self)
        if self.overflow is None:
            return edited
        overflow = self.overflow._replace(edits=(*self.overflow.edits, edit))
        return Part(edited.runs, edited.ranges, overflow)

    def windows(self) -> Iterator["Part"]:
        """The parts that overflow from this one."""
        if self.overflow is not None:
            for window in self.overflow.make():
                yield reduce(Part.throughout, self.overflow.edits, window)

    def encoding(self) -> Encoding:
        """The finished encoding."""
        return Encoding(self.column("ids"), self)

    def layout(self, text: str, count: int) -> "Part":
        return self

    def quick_offsets(self, text: str) -> None:
        return None

    def column(self, name: Column) -> list[Any]:
        values: list[Any] = []
        for run in self.runs:
            if values:
                values += run.column(name)
            else:
                values = run.column(name)
        return values

    def overflowing(self) -> list[Encoding]:
        size = self.overflow.size if self.overflow else 0
        is_product = self.overflow is not None and self.overflow.is_product
        most = MAX_COMBINED_WINDOWS if is_product else MAX_OVERFLOW_WINDOWS
        most //= max(len(self.runs) // _USUAL_RUNS, 1)
        if size > most or size * len(self) > MAX_OVERFLOW_TOKENS:
            raise ValueError(
                f"the overflowing windows, of {len(self):,} tokens each, are past the limit of "
                f"{most:,} windows or {MAX_OVERFLOW_TOKENS:,} tokens in all. "
                "Lower the stride, raise max_length or encode shorter texts."
            )
        return [window.encoding() for window in self.windows()]


def join(parts: Iterable[Part]) -> Part:
    """The parts end to end. The windows are every other choice of one window from each part."""
    groups: list[Part] = []
    for overflows, group in groupby(parts, lambda part: part.overflow is not None):
        members = list(group)
        groups += members if overflows else [_end_to_end(members)]
    return reduce(_merge, groups) if groups else Part((), {})


def _end_to_end(parts: Iterable[Part]) -> Part:
    runs: list[Run] = []
    ranges = {}
    length = 0
    for part in parts:
        runs += part.runs
        for sequence, span in part.ranges.items():
            ranges[sequence] = range(span.start + length, span.stop + length)
        length += len(part)
    return Part(tuple(runs), ranges)


def _merge(left: Part, right: Part) -> Part:
    merged = _end_to_end((left, right))
    lefts, rights = (part.overflow.size if part.overflow else 0 for part in (left, right))
    if lefts or rights:
        size = (lefts + 1) * (rights + 1) - 1
        is_product = bool(lefts and rights) or any(
            part.overflow.is_product for part in (left, right) if part.overflow
        )
        merged.overflow = Overflow(size, partial(_merged_windows, left, right), (), is_product)
    return merged


def _merged_windows(left: Part, right: Part) -> Iterator[Part]:
    rights = list(right.windows())
    for window in left.windows():
        for other in (right, *rights):
            yield _merge(window, other)
    for other in rights:
        yield _merge(left, other)
