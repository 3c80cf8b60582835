"""One text through several tokenizers, and the places where they cut it differently."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, Self

from lodestar.explaining.explanation import Tracer, changed_stages, without_dropout
from lodestar.explaining.inspection import family
from lodestar.explaining.notation import Notation, Reading
from lodestar.reference import Span
from lodestar.reference.trace import Stage
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.tokenizer import pipeline_of
from lodestar.unicode.clusters import graphemes

# How many characters a passage has before it ends with a sentence, with a word, or anywhere.
_TO_SENTENCE_END, _TO_WORD_END, _TO_ANY_END = 40, 200, 300
_SPACE_AND_WORD = re.compile(r" \S")
_SENTENCE_END = re.compile(r"[.!?।؟]\s|[。！？]")


class Contender:
    """A tokenizer of the page, less its saved truncation, padding and dropout."""

    def __init__(self, name: str, source: str, tokenizer: Tokenizer) -> None:
        self.name, self.source = name, source
        self.tokenizer = without_dropout(tokenizer).with_truncation(None).with_padding(None)
        spec = self.tokenizer.spec
        self.family, self.notation = family(spec), Notation.of(spec)
        self._tracer = cache(lambda as_text: Tracer(spec, special_as_text=as_text))

    def tokens(self, text: str, **options: Any) -> Iterator[tuple[Reading, Span | None]]:
        """Each token with its span, which an inserted one lacks. `options` are `encode`'s."""
        encoding = self.tokenizer.encode(text, **options)
        # The encoding's own offsets may be trimmed of the white space that a token holds.
        encoder = pipeline_of(self.tokenizer, **options).encoder
        spans, read = iter(encoder.offsets(text, 0)), cache(self.notation.read)
        rows = zip(encoding.ids, encoding.tokens, encoding.special_tokens_mask, strict=True)
        for token_id, spelling, is_inserted in rows:
            if is_inserted or (span := next(spans, None)) is None:
                yield Reading.of_inserted(token_id, spelling), None
            else:
                yield read(token_id, spelling, text[span[0] : span[1]]), span

    def stages(self, text: str, special_as_text: bool) -> list[tuple[Stage, bool]] | None:
        """Each stage and whether it changed the text; None if the text cannot be encoded."""
        try:
            return changed_stages(text, self._tracer(special_as_text).trace(text).stages)
        except ValueError:
            return None


@dataclass(slots=True)
class PlaySide:
    """One tokenizer's tokens, or why it has none.

    A token's place is its index. `spans` has the place of each token that was not inserted, and
    `differing` those where another side cuts otherwise.
    """

    contender: Contender
    tokens: list[Reading] = field(default_factory=list)
    spans: dict[int, Span] = field(default_factory=dict)
    differing: set[int] = field(default_factory=set)
    error: str = ""

    @property
    def inserted(self) -> int:
        return len(self.tokens) - len(self.spans)

    @property
    def unknown(self) -> int:
        return sum(token.hides is not None for token in self.tokens)

    def uncovered(self, text: str) -> int:
        """How many characters no token covers, white space aside."""
        ends = [0, *(end for _, end in self.spans.values())]
        starts = [*(start for start, _ in self.spans.values()), len(text)]
        gaps = (text[end:start] for end, start in zip(ends, starts, strict=True) if end < start)
        return sum(len("".join(gap.split())) for gap in gaps)

    def cuts(self, places: range, text: str) -> list[Span | int]:
        """What must be equal for two sides to cut a stretch alike.

        That is a token's span or, where tokens share a character, its size in bytes. Some
        tokenizers drop the space before a word and some add one, so that space is left out.
        """
        cuts: list[Span | int] = []
        for at in places:
            start, end = self.spans[at]
            shares_start = at - 1 in places and self.spans[at - 1][1] > start
            if shares_start or (at + 1 in places and self.spans[at + 1][0] < end):
                cuts.append(len(self.tokens[at].data.removeprefix(b" ")))
            else:
                cuts.append((start + (text[start] == " " and end - start > 1), end))
        return cuts


@dataclass(slots=True)
class AlignedStretch:
    """A part of the text that no token reaches out of, and the places of each side's tokens."""

    start: int
    end: int
    places: list[range]


@dataclass(slots=True)
class TextComparison:
    """`differences` are those of the `stretches` that the sides do not all cut alike."""

    text: str
    sides: list[PlaySide]
    stretches: list[AlignedStretch]
    differences: list[AlignedStretch] = field(default_factory=list)

    @classmethod
    def of(cls, contenders: Sequence[Contender], text: str, **options: bool) -> Self:
        """What each tokenizer makes of the text. `options` are `encode`'s."""
        around = _grapheme_spans(text)
        sides = [_side(contender, text, around, options) for contender in contenders]
        comparison = cls(text, sides, _stretches(sides))
        for stretch in comparison.stretches:
            rows = [row for row in zip(sides, stretch.places, strict=True) if not row[0].error]
            first, *others = (side.cuts(places, text) for side, places in rows)
            if any(cuts != first for cuts in others):
                comparison.differences.append(stretch)
                for side, places in rows:
                    side.differing.update(places)
        return comparison

    @property
    def compared(self) -> list[PlaySide]:
        return [side for side in self.sides if not side.error]

    @property
    def same_ids(self) -> bool:
        return len({tuple(token.id for token in side.tokens) for side in self.compared}) == 1

    def passages(self, most_tokens: int) -> list[list[range]]:
        """Each side's places in each line or sentence, until some side has shown `most_tokens`."""
        rows, begun = [], 0
        starts = ends = [0] * len(self.sides)
        for stretch, following in pairwise(self.stretches):
            ends = [max(end, own.stop) for end, own in zip(ends, stretch.places, strict=True)]
            if max(ends) >= most_tokens:
                break
            if self._ends_passage(begun, stretch, following):
                rows.append(list(map(range, starts, ends)))
                starts, begun = ends, following.start
        else:
            ends = [len(side.tokens) for side in self.sides]
        return [*rows, list(map(range, starts, (min(end, most_tokens) for end in ends)))]

    def _ends_passage(self, begun: int, stretch: AlignedStretch, following: AlignedStretch) -> bool:
        text, size = self.text, stretch.end - begun
        tail = text[stretch.start : following.start]
        if "\n" in tail[len(tail.rstrip()) :]:
            return text[following.start] not in "\r\n"
        if _SENTENCE_END.match(text, stretch.end - 1):
            return size >= _TO_SENTENCE_END
        return size >= (_TO_WORD_END if text[stretch.end].isspace() else _TO_ANY_END)


def _grapheme_spans(text: str) -> list[Span]:
    """For each character, the span of what a reader takes for one."""
    sizes = list(map(len, graphemes(text)))
    ends = zip(accumulate(sizes), sizes, strict=True)
    return [(end - size, end) for end, size in ends for _ in range(size)]


def _side(contender: Contender, text: str, around: list[Span], options: Any) -> PlaySide:
    """Spans take in whole graphemes: a letter composed with its accent has the letter's offsets.

    They are also kept in order and inside the text, which odd files' offsets are not.
    """
    try:
        tokens = list(contender.tokens(text, **options))
    except ValueError as error:
        return PlaySide(contender, error=str(error))
    side, first, last = PlaySide(contender, [token for token, _ in tokens]), 0, -1
    for at, (token, span) in enumerate(tokens):
        if span:
            start, end = _with_its_space(token, span, text) if span[0] > last + 1 else span
            first = min(max(first, start), len(text) - 1)
            last = min(max(last, first, end - 1), len(text) - 1)
            side.spans[at] = around[first][0], around[last][1]
    return side


def _with_its_space(token: Reading, span: Span, text: str) -> Span:
    """Where one step drops a space and the next writes a mark, the mark has the word's offsets."""
    start, end = span
    if not (token.data.startswith(b" ") and _SPACE_AND_WORD.match(text, start - 1)):
        return span
    return start - 1, start if token.data == b" " else end


def _stretches(sides: list[PlaySide]) -> list[AlignedStretch]:
    """The text in the smallest parts that leave every side's tokens whole."""
    stretches: list[AlignedStretch] = []
    spans = (
        (start, end, column, at)
        for column, side in enumerate(sides)
        for at, (start, end) in side.spans.items()
    )
    for start, end, column, at in sorted(spans):
        if not stretches or start >= stretches[-1].end:
            stretches.append(AlignedStretch(start, end, [range(0)] * len(sides)))
        last = stretches[-1]
        last.end = max(last.end, end)
        so_far = last.places[column]
        last.places[column] = range(so_far.start if so_far else at, at + 1)
    return stretches
