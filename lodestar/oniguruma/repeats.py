"""Quantifiers: how they are written, and what the oracle makes of one upon another."""

from typing import NamedTuple

from lodestar.oniguruma.nodes import (
    Atomic,
    Choice,
    Concatenation,
    Group,
    Node,
    Repeat,
    can_be_empty,
)
from lodestar.oniguruma.scanner import DIGITS, Scanner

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
    outer = _SIGN_OF.get(Quantifier(low, high, lazy))
    node: Node = body if low == high == 1 else Repeat(body, low, high, lazy)
    if outer and isinstance(body, Repeat):
        inner = _SIGN_OF.get(Quantifier(body.low, body.high, body.lazy))
        if inner:
            node = body.body
            for sign in _STACKED[inner][list(_SIGNS).index(outer)].split():
                node = Repeat(node, _SIGNS[sign].low, _SIGNS[sign].high, _SIGNS[sign].lazy)
    return Atomic(node) if possessive else node


def counts_empty_rounds(node: Node) -> bool:
    """Whether this is a counted repeat whose matches depend on what an empty round does.

    In the oracle such a round ends the repeat or not according to the size of its compiled body.
    """
    if not isinstance(node, Repeat) or not can_be_empty(node.body):
        return False
    counted = node.low > 1 or (node.high or 0) > 1
    return counted and not _is_empty_last(node.body)


def _is_empty_last(node: Node) -> bool:
    """Whether the node can match nothing anywhere, and tries that only after all else."""
    match node:
        case Repeat(body, low, _, lazy=False):
            return _is_empty_last(body) if can_be_empty(body) else low == 0
        case Concatenation(items):
            return all(map(_is_empty_last, items))
        case Choice(branches):
            return _is_empty_last(branches[-1]) and not any(map(can_be_empty, branches[:-1]))
        case Group(body):
            return _is_empty_last(body)
    return False
