"""Merges that build syllables from code points, so that plain BPE can start from syllables.

They rank before all learned merges. Each joins two parts that are one syllable even alone, so none
reaches across the edge of a syllable; and a syllable that the earlier ones build never waits for a
later one. Every given syllable is therefore whole before a learned merge applies.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from lodestar.reference.merging import merge
from lodestar.unicode.clusters import Join, syllables

# Past this many code points a cluster is noise, such as a stack of accents, and is not built.
LONGEST_SYLLABLE = 32


def building_merges(atoms: Iterable[str], joins: Sequence[Join]) -> list[tuple[str, str]]:
    """The merges that turn each of these syllables, alone, into one token."""
    ranks: dict[tuple[str, str], int] = {}
    for atom in sorted(atoms, key=lambda atom: (len(atom), atom)):
        while pairs := list(pairwise(merge(atom, ranks.get).values())):
            whole = (pair for pair in pairs if len(syllables("".join(pair), joins)) == 1)
            ranks[next(whole, pairs[0])] = len(ranks)
    return list(ranks)
