"""Each oracle's view of Unicode, which mixes several versions, as extracted tables."""

from lodestar.unicode.charset import CharSet
from lodestar.unicode.clusters import graphemes
from lodestar.unicode.tables import charset, compositions, step_map, string_map, table

__all__ = ["CharSet", "charset", "compositions", "graphemes", "step_map", "string_map", "table"]
