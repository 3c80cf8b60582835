"""How often WordPiece's longest-match rule emits each piece on a corpus."""

from collections.abc import Sequence

from lodestar.corpus.counts import WordCounts
from lodestar.corpus.table import units
from lodestar.unicode.byte_alphabet import from_alphabet


def greedy_uses(
    counts: WordCounts, tokens: Sequence[str], prefix: str, max_units: int, threads: int
) -> list[int]:
    """The uses of each token. A word that is too long or cannot be spelled emits none."""
    encode = from_alphabet if counts.byte_level else str.encode
    opening = [encode(token) or b"" for token in tokens]
    continuing = [
        (token.startswith(prefix) and encode(token[len(prefix) :])) or b"" for token in tokens
    ]
    if counts.in_kernel:
        from lodestar.native import training

        raw = counts.byte_level
        return training.greedy_uses(counts.table, raw, opening, continuing, max_units, threads)
    first, later = ({piece: at for at, piece in enumerate(each)} for each in (opening, continuing))
    uses = [0] * len(tokens)
    for word, count in counts.table.words.items():
        if len(units(word, counts.byte_level)) <= max_units:
            for piece in _spell(word, first, later):
                uses[piece] += count
    return uses


def _spell(word: bytes, first: dict[bytes, int], later: dict[bytes, int]) -> list[int]:
    pieces: list[int] = []
    while word:
        known = later if pieces else first
        end = next((end for end in range(len(word), 0, -1) if word[:end] in known), 0)
        if not end:
            return []
        pieces.append(known[word[:end]])
        word = word[end:]
    return pieces
