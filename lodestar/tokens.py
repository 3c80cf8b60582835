"""What an encoder gives for one text, before truncation, post-processing and padding."""

from typing import NamedTuple, Protocol

Span = tuple[int, int]


class Tokens(NamedTuple):
    """Parallel lists with an entry per token. Offsets count characters of the original text."""

    ids: list[int]
    tokens: list[str]
    offsets: list[Span]
    word_ids: list[int]


class Encoder(Protocol):
    """Added tokens, normalizer, pre-tokenizer and model: the reference's or the kernel's.

    `seed` drives BPE dropout and is otherwise unused. The text holds no unpaired surrogate,
    or UnicodeEncodeError is raised. Text that the oracle fails on raises ValueError.
    """

    def ids(self, text: str, seed: int = 0, /) -> list[int]: ...

    def count(self, text: str, seed: int, /) -> int: ...

    def tokens(self, text: str, seed: int = 0, /) -> Tokens: ...
