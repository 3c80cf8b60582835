"""Grapheme classes. The oracle shows only short clusters, so they come from a pinned `regex`."""

import regex

from oracle.unicode_probes.layout import SCALARS, as_steps

REGEX_VERSION = "2026.5.9"  # holds Unicode 17

_BREAKS = "CR LF Control Extend ZWJ Regional_Indicator Prepend SpacingMark L V T LV LVT"
_CLASSES = [
    *(rf"\p{{Grapheme_Cluster_Break={name}}}" for name in _BREAKS.split()),
    r"\p{Extended_Pictographic}",
    r"\p{InCB=Consonant}",
    r"\p{InCB=Linker}",
    r"(?!\u200d)\p{InCB=Extend}",
]


def tables() -> dict[str, list[int]]:
    """The `grapheme` step map. A later class refines an earlier one."""
    if regex.__version__ != REGEX_VERSION:
        raise RuntimeError(f"grapheme classes need regex=={REGEX_VERSION}")
    values: dict[str, int] = {}
    for value, pattern in enumerate(_CLASSES, start=1):
        values |= dict.fromkeys(regex.findall(pattern, SCALARS), value)
    return {"grapheme": as_steps(values)}
