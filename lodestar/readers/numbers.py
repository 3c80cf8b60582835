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
