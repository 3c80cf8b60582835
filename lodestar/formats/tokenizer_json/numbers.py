"""JSON numbers as the oracle reads them, which is not with correct rounding.

It gathers the digits into 64 bits, makes a double of them, and scales that once by a power of
ten. A Unigram score can end one bit away from Python's `float`, and that decides ties.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import sub, truediv
from typing import cast

_POWERS = [float(f"1e{exponent}") for exponent in range(309)]
_U64 = 2**64
_PLAIN_LENGTH = 20
# Indexed by the distance from the point to the end of the literal.
_DIVISORS = [math.nan, *_POWERS[:_PLAIN_LENGTH]]
_BATCH = 512


def read_number(literal: bytes | int) -> float:
    """The oracle's double for a JSON number; infinite where it finds the number out of range."""
    text = str(literal) if isinstance(literal, int) else literal.decode()
    mantissa, _, power = text.lower().partition("e")
    whole, _, fraction = mantissa.lstrip("-").partition(".")
    digits, taken = _gather(0, whole)
    digits, places = _gather(digits, fraction)
    exponent = int(max(-1e12, min(float(power or 0), 1e12))) + len(whole) - taken - places
    value = scale(float(digits), exponent)
    return -value if text.startswith("-") else value


def _gather(digits: int, more: str) -> tuple[int, int]:
    """Append as many digits as fit in 64 bits, and say how many did."""
    if len(more) <= _PLAIN_LENGTH and (whole := int(f"{digits}{more}")) < _U64:
        return whole, len(more)
    for taken, digit in enumerate(more):
        if (longer := digits * 10 + int(digit)) >= _U64:
            return digits, taken
        digits = longer
    return digits, len(more)


def scale(value: float, exponent: int) -> float:
    """The oracle's double for a value times a power of ten."""
    while value and exponent < -308:
        value, exponent = value / 1e308, exponent + 308
    if not value:
        return value
    if exponent > 308:
        return math.inf
    return value * _POWERS[exponent] if exponent >= 0 else value / _POWERS[-exponent]


def read_numbers(literals: Sequence[bytes | int]) -> list[float]:
    """`read_number` of each. A batch of short plain decimals needs no Python call per number."""
    values: list[float] = []
    for start in range(0, len(literals), _BATCH):
        values += _read_batch(literals[start : start + _BATCH])
    return values


def _read_batch(batch: Sequence[bytes | int]) -> Iterator[float]:
    if int in map(type, batch):
        return map(read_number, batch)
    literals = cast("Sequence[bytes]", batch)
    joined = b" ".join(literals).lower()
    if b"e" in joined or b"-0.0" in joined or max(map(len, literals)) > _PLAIN_LENGTH:
        return map(read_number, batch)
    # Reading an int is much quicker than a float, but would lose the sign of -0.0.
    digits = map(int, joined.replace(b".", b"").split())
    tails = map(sub, map(len, literals), map(bytes.index, literals, repeat(b".")))
    return map(truediv, digits, map(_DIVISORS.__getitem__, tails))


_DIGIT_COUNTS = (17, 16, 18, 19, 20, 21, *range(15, 0, -1))


def reread(scores: Sequence[float]) -> list[float]:
    """What tokenizers 1.0.0 makes of scores that it has read: it prints and reads them again."""
    return [read for _, _, read in _shortest(scores)]


def before_rereading(scores: Sequence[float]) -> list[float]:
    """For each score, one that a file can hold and that `reread` turns into it, if there is any."""

    def source(score: float) -> float:
        near = [score + math.ulp(score) * away for away in (1, -1, 0.5, -0.5, 2, -2)]
        fitting = (one for one, again in zip(near, reread(near), strict=True) if again == score)
        return next(filter(_exact_literal, fitting), score)

    return [score if read == score else source(score) for score, _, read in _shortest(scores)]


def score_literals(scores: Sequence[float]) -> list[str]:
    """A JSON number for each score, which reads back exactly if any number does."""
    return [
        literal if read == score else _exact_literal(score) or literal
        for score, literal, read in _shortest(scores)
    ]


def storable(scores: Sequence[float], version: str = "1.0") -> tuple[float, ...]:
    """The scores as a file of this version would give them back.

    A score that came from a file is unchanged. A double that no digits read as moves to a
    neighbour.
    """
    if version == "2.0":
        return tuple(reread(storable(before_rereading(scores))))
    # Most scores are a whole number of 17 to 19 digits over a power of ten, which is quick to see.
    stored = list(map(float, scores))
    doubtful = [
        at
        for at, score in enumerate(stored)
        if not (
            -100.0 < score <= -1.0
            and (score * 1e17 / 1e17 == score or score * 1e16 / 1e16 == score)
        )
    ]
    for at, (score, _, read) in zip(
        doubtful, _shortest([stored[at] for at in doubtful]), strict=True
    ):
        # At such a size, up to 15 digits are read as in Python, whose shortest literal has failed.
        counts = _DIGIT_COUNTS[:6] if 1e-7 < abs(score) < 1e15 else _DIGIT_COUNTS
        if read != score and not _exact_literal(score, counts):
            stored[at] = read
    return tuple(stored)


def _shortest(scores: Sequence[float]) -> Iterator[tuple[float, str, float]]:
    """Each score, Python's literal for it, and what the oracle reads that as."""
    if not all(map(math.isfinite, scores)):
        raise ValueError("a Unigram score is infinite or not a number, which JSON cannot hold")
    doubles = list(map(float, scores))
    literals = list(map(repr, doubles))
    return zip(doubles, literals, read_numbers(list(map(str.encode, literals))), strict=True)


def _exact_literal(score: float, counts: Sequence[int] = _DIGIT_COUNTS) -> str | None:
    """For each count of digits, try the integers that are doubles and lie nearest the score."""
    size = abs(score)
    top, bottom = size.as_integer_ratio()
    magnitude = math.floor(math.log10(size))
    for count in counts:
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
