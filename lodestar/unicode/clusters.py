"""Extended grapheme clusters (UAX #29, Unicode 17), and syllables, which join some of them."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from lodestar.unicode.charset import END, CharSet
from lodestar.unicode.tables import table

# One letter for each value of the `grapheme` table: other, CR, LF, control, extend, ZWJ,
# regional indicator, prepend, spacing mark, the five Hangul kinds, pictograph, and the
# conjunct roles consonant, linker and extend.
_LETTERS = "orncezipsLVTABxCkm"

# The annex's table 1b, over those letters. Each repeat is possessive or stops at the first
# linker, so that a letter is read at most twice. The first line is a shortcut for a run of
# characters that are each a cluster.
_CLUSTER = r"""
    (?P<singles> [oxABcn]+ (?![ezskmVT]) )
  | rn | [rnc]
  | p*+ (?: o
          | L*+ (?: V++ | AV*+ | B ) T*+ | L++ | T++
          | ii
          | x (?: [ekm]*+ z x )*+
          | C (?: [mz]*+ k [kmz]*+ C )*+
          | [^rnc]
        )? [ezskm]*+
"""


def graphemes(text: str) -> list[str]:
    """Cut the text into the units that a reader sees as characters."""
    if text.isascii() and "\r" not in text:
        return list(text)
    letters, cluster = _cutter()
    clusters: list[str] = []
    for match in cluster.finditer(text.translate(letters)):
        found = text[match.start() : match.end()]
        if match.lastgroup:
            clusters += found
        elif found:
            clusters.append(found)
    return clusters


def break_class(letters: str) -> CharSet:
    """The characters that have one of these letters."""
    runs = re.finditer(f"[{letters}]+", _cutter()[0])
    return CharSet(tuple(bound for run in runs for bound in run.span()))


@cache
def _cutter() -> tuple[str, re.Pattern[str]]:
    """The letter of every code point, and the pattern of one cluster."""
    starts, values = table("grapheme")[::2], table("grapheme")[1::2]
    runs = zip(starts, [*starts[1:], END], values, strict=True)
    letters = "".join(_LETTERS[value] * (stop - start) for start, stop, value in runs)
    return letters, re.compile(_CLUSTER, re.VERBOSE)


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
