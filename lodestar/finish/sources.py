"""Where a run of tokens comes from: a text, a list of words, or the tokenizer itself."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, Protocol

from lodestar.tokens import Encoder, Span, Tokens

Field = Literal["ids", "tokens", "offsets", "word_ids"]


class Source(Protocol):
    """Tokens by field. The lists are shared, and nothing may write to them."""

    def __len__(self) -> int: ...

    def field(self, name: Field) -> list[Any]: ...


@dataclass(slots=True)
class Text:
    """A text that gave `count` tokens. It is encoded again, in full, when more is wanted."""

    encoder: Encoder
    text: str
    seed: int
    count: int
    ids: list[int] | None = None
    full: Tokens | None = None
    offsets: dict[bool | None, list[Span]] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return self.count

    def field(self, name: Field) -> list[Any]:
        if name == "ids":
            if self.ids is None:
                self.ids = self.encoder.ids(self.text, self.seed)
            return self.ids
        if name == "offsets" and (offsets := self.kernel_offsets(None)) is not None:
            return offsets
        if self.full is None:
            self.full = self.encoder.tokens(self.text, self.seed)
        values: list[Any] = getattr(self.full, name)
        return values

    def kernel_offsets(self, trim: bool | None) -> list[Span] | None:
        """The offsets alone, where the encoder can make them with no token strings.

        They are trimmed unless `trim`, the post-processor's `add_prefix_space`, is None.
        """
        make = getattr(self.encoder, "offsets", None)
        if make is not None and trim not in self.offsets:
            self.offsets[trim] = make(self.text, self.seed, trim)
        return self.offsets.get(trim)


class Words:
    """Pre-tokenized input: each word is a text of its own, and its place is its word id."""

    def __init__(self, words: Sequence[Text]) -> None:
        self._words = words
        self._fields: dict[Field, list[Any]] = {}

    def __len__(self) -> int:
        return len(self.field("ids"))

    def field(self, name: Field) -> list[Any]:
        if name not in self._fields:
            by_word = (
                [at] * len(word) if name == "word_ids" else word.field(name)
                for at, word in enumerate(self._words)
            )
            self._fields[name] = list(chain.from_iterable(by_word))
        return self._fields[name]


@dataclass(frozen=True, slots=True)
class Inserted:
    """Tokens that no text gave: a post-processor's or, when not `attended`, padding."""

    ids: tuple[int, ...]
    tokens: tuple[str, ...]
    repeat: int = 1
    attended: bool = True

    def __len__(self) -> int:
        return len(self.ids) * self.repeat

    def field(self, name: Field) -> list[Any]:
        if name == "ids":
            return list(self.ids) * self.repeat
        if name == "tokens":
            return list(self.tokens) * self.repeat
        return [(0, 0) if name == "offsets" else None] * len(self)
