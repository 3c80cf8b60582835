"""Quantifiers: how they are written, and what the oracle makes of one upon another."""

from typing import NamedTuple

from lodestar.oniguruma.nodes import Atomic, Node, Repeat
from lodestar.oniguruma.scanner import DIGITS, PatternInvalid, Scanner

_MAX_PRODUCT = 2**31 - 1
_MAX_COUNT = 100_000


class Quantifier(NamedTuple):
    """How often something is repeated, and in which manner."""

    low: int
    high: int | None
    lazy: bool = False
    possessive: bool = False


_SIGNS = {
    "?": Quantifier(0, 1),
    "*": Quantifier(0, None),
    "+": Quantifier(1, None),
    "??": Quantifier(0, 1, lazy=True),
    "*?": Quantifier(0, None, lazy=True),
    "+?": Quantifier(1, None, lazy=True),
}
_SIGN_OF = {quantifier: sign for sign, quantifier in _SIGNS.items()}

# The oracle rewrites a sign on a sign, not always to an equivalent. By the inner sign, and then
# by the outer one in the order of _SIGNS: the signs that it applies instead, innermost first.
_STACKED = {
    "?": ("?", "*", "*", "??", "*?", "? +?"),
    "*": ("*", "*", "*", "+ ??", "+ ??", "*"),
    "+": ("*", "*", "+", "+ ??", "+ ??", "+"),
    "??": ("??", "*?", "*?", "??", "*?", "*?"),
    "*?": ("*?", "*?", "*?", "*?", "*?", "*?"),
    "+?": ("+? ?", "*", "+", "*?", "*?", "+?"),
}


def read_quantifier(scanner: Scanner) -> Quantifier | None:
    """Read a quantifier if one comes next. A brace that opens none is a plain character."""
    start = scanner.at
    if sign := scanner.take_run("?*+", 1):
        if scanner.take("?"):
            return _SIGNS[sign + "?"]
        return _SIGNS[sign]._replace(possessive=scanner.take("+"))
    if scanner.take("{") and (interval := _interval(scanner)):
        return interval
    scanner.at = start
    return None


def _interval(scanner: Scanner) -> Quantifier | None:
    low = _count(scanner)
    if not scanner.take(","):
        return Quantifier(low, low) if low is not None and scanner.take("}") else None
    high = _count(scanner)
    if (low is None and high is None) or not scanner.take("}"):
        return None
    if low is not None and high is not None and low > high:
        return Quantifier(high, low, possessive=True)
    return Quantifier(low or 0, high, lazy=scanner.take("?"))


def _count(scanner: Scanner) -> int | None:
    if not (digits := scanner.take_run(DIGITS)):
        return None
    if float(digits) > _MAX_COUNT:
        raise scanner.invalid(f"a repeat count is above {_MAX_COUNT:,}")
    return int(float(digits))


def repeat(body: Node, quantifier: Quantifier) -> Node:
    """The node for a quantified body."""
    low, high, lazy, possessive = quantifier
    node = Repeat(body, low, high, lazy)
    if not isinstance(body, Repeat) or _sign(node) or not _sign(body):
        merged = stacked(node)
    elif _sign(body) in "*+" and not lazy and high:
        merged = Repeat(body, low, max(low, 1))
    else:
        merged = node
    return Atomic(merged) if possessive else merged


def stacked(outer: Repeat) -> Repeat:
    """A repeat, as one with the repeat directly below it where the oracle merges the two."""
    if not isinstance(inner := outer.body, Repeat):
        return outer
    if _sign(inner) and _sign(outer):
        first, *second = _STACKED[_sign(inner)][list(_SIGNS).index(_sign(outer))].split()
        node = Repeat(inner.body, *_SIGNS[first][:3])
        return Repeat(node, *_SIGNS[second[0]][:3]) if second else node
    if inner.low != inner.high or outer.low != outer.high:
        return outer
    if (count := inner.low * outer.low) and outer.low >= _MAX_PRODUCT // inner.low:
        raise PatternInvalid(f"repeat counts multiply to {count:,}")
    return Repeat(inner.body, count, count, outer.lazy)


def _sign(node: Repeat) -> str:
    return _SIGN_OF.get(Quantifier(node.low, node.high, node.lazy), "")
