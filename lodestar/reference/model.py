"""What the four models have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lodestar.spec.models import BYTE_TOKENS


class Token(NamedTuple):
    """A model's token. `start` and `end` count UTF-8 bytes of the piece, as the oracle does."""

    id: int
    text: str
    start: int
    end: int


class Model(ABC):
    """Turns one piece of text into tokens. `draws` are the random numbers for BPE dropout."""

    def __init__(self, vocab: Mapping[str, int], unk: str | None, hidden: frozenset[str]) -> None:
        """The tokens in `hidden`, but for the unknown one, are taken out of the vocabulary."""
        self._unk = unk
        self._ids = dict(vocab.items())
        for token in hidden - {unk}:
            self._ids.pop(token, None)

    @abstractmethod
    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[Token]:
        """The tokens of a piece."""

    def ids(self, piece: str, draws: Iterator[float] | None = None) -> list[int]:
        """The ids of a piece."""
        return [token.id for token in self.tokens(piece, draws)]

    def _unknown(self, text: str) -> tuple[int, str]:
        """The id and string of the unknown token, which has to stand for `text`."""
        if self._unk is None or self._unk not in self._ids:
            raise ValueError(
                f"the vocabulary does not cover {text[:40]!r}, and holds no unknown token "
                "to stand for it"
            )
        return self._ids[self._unk], self._unk

    def _byte_tokens(self, text: str) -> list[str]:
        """The `<0xHH>` tokens that spell the text; none unless the vocabulary has them all."""
        tokens = [BYTE_TOKENS[byte] for byte in text.encode()]
        return tokens if all(token in self._ids for token in tokens) else []
