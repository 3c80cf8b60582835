"""One text through several tokenizers, and the places where they cut it differently."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lodestar.reference import Span
from lodestar.spec.pipeline import is_byte_level
from lodestar.tokenizer import Tokenizer


@dataclass(slots=True)
class Token:
    """`span` leaves out white space at its ends, and is None for a token that was inserted."""

    id: int
    spelling: str
    shown: str
    span: Span | None
    differs: bool = False


@dataclass(slots=True)
class PlaySide:
    """One tokenizer's tokens, or why it has none."""

    name: str
    tokenizer: Tokenizer
    tokens: list[Token] = field(default_factory=list)
    error: str = ""


@dataclass(slots=True)
class Place:
    """A stretch of the text, and each side's tokens for it."""

    start: int
    end: int
    tokens: list[list[Token]]


def sides_of(tokenizers: Mapping[str, Tokenizer], text: str, **options: bool) -> list[PlaySide]:
    """What each tokenizer makes of the text. `options` are `encode`'s."""
    sides = [PlaySide(name, tokenizer) for name, tokenizer in tokenizers.items()]
    for side in sides:
        try:
            side.tokens = _tokens(side.tokenizer, text, options)
        except ValueError as error:
            side.error = str(error)
    return sides


def _tokens(tokenizer: Tokenizer, text: str, options: dict[str, Any]) -> list[Token]:
    encoding = tokenizer.encode(text, **options)
    in_bytes = is_byte_level(tokenizer.spec)
    tokens = []
    for at, (token_id, offsets) in enumerate(zip(encoding.ids, encoding.offsets, strict=True)):
        # The vocabulary's own string, since Unigram writes an unknown token as the text it hides.
        shown = spelling = tokenizer.id_to_token(token_id) or encoding.tokens[at]
        is_inserted = encoding.special_tokens_mask[at]
        if in_bytes and not is_inserted:
            shown = tokenizer.token_bytes(token_id).decode(errors="surrogateescape")
        span = None if is_inserted else _trimmed(text, *offsets)
        tokens.append(Token(token_id, spelling, shown, span))
    return tokens


def _trimmed(text: str, start: int, end: int) -> Span:
    """Whether a word's token takes the space before it is no difference worth showing."""
    covered = text[start:end]
    if not covered.strip():
        return start, end
    return end - len(covered.lstrip()), start + len(covered.rstrip())


def mark_differences(sides: list[PlaySide], text: str) -> list[Place]:
    """Mark each token whose span the sides do not all have equally often; group those by place."""
    counts = [Counter(token.span for token in side.tokens) for side in sides]
    marked = []
    for column, side in enumerate(sides):
        for token in side.tokens:
            if token.span and len({count[token.span] for count in counts}) > 1:
                token.differs = True
                marked.append((token.span, column, token))
    places: list[Place] = []
    for (start, end), column, token in sorted(marked, key=lambda each: each[0][0]):
        if not (places and _goes_on(places[-1], start, text)):
            places.append(Place(start, end, [[] for _ in sides]))
        places[-1].end = max(places[-1].end, end)
        places[-1].tokens[column].append(token)
    return places


def _goes_on(place: Place, start: int, text: str) -> bool:
    """Whether a token that starts here overlaps the place, or follows the spaces that end it."""
    if start == place.end > place.start:
        return text[start - 1].isspace()
    return start <= place.end


def have_same_ids(sides: list[PlaySide]) -> bool:
    return len({tuple(token.id for token in side.tokens) for side in sides}) == 1
