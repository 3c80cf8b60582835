"""Classes in brackets: ranges, POSIX names, nesting and intersection."""

from functools import reduce
from operator import and_, or_

from lodestar.oniguruma.escapes import char_escape, class_escape
from lodestar.oniguruma.scanner import Scanner
from lodestar.unicode import CharSet, charset
from lodestar.unicode.tables import property_set

_MAX_DEPTH = 64
_POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"


def read_brackets(scanner: Scanner, depth: int = 1) -> tuple[CharSet, bool]:
    """After a `[`, read a class: what it lists, and whether it is negated.

    The two stay apart because case folding comes between them.
    """
    if depth > _MAX_DEPTH:
        raise scanner.refuse(f"nesting classes more than {_MAX_DEPTH} deep")
    negated = scanner.take("^")
    first = scanner.at
    sides: list[set[CharSet]] = [set()]
    while scanner.at == first or not scanner.take("]"):
        if scanner.take("&&"):
            sides.append(set())
        else:
            sides[-1].add(_item(scanner, depth))
    return reduce(and_, (reduce(or_, side, CharSet()) for side in sides)), negated


def _item(scanner: Scanner, depth: int) -> CharSet:
    low = _member(scanner)
    if low is None:
        members, negated = read_brackets(scanner, depth + 1)
        return ~members if negated else members
    if scanner.sees("-]", "-&&") or not scanner.take("-"):
        return CharSet.of(low) if isinstance(low, str) else low
    if not isinstance(low, str):
        raise scanner.invalid("a range starts with a class")
    high = _member(scanner)
    if high is None:
        scanner.refuse("a range that ends in a nested class")
        return read_brackets(scanner, depth + 1)[0]
    if not isinstance(high, str):
        raise scanner.invalid("a range ends with a class")
    if high < low:
        raise scanner.invalid(f"the range from {low!r} to {high!r} is empty")
    return CharSet((ord(low), ord(high) + 1))


def _member(scanner: Scanner) -> str | CharSet | None:
    """A character or a named class; None for the `[` that opens a nested class."""
    char = scanner.next("a class in brackets")
    if char == "[":
        return _posix(scanner)
    if char != "\\":
        return char
    if scanner.take("b"):
        return "\b"
    members = class_escape(scanner, in_brackets=True)
    return char_escape(scanner, in_brackets=True) if members is None else members


def _posix(scanner: Scanner) -> CharSet | None:
    if not scanner.sees(":"):
        return None
    inside, closer, _ = scanner.source[scanner.at + 1 :].partition(":]")
    name = inside.removeprefix("^")
    if not closer or not name or any(char not in property_set("alpha") for char in name):
        return None
    scanner.at += len(f":{inside}:]")
    if name not in _POSIX.split():
        raise scanner.invalid(f"there is no POSIX class {name!r}")
    members = charset("posix_punct") if name == "punct" else property_set(name)
    return members if name == inside else ~members
