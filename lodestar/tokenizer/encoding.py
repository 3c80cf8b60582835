"""The result of encoding. Its ids are there at once; all else is worked out when first read."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from lodestar.reference import Span
from lodestar.reference.finishing import COLUMNS, PlainEncoding


class Fields(Protocol):
    """Makes the fields of an encoding, by their names in `PlainEncoding`."""

    def column(self, name: str) -> list[Any]: ...

    def size(self) -> int: ...

    def sequences(self) -> int: ...

    def ranges(self) -> dict[int, range]: ...

    def windows(self) -> Sequence["Fields"]: ...


class MakesFields(Protocol):
    """The kernel's finisher, whose encoding of a plain text may hold only the text."""

    def fields(self, text: str, first_read: str, /) -> Fields: ...


class Encoding:
    """The tokens of a text or a pair, as parallel lists, with the oracle's look-ups.

    Offsets count characters of the text that the token came from.
    """

    # In the order of `native.compile_finisher`, which fills them with no call of `__init__`.
    __slots__ = ("ids", "_made", "_read", "_finisher", "_text")  # noqa: RUF023

    _finisher: MakesFields
    _text: str

    def __init__(self, ids: list[int], fields: Fields) -> None:
        self.ids = ids
        self._made: Fields | None = fields
        self._read: dict[str, Any] | None = None

    @property
    def tokens(self) -> list[str]:
        """Each token as the vocabulary writes it."""
        return self._column("tokens")

    @property
    def offsets(self) -> list[Span]:
        """Each token's start and end in its text; (0, 0) for an inserted token."""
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
            found: list[int | None] = [None] * self._size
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
            cache["overflowing"] = [Encoding(w.column("ids"), w) for w in self._fields().windows()]
        windows: list[Encoding] = cache["overflowing"]
        return windows

    @property
    def n_sequences(self) -> int:
        """How many texts were encoded."""
        return self._fields().sequences()

    def token_to_sequence(self, token_index: int) -> int | None:
        """The text that a token came from."""
        # The oracle answers for the position just past the end, too.
        if not 0 <= token_index <= self._size:
            return None
        if not self._ranges:
            return 0
        return next((at for at, span in self._ranges.items() if token_index in span), None)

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
        return self.ids == other.ids and plain(self) == plain(other)

    def __reduce__(self) -> tuple[Callable[..., "Encoding"], tuple[list[int], Fields]]:
        return Encoding, (self.ids, _WrittenFields(plain(self)))

    def _cache(self) -> dict[str, Any]:
        if self._read is None:
            self._read = {}
        return self._read

    def _column(self, name: str) -> list[Any]:
        if (cache := self._read) is None:
            cache = self._read = {}
        column: list[Any] | None = cache.get(name)
        if column is None:
            column = cache[name] = (self._made or self._fields(name)).column(name)
        return column

    def _fields(self, first_read: str = "ids") -> Fields:
        if self._made is None:
            self._made = self._finisher.fields(self._text, first_read)
        return self._made

    @property
    def _size(self) -> int:
        """The length that the encoding was made with, whatever a caller has done to `ids`."""
        return self._fields().size()

    @property
    def _ranges(self) -> dict[int, range]:
        cache = self._cache()
        if "ranges" not in cache:
            cache["ranges"] = self._fields().ranges()
        ranges: dict[int, range] = cache["ranges"]
        return ranges

    def _range(self, sequence: int) -> range:
        return self._ranges.get(sequence, range(self._size))

    def _is_from_text(self, token: int) -> bool:
        return token < self._size and self.token_to_sequence(token) is not None


def plain(encoding: Encoding) -> PlainEncoding:
    """The encoding with every field written out, as the reference makes it."""
    columns = [getattr(encoding, name) for name in COLUMNS]
    return PlainEncoding._make([*columns, encoding._ranges, [*map(plain, encoding.overflowing)]])


class _WrittenFields:
    """Fields that travel without their tokenizer."""

    def __init__(self, written: PlainEncoding) -> None:
        self._written = written

    def column(self, name: str) -> list[Any]:
        return list(getattr(self._written, name))

    def size(self) -> int:
        return len(self._written.tokens)

    def sequences(self) -> int:
        return len(self._written.ranges) or 1

    def ranges(self) -> dict[int, range]:
        return self._written.ranges

    def windows(self) -> list["_WrittenFields"]:
        return list(map(_WrittenFields, self._written.overflowing))
