"""The classes of characters that a pattern cannot tell apart."""

from itertools import accumulate
from operator import xor
from typing import NamedTuple

from lodestar.oniguruma.nodes import Chars, Node, walk
from lodestar.unicode import CharSet
from lodestar.unicode.charset import END


class Alphabet(NamedTuple):
    """Code points from `starts[n]` on are of class `classes[n]`; `masks` has a set's classes."""

    starts: list[int]
    classes: list[int]
    size: int
    masks: dict[CharSet, int]


def alphabet_of(node: Node) -> Alphabet:
    """The coarsest division of all code points in which each set of the tree is whole classes."""
    sets = dict.fromkeys(part.members for part in walk(node) if isinstance(part, Chars))
    toggles = {0: 0}
    for number, members in enumerate(sets):
        bit = 1 << number
        for bound in members.bounds:
            toggles[bound] = toggles.get(bound, 0) | bit
    toggles.pop(END, None)
    starts = sorted(toggles)
    memberships = list(accumulate(map(toggles.__getitem__, starts), xor))
    numbers = {membership: number for number, membership in enumerate(dict.fromkeys(memberships))}
    masks = [0] * len(sets)
    for membership, number in numbers.items():
        for owner in bits(membership):
            masks[owner] |= 1 << number
    classes = list(map(numbers.__getitem__, memberships))
    return Alphabet(starts, classes, len(numbers), dict(zip(sets, masks, strict=True)))


def bits(mask: int) -> list[int]:
    """The places of the bits that are set, lowest first."""
    places = []
    while mask:
        lowest = mask & -mask
        places.append(lowest.bit_length() - 1)
        mask ^= lowest
    return places
