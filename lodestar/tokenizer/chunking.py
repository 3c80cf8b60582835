"""Cutting a text into chunks that each fit a budget of tokens when encoded alone.

The tokens of a window of text suggest where to cut, and counting the chunk itself decides: a
piece of a text may well encode differently from the same characters inside the whole.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

from lodestar.reference import Span, TextEncoder
from lodestar.unicode import graphemes

_SPACE = r"[^\S\xa0\u2007\u202f]"  # No-break spaces join words.
_CLOSERS = r"""["')\]*_\xbb\u2019\u201d\u300d\u300f\uff09]{0,3}"""
_STOPS = r"[.!?\u2026\u061f\u06d4\u0589\u0964\u0965\u1362\u104b]"
_WIDE_STOPS = r"\u3002\uff01\uff1f"  # These need no space after them.
# A full stop ends no sentence after an initial, a title or a list's number, nor in "Fig. 3".
_TITLES = ["Mr", "Ms", "Dr", "St", "Mrs", "Prof", "vs", "cf", "e.g", "i.e"]
_NOT_SHORTENED = "".join(
    rf"(?<!{before}\.)"
    for before in (r"\b[A-Z]", r"^\d", r"^\d\d", *(rf"\b{re.escape(word)}" for word in _TITLES))
) + "".join(rf"(?!(?<=\b[A-Z][a-z]{{{letters}}}\.) \d)" for letters in (1, 2))
_WORD_GAP = re.compile(rf"(?<=\S)({_SPACE}+)")
# The ends of a paragraph, a sentence, a line and a word; and punctuation, for text with no spaces.
# The group is the gap that follows, anywhere in which a chunk may end.
_BREAKS = (
    re.compile(r"(?<=\S)([^\S\n\u2029]*+(?:\n[^\S\n]*+\n|\u2029)(?:\s*\n)?)"),
    re.compile(
        rf"(?m)(?:{_STOPS}{_NOT_SHORTENED}{_CLOSERS}(?={_SPACE}++(?![a-z]))"
        rf"|[{_WIDE_STOPS}]++{_CLOSERS})({_SPACE}*)"
    ),
    re.compile(r"(?<=\S)([^\S\n]*+\n)"),
    _WORD_GAP,
    re.compile(r"[,;:/)>\]}\u200b\u3001\uff0c\uff1b]()"),
)
_LOOKAHEAD = 16  # Characters past the farthest end, which tell what kind of gap it lies in.
_TRIED = 3  # A shorter text can have more tokens, so the last break may not fit.


class _Bounds:
    """Where the graphemes of a text begin. They are listed only if a cut comes near non-ASCII."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._listed: array[int] | None = None

    def floor(self, at: int) -> int:
        """The last bound at or before a position."""
        return at if self._is_plain(at) else self._all()[bisect_right(self._all(), at) - 1]

    def ceiling(self, at: int) -> int:
        """The first bound at or after a position."""
        return at if self._is_plain(at) else self._all()[bisect_left(self._all(), at)]

    def _is_plain(self, at: int) -> bool:
        around = self._text[at - 1 : at + 1]
        return at in (0, len(self._text)) or (around.isascii() and around != "\r\n")

    def _all(self) -> "array[int]":
        if self._listed is None:
            self._listed = array("Q", accumulate(map(len, graphemes(self._text)), initial=0))
        return self._listed


class Chunker:
    """`count` is the length of a text's encoding, inserted tokens included."""

    def __init__(
        self, text: str, encoder: TextEncoder, count: Callable[[str], int], max_tokens: int
    ) -> None:
        self._text = text
        self._encoder = encoder
        self._count = count
        self._max_tokens = max_tokens
        self._budget = max_tokens - count("")
        self._bounds = _Bounds(text)
        if self._budget < 1:
            raise ValueError(
                f"max_tokens is {max_tokens}, which the {count('')} special tokens use up. "
                "Raise it, or pass add_special_tokens=False."
            )

    def spans(self, overlap: int) -> Iterator[Span]:
        """Chunks that cover the text. Each repeats up to `overlap` tokens of the one before."""
        if overlap >= self._budget:
            raise ValueError(
                f"overlap is {overlap}, but a chunk holds only {self._budget} tokens of text. "
                "Lower overlap or raise max_tokens."
            )
        start = covered = 0
        width = 4 * self._budget
        while covered < len(self._text):
            starts, stop = self._token_starts(start, width)
            end = self._end(start, starts, stop, covered)
            best = end and self._best_break(start, covered, end)
            # The overlap gives way if it leaves no room for anything new, or for the next word.
            if end is None or (not best and start < covered and self._is_gap(covered)):
                start = covered
                continue
            width = (end - start) * 5 // 4 + 8
            end = best or end
            yield start, end
            start, covered = self._next_start(start, end, starts, overlap), end

    def _token_starts(self, start: int, width: int) -> tuple[list[int], int]:
        """Where tokens start in a window that is over budget or ends the text, and its end."""
        while True:
            stop = min(start + width, len(self._text))
            window = self._text[start:stop]
            if stop == len(self._text) or len(self._encoder.ids(window)) > self._budget:
                offsets = self._encoder.offsets(window, 0)[: self._budget + 1]
                return [start + first for first, _ in offsets], stop
            width *= 2

    def _end(self, start: int, starts: list[int], stop: int, covered: int) -> int | None:
        """Where the chunk from `start` ends, past `covered`."""
        cuts = list(self._cuts(start, starts, stop))
        for end in dict.fromkeys(map(self._bounds.floor, cuts)):
            if end > covered and self._fits(start, end):
                return end
        if start < covered:
            return None
        # A grapheme that is far too long is tried whole once, not again for each of its chunks.
        whole = self._bounds.ceiling(start + 1)
        if (whole <= stop or self._bounds.floor(start) == start) and self._fits(start, whole):
            return whole
        for end in (*cuts, start + 1):
            if start < end < whole and self._fits(start, end):
                return end
        raise ValueError(
            f"the character {self._text[start]!r} at index {start} takes "
            f"{self._count(self._text[start])} tokens alone, and max_tokens is {self._max_tokens}"
        )

    def _best_break(self, start: int, covered: int, farthest: int) -> int | None:
        """The last break of the best kind that lies past `covered` and leaves a chunk that fits."""
        if farthest == len(self._text):
            return farthest
        for kind in _BREAKS:
            gaps = (
                gap.span(1) for gap in kind.finditer(self._text, covered, farthest + _LOOKAHEAD)
            )
            for first, last in [gap for gap in gaps if covered < gap[0] <= farthest][
                : -_TRIED - 1 : -1
            ]:
                for end in map(self._bounds.floor, (min(last, farthest), first)):
                    if end > covered and (end == farthest or self._fits(start, end)):
                        return end
        return None

    def _is_gap(self, at: int) -> bool:
        return any(map(str.isspace, self._text[at - 1 : at + 1]))

    def _cuts(self, start: int, starts: list[int], stop: int) -> Iterator[int]:
        """Places to cut, from a full chunk backwards in growing steps."""
        at, step = len(starts) - 1, 1
        if len(starts) <= self._budget:
            yield stop
        while at > 0:
            yield starts[at]
            at, step = at - step, step * 2
        # Offsets are no guide where many tokens share one span, as Unigram's byte tokens do.
        width = stop - start
        while width := width * 3 // 4:
            yield start + width

    def _fits(self, start: int, end: int) -> bool:
        return self._count(self._text[start:end]) <= self._max_tokens

    def _next_start(self, start: int, end: int, starts: list[int], overlap: int) -> int:
        inside = [at for at in starts if at < end]
        # The tokens of one character share a start, so begin past the last that is not repeated.
        left_out = max([start, *inside[: max(len(inside) - overlap, 0)]])
        first = next((at for at in inside if at > left_out), end)
        if not self._is_gap(first) and (gap := _WORD_GAP.search(self._text, first, end + 1)):
            first = gap.end()
        return min(self._bounds.ceiling(first), end)
