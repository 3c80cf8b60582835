"""From a model's byte ranges in a piece to characters of the original text."""

from bisect import bisect_right
from itertools import accumulate

from lodestar.oniguruma import Span
from lodestar.reference.growth import utf8_size
from lodestar.reference.model import Token
from lodestar.reference.piece import Piece
from lodestar.spec.lazy import lazy


class Offsets:
    """Places the tokens of one text."""

    def __init__(self, text: str) -> None:
        self._text = text

    def of(self, piece: Piece, tokens: list[Token]) -> list[Span]:
        """A token runs from the start of its first byte's span to the end of its last one's."""
        spans = piece.spans or []
        if not piece.text.isascii():
            pairs = zip(piece.text, spans, strict=True)
            spans = [span for char, span in pairs for _ in char.encode()]
        return [
            (spans[start][0], spans[end - 1][1]) if end <= len(spans) else self._stray(start, end)
            for _, _, start, end in tokens
        ]

    def _stray(self, start: int, end: int) -> Span:
        """The oracle's offsets for a range that runs off its piece.

        Byte fallback of a BPE prefix or suffix makes such ranges. The oracle then reads the
        numbers as bytes of the whole text, as far as they lie inside it.
        """
        ends = self._character_ends
        if start >= ends[-1]:
            return start, end
        first = bisect_right(ends, start)
        return first, bisect_right(ends, end) if end <= ends[-1] else first + 2

    @lazy
    def _character_ends(self) -> list[int]:
        return list(accumulate(map(utf8_size, self._text)))
