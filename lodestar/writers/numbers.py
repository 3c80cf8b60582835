"""Digits that the oracle's arithmetic (see `readers.numbers`) reads back as the same double."""

import math
from collections.abc import Iterator, Sequence

from lodestar.readers.numbers import read_number, read_numbers


def score_literals(scores: Sequence[float]) -> list[str]:
    """A JSON number for each score, which reads back exactly if any number does."""
    if not all(map(math.isfinite, scores)):
        raise ValueError("a Unigram score is infinite or not a number, which JSON cannot hold")
    literals = list(map(repr, map(float, scores)))
    read_back = read_numbers(list(map(str.encode, literals)))
    return [
        literal if read == score else _search(score)
        for literal, read, score in zip(literals, read_back, scores, strict=True)
    ]


def storable(scores: Sequence[float]) -> tuple[float, ...]:
    """The scores as a file would give them back.

    A score that came from a file is unchanged. A double that no digits read as moves to a
    neighbour.
    """
    return tuple(read_numbers(list(map(str.encode, score_literals(scores)))))


def _search(score: float) -> str:
    exact = (text for text in _candidates(score) if read_number(text.encode()) == score)
    return next(exact, repr(score))


def _candidates(score: float) -> Iterator[str]:
    """For each count of digits, the integers that are doubles and lie nearest the scaled score."""
    sign = "-" if score < 0 else ""
    top, bottom = abs(score).as_integer_ratio()
    magnitude = math.floor(math.log10(abs(score)))
    for count in (17, 16, 18, 19, 20, 21, *range(15, 0, -1)):
        places = count - 1 - magnitude
        scaled = top * 10**places / bottom if places >= 0 else top / (bottom * 10**-places)
        step = max(1, int(math.ulp(scaled) / 2))
        for digits in (str(round(scaled) + step * away) for away in (0, 1, -1, 2, -2, 4, -4)):
            if 0 < int(digits) < 2**64:
                plain = 0 < places < len(digits)
                yield sign + (
                    f"{digits[:-places]}.{digits[-places:]}" if plain else f"{digits}e{-places}"
                )
