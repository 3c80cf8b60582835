"""The tokens that BPE and WordPiece start from, numbered as the oracle numbers them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lodestar.corpus.counts import WordCounts
from lodestar.corpus.table import CONTINUES, ENDS
from lodestar.train.layout import Layout
from lodestar.train.merges import GAP
from lodestar.unicode.byte_alphabet import ALPHABET


class Alphabet(NamedTuple):
    """The starting tokens, their lengths without affixes, and the id of each form of a unit."""

    tokens: list[str]
    lengths: list[int]
    symbols: dict[int, int]


def unit_spelling(counts: WordCounts) -> Callable[[int], str]:
    """The character that stands for a unit of these words."""
    return ALPHABET.__getitem__ if counts.byte_level else chr


def alphabet_of(
    counts: WordCounts, layout: Layout, limit: int | None, initial: Iterable[str]
) -> Alphabet:
    """Reserved tokens, characters by code point, then their forms with affixes, sorted."""
    spell = unit_spelling(counts)
    required = {text[0] for text in initial if text} | set(ALPHABET if layout.all_bytes else "")
    if counts.byte_level and layout.all_bytes:
        form_counts = dict.fromkeys(range(256 << 2), 1)
    else:
        form_counts = counts.table.form_counts(counts.byte_level)
    weights: defaultdict[str, float] = defaultdict(int, dict.fromkeys(required, math.inf))
    for form, count in form_counts.items():
        weights[spell(form >> 2)] += count
    if limit is not None and limit < len(required):
        raise ValueError(f"limit_alphabet is {limit}, but {len(required)} characters are required")
    kept = set(sorted(weights, key=lambda char: (-weights[char], char))[:limit])
    spelled = {
        form: (layout.prefix if form & CONTINUES else "")
        + spell(form >> 2)
        + (layout.suffix if form & ENDS else "")
        for form in form_counts
        if spell(form >> 2) in kept
    }
    lengths = {token: len(token) for token in layout.reserved}
    lengths |= dict.fromkeys([*sorted(kept), *sorted(spelled.values())], 1)
    ids = {token: at for at, token in enumerate(lengths)}
    # The oracle joins the neighbours of a dropped character. Its bytes would stand between them.
    symbols = dict.fromkeys(form_counts if layout.byte_fallback else (), GAP)
    symbols |= {form: ids[token] for form, token in spelled.items()}
    return Alphabet(list(lengths), list(lengths.values()), symbols)
