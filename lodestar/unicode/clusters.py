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


@cache
def _cutter() -> tuple[str, re.Pattern[str]]:
    """The letter of every code point, and the pattern of one cluster."""
    starts, values = table("grapheme")[::2], table("grapheme")[1::2]
    runs = zip(starts, [*starts[1:], END], values, strict=True)
    letters = "".join(_LETTERS[value] * (stop - start) for start, stop, value in runs)
    return letters, re.compile(_CLUSTER, re.VERBOSE)
