"""Digits that the oracle's arithmetic (see `readers.numbers`) reads back as the same double."""

import math
from collections.abc import Iterator, Sequence

from lodestar.readers.numbers import read_numbers, scale

_DIGIT_COUNTS = (17, 16, 18, 19, 20, 21, *range(15, 0, -1))


def score_literals(scores: Sequence[float]) -> list[str]:
    """A JSON number for each score, which reads back exactly if any number does."""
    return [
        literal if read == score else _exact_literal(score) or literal
        for score, literal, read in _shortest(scores)
    ]


def storable(scores: Sequence[float]) -> tuple[float, ...]:
    """The scores as a file would give them back.

    A score that came from a file is unchanged. A double that no digits read as moves to a
    neighbour.
    """
    return tuple(
        score if read != score and _exact_literal(score) else read
        for score, _, read in _shortest(scores)
    )


def _shortest(scores: Sequence[float]) -> Iterator[tuple[float, str, float]]:
    """Each score, Python's literal for it, and what the oracle reads that as."""
    if not all(map(math.isfinite, scores)):
        raise ValueError("a Unigram score is infinite or not a number, which JSON cannot hold")
    doubles = list(map(float, scores))
    literals = list(map(repr, doubles))
    return zip(doubles, literals, read_numbers(list(map(str.encode, literals))), strict=True)


def _exact_literal(score: float) -> str | None:
    """For each count of digits, try the integers that are doubles and lie nearest the score."""
    size = abs(score)
    top, bottom = size.as_integer_ratio()
    magnitude = math.floor(math.log10(size))
    for count in _DIGIT_COUNTS:
        places = count - 1 - magnitude
        scaled = top * 10**places / bottom if places >= 0 else top / (bottom * 10**-places)
        nearest, step = round(scaled), max(1, int(math.ulp(scaled) / 2))
        for away in (0, 1, -1, 2, -2, 4, -4):
            digits = nearest + step * away
            if 0 < digits < 2**64 and scale(float(digits), -places) == size:
                return "-" * (score < 0) + _pointed(str(digits), places)
    return None


def _pointed(digits: str, places: int) -> str:
    if 0 < places < len(digits):
        return f"{digits[:-places]}.{digits[-places:]}"
    return f"{digits}e{-places}"
