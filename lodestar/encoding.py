"""The result of encoding. Its ids are there at once; all else is worked out when first read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from lodestar.tokens import Span

Column = Literal[
    "ids", "tokens", "offsets", "word_ids", "type_ids", "attention_mask", "special_tokens_mask"
]
_COLUMNS: tuple[Column, ...] = (
    "tokens",
    "offsets",
    "word_ids",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
)


class Layout(Protocol):
    """Makes the fields of an encoding. `ranges` are the positions of each input text's tokens."""

    @property
    def ranges(self) -> Mapping[int, range]: ...

    def __len__(self) -> int: ...

    def column(self, name: Column) -> list[Any]: ...

    def overflowing(self) -> list["Encoding"]: ...


class Origin(Protocol):
    """Lays out the encoding of a text that gave `count` tokens."""

    def layout(self, text: str, count: int) -> Layout: ...

    def quick_offsets(self, text: str) -> list[Span] | None:
        """The offsets, where they can be had without a layout."""


class Encoding:
    """The tokens of a text or a pair, as parallel lists, with the oracle's look-ups.

    Offsets count characters of the text that the token came from.
    """

    __slots__ = ("_count", "_origin", "_read", "_text", "ids")

    def __init__(self, ids: list[int], origin: Origin, text: str = "", count: int = 0) -> None:
        self.ids = ids
        self._origin = origin
        self._text = text
        self._count = count
        self._read: dict[str, Any] | None = None

    @property
    def tokens(self) -> list[str]:
        """Each token as the vocabulary writes it."""
        return self._column("tokens")

    @property
    def offsets(self) -> list[Span]:
        """Each token's start and end in its text; (0, 0) for an inserted token."""
        cache = self._cache()
        if "offsets" not in cache and (quick := self._origin.quick_offsets(self._text)):
            cache["offsets"] = quick
        return self._column("offsets")

    @property
    def word_ids(self) -> list[int | None]:
        """The word of its text that each token belongs to; None for an inserted token."""
        return self._column("word_ids")

    @property
    def type_ids(self) -> list[int]:
        """The segment that the post-processor gave each token."""
        return self._column("type_ids")

    @property
    def attention_mask(self) -> list[int]:
        """0 for padding, 1 for every other token."""
        return self._column("attention_mask")

    @property
    def special_tokens_mask(self) -> list[int]:
        """1 for what the post-processor or padding inserted, 0 for what came from the text."""
        return self._column("special_tokens_mask")

    @property
    def sequence_ids(self) -> list[int | None]:
        """Which text of the pair each token came from."""
        cache = self._cache()
        if "sequence_ids" not in cache:
            found: list[int | None] = [None] * len(self._layout)
            for sequence in range(self.n_sequences):
                span = self._range(sequence)
                found[span.start : span.stop] = [sequence] * len(span)
            cache["sequence_ids"] = found
        sequence_ids: list[int | None] = cache["sequence_ids"]
        return sequence_ids

    @property
    def overflowing(self) -> list["Encoding"]:
        """The windows that truncation cut off."""
        cache = self._cache()
        if "overflowing" not in cache:
            cache["overflowing"] = self._layout.overflowing()
        windows: list[Encoding] = cache["overflowing"]
        return windows

    @property
    def n_sequences(self) -> int:
        """How many texts were encoded."""
        return len(self._layout.ranges) or 1

    def token_to_sequence(self, token_index: int) -> int | None:
        """The text that a token came from."""
        layout = self._layout
        # The oracle answers for the position just past the end, too.
        if not 0 <= token_index <= len(layout):
            return None
        if not layout.ranges:
            return 0
        return next((at for at, span in layout.ranges.items() if token_index in span), None)

    def token_to_chars(self, token_index: int) -> Span | None:
        """The offsets of a token that came from a text."""
        return self.offsets[token_index] if self._is_from_text(token_index) else None

    def token_to_word(self, token_index: int) -> int | None:
        """The word that a token belongs to."""
        return self.word_ids[token_index] if self._is_from_text(token_index) else None

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        """The first token of a word, and the position after its last."""
        word_ids = self.word_ids
        found = []
        for at in self._range(sequence_index):
            word = word_ids[at]
            if word == word_index:
                found.append(at)
            elif word is not None and word > word_index:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        """The offsets of a word."""
        span = self.word_to_tokens(word_index, sequence_index)
        return None if span is None else (self.offsets[span[0]][0], self.offsets[span[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The first token that holds a character."""
        offsets = self.offsets
        span = self._range(sequence_index)
        return next((at for at in span if offsets[at][0] <= char_pos < offsets[at][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The word that holds a character."""
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Encoding({len(self.ids)} tokens)"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoding):
            return NotImplemented
        return self.ids == other.ids and self._written() == other._written()

    def __reduce__(self) -> tuple[type["Encoding"], tuple[list[int], Origin]]:
        return Encoding, (self.ids, self._written())

    def _cache(self) -> dict[str, Any]:
        if self._read is None:
            self._read = {}
        return self._read

    @property
    def _layout(self) -> Layout:
        cache = self._cache()
        if "layout" not in cache:
            cache["layout"] = self._origin.layout(self._text, self._count)
        layout: Layout = cache["layout"]
        return layout

    def _column(self, name: Column) -> list[Any]:
        cache = self._cache()
        if name not in cache:
            cache[name] = self._layout.column(name)
        column: list[Any] = cache[name]
        return column

    def _range(self, sequence: int) -> range:
        return self._layout.ranges.get(sequence, range(len(self._layout)))

    def _is_from_text(self, token: int) -> bool:
        return token < len(self._layout) and self.token_to_sequence(token) is not None

    def _written(self) -> "_Written":
        columns = {name: self._column(name) for name in _COLUMNS}
        return _Written(columns, self._layout.ranges, self.overflowing)


@dataclass(frozen=True, slots=True)
class _Written:
    """A layout with every field written out, so that it travels without its tokenizer."""

    columns: dict[Column, list[Any]]
    ranges: Mapping[int, range]
    windows: list[Encoding]

    def layout(self, text: str, count: int) -> Layout:
        return self

    def quick_offsets(self, text: str) -> None:
        return None

    def __len__(self) -> int:
        return len(self.columns["tokens"])

    def column(self, name: Column) -> list[Any]:
        return list(self.columns[name])

    def overflowing(self) -> list[Encoding]:
        return list(self.windows)
