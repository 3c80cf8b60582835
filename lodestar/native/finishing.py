"""A finishing plan as the kernel's finisher, which takes an input to its encoding in one call."""

from array import array
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from lodestar.native import _kernel
from lodestar.native.encoder import MixedEncoder, NativeEncoder
from lodestar.oniguruma import shared_deadline
from lodestar.reference.frames import FinishingPlan
from lodestar.reference.piece import trimmed_chars

_Made = TypeVar("_Made")

_STRATEGIES = ("LongestFirst", "OnlyFirst", "OnlySecond")
_LONGEST = 2**62  # No text has as many tokens.


def compile_finisher(
    encoder: NativeEncoder,
    plan: FinishingPlan,
    draw: Callable[[], int] | None,
    kind: type[_Made],
    cores: Callable[[], int],
) -> "_kernel.Finisher[_Made]":
    """`draw` gives seeds for dropout, and `cores` how many threads a large batch may have.

    The `__slots__` of `kind` get the ids, the fields or None, None, the finisher, and the text if
    there are no fields.
    """
    cut, fill = plan.truncation, plan.padding
    timed = _timed if isinstance(encoder, MixedEncoder) else None
    finisher = _kernel.Finisher(
        encoder.kernel,
        encoder.strings,
        plan,
        kind,
        slots=[vars(kind)[name] for name in vars(kind)["__slots__"]],
        ends=None if cut or fill or draw or timed else plan.ends,
        draw=draw,
        timed=timed,
        cores=cores,
    )
    if cut:
        finisher.set_truncation(
            min(cut.max_length, _LONGEST),
            min(cut.stride, _LONGEST),
            _STRATEGIES.index(cut.strategy),
            cut.direction == "Left",
            cut.version == "2.0",
        )
    if fill:
        multiple, token = fill.pad_to_multiple_of or 1, fill.pad_token
        finisher.set_padding(
            fill.length, multiple, plan.pads_left, fill.pad_id, fill.pad_type_id, token
        )
    for add_prefix_space in plan.trims:
        finisher.add_trim(add_prefix_space, _trimmed())
    return finisher


def _timed(length: int, work: Callable[[], None]) -> None:
    with shared_deadline(length):
        work()


@cache
def _trimmed() -> _kernel.CharSet:
    return _kernel.CharSet(array("I", trimmed_chars().bounds))
