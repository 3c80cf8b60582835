"""Filling encodings up to one length."""

from collections.abc import Iterable
from functools import partial

from lodestar.finish.parts import Part, join
from lodestar.finish.sources import Inserted
from lodestar.spec import Padding


def target_length(padding: Padding, lengths: Iterable[int]) -> int:
    """The length that a batch with these lengths is padded to."""
    target = max(lengths, default=0) if padding.length is None else padding.length
    return target + -target % (padding.pad_to_multiple_of or 1)


def pad(part: Part, padding: Padding, target: int) -> Part:
    """The part and its windows, each filled up to `target`."""
    return part.throughout(partial(_fill, padding, target))


def _fill(padding: Padding, target: int, part: Part) -> Part:
    missing = target - len(part)
    if missing <= 0:
        return part
    source = Inserted((padding.pad_id,), (padding.pad_token,), missing, attended=False)
    both = [Part(part.runs, part.ranges), Part.of(source, padding.pad_type_id)]
    filled = join(both if padding.direction == "Right" else reversed(both))
    return Part(filled.runs, filled.ranges, part.overflow)


def pad_values(values: list[int], filler: int, padding: Padding, target: int) -> list[int]:
    """One field of an encoding, filled up to `target`."""
    fill = [filler] * (target - len(values))
    return values + fill if padding.direction == "Right" else fill + values
