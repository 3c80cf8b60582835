"""Cutting texts to a budget of tokens, with the rest as overlapping windows."""

from collections.abc import Sequence

from lodestar.finish.parts import Overflow, Part
from lodestar.spec import Truncation


def kept_lengths(truncation: Truncation, budget: int, lengths: Sequence[int]) -> Sequence[int]:
    """How many tokens each of one or two texts keeps. A negative budget cuts nothing."""
    excess = sum(lengths) - budget
    if budget < 0 or excess <= 0:
        return lengths
    if budget == 0:
        return [0] * len(lengths)
    if truncation.strategy != "LongestFirst":
        kept = _take_from(int(truncation.strategy == "OnlySecond"), excess, lengths)
    else:
        kept = [budget] if len(lengths) == 1 else _share(budget, *lengths)
    for keep, length in zip(kept, lengths, strict=True):
        if 0 < keep < length and keep <= truncation.stride:
            raise ValueError(
                f"truncation leaves a text {keep} tokens, which is no more than the stride of "
                f"{truncation.stride}. Lower the stride or raise max_length."
            )
    return kept


def _take_from(which: int, excess: int, lengths: Sequence[int]) -> list[int]:
    if which == len(lengths):
        raise ValueError(
            "the text is too long, and truncation may cut only the second text of a pair. "
            "Pass a pair, or use the strategy 'longest_first'."
        )
    if lengths[which] <= excess:
        raise ValueError(
            f"truncation must cut {excess} tokens from the {('first', 'second')[which]} text, "
            f"which has {lengths[which]}. Raise max_length, or use the strategy 'longest_first'."
        )
    return [length - excess if at == which else length for at, length in enumerate(lengths)]


def _share(budget: int, first: int, second: int) -> list[int]:
    """The shorter text gets up to half. An odd token goes to the longer, or to the second."""
    shorter = min(first, second, budget // 2)
    return [budget - shorter, shorter] if first > second else [shorter, budget - shorter]


def cut(part: Part, keep: int, truncation: Truncation) -> Part:
    """The part of one whole text, cut to `keep` tokens."""
    length = len(part)
    if keep >= length:
        return part
    if keep == 0:
        return Part((), {}, Overflow(1, lambda: [part]))
    (run,) = part.runs

    def window(skipped: int) -> Part:
        start, stop = skipped, min(skipped + keep, length)
        if truncation.direction == "Left":
            start, stop = length - stop, length - start
        return Part((run._replace(start=start, stop=stop),), {})

    advance = keep - truncation.stride
    later = range(advance, length - truncation.stride, advance)
    return Part(window(0).runs, {}, Overflow(len(later), lambda: map(window, later)))
