"""Classes in brackets.

The oracle keeps a class as a table of single bytes and a list of wider characters. While one is
read, surrogates, which no text holds, stand for what never matches: ASCII in the list, the table's
bytes above ASCII, and the list's first and last code past Unicode.
"""

from functools import reduce
from itertools import pairwise
from operator import and_, or_
from typing import NamedTuple

from lodestar.oniguruma.bounds import MAX_CLASS_DEPTH, check_depth
from lodestar.oniguruma.nodes import ASCII, ENDLESS, Chars, Folding, Node, choice
from lodestar.oniguruma.scanner import POSIX, Scanner, class_escape, read_bytes, read_code
from lodestar.oniguruma.terms import fold_class
from lodestar.unicode import CharSet, charset
from lodestar.unicode.charset import END
from lodestar.unicode.tables import property_set

_ZERO = 0xDC00
_BYTES, _MARKS = CharSet((_ZERO + 0x80, _ZERO + 0x100)), CharSet((_ZERO, _ZERO + 0x102))
_FIRST_PAST, _LAST_PAST = CharSet.of(chr(_ZERO + 0x100)), CharSet.of(chr(_ZERO + 0x101))
_FULL_LIST = ~(ASCII | _MARKS) | _FIRST_PAST | _LAST_PAST
_MAX_CODE = 0x1FFFFF
_HEX_BYTE, _OCTAL_BYTE = r"\\x(?!\{)[0-9a-fA-F]{0,2}", r"\\[0-7]{1,3}"
_LIST = r"\\[xo]\{[0-9a-fA-F]+[ \n-]"


class _Member(NamedTuple):
    code: int
    is_byte: bool


def read_class(scanner: Scanner, folding: Folding) -> Node:
    """After a `[`, read a class. Unless negated, under `(?i)` it takes long folds spelled out."""
    members, negated = _listed(scanner, 1)
    members, spellings = fold_class(members, folding) if folding else (members, [])
    if negated and not members - ASCII - _BYTES:
        members |= _led_by(members & _BYTES)
    members = members | _MARKS if chr(_ZERO - 1) in members else members - _MARKS
    return Chars(~members) if negated else choice([Chars(members), *spellings])


def _led_by(strays: CharSet) -> CharSet:
    """A negated class of bytes alone is tried on the first byte of a character."""
    leads = {ord(char) - _ZERO for char in strays.chars()}
    starts = [*range(0x80, 0x800, 0x40), 0x800, *range(0x1000, 0x10001, 0x1000)]
    starts += [*range(0x40000, END, 0x40000), END]
    led = (CharSet(run) for lead, run in enumerate(pairwise(starts), 0xC2) if lead in leads)
    return reduce(or_, led, CharSet())


def _listed(scanner: Scanner, depth: int) -> tuple[CharSet, bool]:
    """What a class lists, and whether it is negated."""
    check_depth(depth, MAX_CLASS_DEPTH, "classes")
    negated = scanner.take("^")
    sides = [{_item(scanner, depth, set())} if scanner.sees("]") else set()]
    while not scanner.take("]"):
        if scanner.take("&&"):
            sides.append(set())
        else:
            sides[-1].add(_item(scanner, depth, sides[-1]))
    return reduce(and_, (reduce(or_, side, CharSet()) for side in sides)), negated


def _item(scanner: Scanner, depth: int, earlier: set[CharSet]) -> CharSet:
    """A range that ends in a nested class is that class alone."""
    low = high = _member(scanner, ends_range=False)
    if low is not None and not scanner.sees("-]", "-&&") and scanner.take("-"):
        if isinstance(low, CharSet):
            raise scanner.invalid("a range starts with a class")
        if isinstance(high := _member(scanner, ends_range=True), CharSet):
            raise scanner.invalid("a range ends with a class")
    if low is None or high is None:
        members, negated = _listed(scanner, depth + 1)
        if negated and not members - ASCII - _BYTES:  # its full list replaces the earlier one
            kept = reduce(or_, earlier, CharSet()) - CharSet((_ZERO, _ZERO + 0x80))
            earlier.clear()
            earlier.add(kept)
        return _inverted(members) if negated else members
    if isinstance(low, _Member) and isinstance(high, _Member):
        if high.code < low.code:
            raise scanner.invalid(f"the range from {low.code:#x} to {high.code:#x} is empty")
        return _range(low, high)
    assert isinstance(low, CharSet)
    if chr(_ZERO) not in low:
        return low or _FIRST_PAST  # an empty one has surrogates
    # A negated name leaves in the list what it takes of ASCII, from the first that it does not.
    listed = CharSet(tuple(bound + _ZERO for bound in (low & ASCII).bounds))
    skipped = tuple(bound + _ZERO for bound in (ASCII - low).bounds)
    return _with_gaps(low - _MARKS | listed | _FIRST_PAST | _LAST_PAST, skipped)


def _inverted(members: CharSet) -> CharSet:
    """The oracle takes the complement of a list that starts at 0 to have all wide characters."""
    complement = _with_gaps(~members, (members & _MARKS).bounds)
    return complement | _FULL_LIST if chr(_ZERO) in members else complement


def _with_gaps(complement: CharSet, bounds: tuple[int, ...]) -> CharSet:
    """The complement of a list with these bounds has no ASCII below that list's first."""
    first = min((*bounds, _ZERO + 0x80))
    return complement - CharSet((_ZERO, first) if first > _ZERO else ())


def _range(low: _Member, high: _Member) -> CharSet:
    def between(start: int, stop: int, shift: int = 0) -> CharSet:
        start, stop = max(start, low.code), min(stop, high.code + 1)
        return CharSet((start + shift, stop + shift) if start < stop else ())

    members = CharSet()
    if low.is_byte or high.is_byte:
        members = between(0, 0x80) | between(0x80, 0x100, _ZERO)
    if not (low.is_byte and high.is_byte):
        wide = between(0x80, END)
        members |= wide - _MARKS | between(0, 0x80, _ZERO)
        if high.code >= END or (wide and not wide - _MARKS):
            members |= _FIRST_PAST
        if high.code == ENDLESS:
            members |= _LAST_PAST
    return members


def _member(scanner: Scanner, *, ends_range: bool) -> _Member | CharSet | None:
    """A character or a named class; None for the `[` that opens a nested class."""
    code = ord(char := scanner.next("a class in brackets"))
    if char == "[":
        return _posix(scanner)
    if char == "\\":
        if named := class_escape(scanner, in_brackets=True):
            return named.members
        byte = _HEX_BYTE if scanner.sees("x") else _OCTAL_BYTE
        if spelled := read_bytes(scanner, in_brackets=True):
            if spelled[1] < 3 and scanner.take_match(f"(?:{byte}){{1,{3 - spelled[1]}}}{_LIST}"):
                raise scanner.invalid("a list of code points follows the bytes of two characters")
            return _Member(spelled[0], spelled[1] == 1)
        code = read_code(scanner, in_brackets=True, ends_range=ends_range)
        if code > _MAX_CODE and not ends_range:
            raise scanner.invalid(f"there is no code point {code:#x}")
    return _Member(code, code < 0x80)


def _posix(scanner: Scanner) -> CharSet | None:
    if not scanner.sees(":"):
        return None
    inside, closer, _ = scanner.source[scanner.at + 1 :].partition(":]")
    name = inside.removeprefix("^")
    if not closer or not inside or any(char not in property_set("alpha") for char in name):
        return None
    scanner.at += len(f":{inside}:]")
    if name not in POSIX.split():
        raise scanner.invalid(f"there is no POSIX class {name!r}")
    members = charset("posix_punct") if name == "punct" else property_set(name)
    if name in scanner.in_ascii:
        members &= ASCII
    return members if name == inside else ~members
