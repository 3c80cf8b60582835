"""Grapheme clusters, with the conjuncts joined that UAX #29 leaves in parts."""

from collections.abc import Sequence
from typing import NamedTuple

from lodestar.unicode.clusters import graphemes

UNICODE_VERSION = "17.0"


class Join(NamedTuple):
    """A cluster that ends in `ending` takes in the next, if that opens with `first` to `last`."""

    ending: str
    first: str
    last: str


# Al-lakuna and ZWJ before a consonant: rakaransaya, yansaya, repaya, ligatures and their chains.
_SINHALA = (Join("\u0dca\u200d", "ක", "ෆ"),)
_TOUCHING = (Join("\u200d\u0dca", "ක", "ෆ"),)
# Tamil shows its pulli everywhere but in ksha and in the two spellings of shri.
_TAMIL = (Join("க்", "ஷ", "ஷ"), Join("ஸ்", "ரீ", "ரீ"), Join("ஶ்", "ரீ", "ரீ"))


def joins_of(*, touching_letters: bool, tamil_conjuncts: bool) -> tuple[Join, ...]:
    """Sinhala's joins, and those asked for. Devanagari and Malayalam need none: GB9c holds them."""
    return _SINHALA + _TOUCHING * touching_letters + _TAMIL * tamil_conjuncts


def syllables(text: str, joins: Sequence[Join]) -> list[str]:
    """The text's clusters, joined by these rules."""
    clusters = graphemes(text)
    joins = [join for join in joins if join.ending in text]
    if not joins:
        return clusters
    groups: list[list[str]] = []
    for cluster in clusters:
        if groups and any(
            groups[-1][-1].endswith(ending) and first <= cluster[: len(first)] <= last
            for ending, first, last in joins
        ):
            groups[-1].append(cluster)
        else:
            groups.append([cluster])
    return ["".join(group) for group in groups]
