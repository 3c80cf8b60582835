"""WordPiece, and WordLevel, its simplest case."""

from collections.abc import Iterator

from lodestar.reference.growth import utf8_size
from lodestar.reference.model import Model, Token
from lodestar.reference.prefixes import Prefixes
from lodestar.spec import models


class WordPiece(Model):
    """Takes the longest token again and again. Any failure makes the whole piece unknown."""

    def __init__(self, model: models.WordPiece, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, model.unk_token, hidden)
        self._most_chars = model.max_input_chars_per_word
        self._prefix = prefix = model.continuing_subword_prefix
        self._first = Prefixes(self._ids)
        self._later = Prefixes(
            token[len(prefix) :] for token in self._ids if token.startswith(prefix)
        )

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[Token]:
        tokens: list[Token] = []
        at = start = 0
        while at < len(piece):
            found = next((self._later if at else self._first).at(piece, at), None)
            if found is None or len(piece) > self._most_chars:
                return [Token(*self._unknown(piece), 0, utf8_size(piece))]
            text = self._prefix + found if at else found
            tokens.append(Token(self._ids[text], text, start, start + utf8_size(found)))
            at, start = at + len(found), tokens[-1].end
        return tokens


class WordLevel(Model):
    """The whole piece, or the unknown token."""

    def __init__(self, model: models.WordLevel, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, model.unk_token, hidden)

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[Token]:
        known = (self._ids[piece], piece) if piece in self._ids else self._unknown(piece)
        return [Token(*known, 0, utf8_size(piece))]
