"""Extended grapheme clusters (UAX #29, Unicode 17)."""

import re
from functools import cache

from lodestar.unicode.charset import END
from lodestar.unicode.tables import table

# One letter for each value of the `grapheme` table: other, CR, LF, control, extend, ZWJ,
# regional indicator, prepend, spacing mark, the five Hangul kinds, pictograph, and the
# conjunct roles consonant, linker and extend.
_LETTERS = "orncezipsLVTABxCkm"

# The annex's table 1b, over those letters. Each repeat is possessive or stops at the first
# linker, so that a letter is read at most twice.
_CLUSTER = r"""
    rn | [rnc]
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
    clusters, at = [], 0
    for found in cluster.findall(text.translate(letters))[:-1]:  # the last is the empty end
        clusters.append(text[at : (at := at + len(found))])
    return clusters


@cache
def _cutter() -> tuple[str, re.Pattern[str]]:
    """The letter of every code point, and the pattern of one cluster."""
    starts, values = table("grapheme")[::2], table("grapheme")[1::2]
    runs = zip(starts, [*starts[1:], END], values, strict=True)
    letters = "".join(_LETTERS[value] * (stop - start) for start, stop, value in runs)
    return letters, re.compile(_CLUSTER, re.VERBOSE)
