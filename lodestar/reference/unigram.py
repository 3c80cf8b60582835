"""Unigram: the cut with the best sum of scores."""

from collections.abc import Iterator
from itertools import groupby

from lodestar.reference.growth import utf8_size
from lodestar.reference.model import Model, Token
from lodestar.reference.prefixes import Prefixes
from lodestar.spec import models

UNKNOWN_PENALTY = 10.0


class Unigram(Model):
    """Viterbi in doubles. Of equal paths, the one with the longest last token wins."""

    def __init__(self, model: models.Unigram, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, models.unk_token_of(model), hidden)
        self._model = model
        self._prefixes = Prefixes(self._ids)
        self._unknown_score = min(model.scores, default=0.0) - UNKNOWN_PENALTY

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[Token]:
        tokens: list[Token] = []
        start = 0
        for text in self._fused(piece):
            end = start + utf8_size(text)
            if text in self._ids:
                tokens.append(Token(self._ids[text], text, start, end))
            elif self._model.byte_fallback and (byte_tokens := self._byte_tokens(text)):
                tokens += [Token(self._ids[token], token, start, end) for token in byte_tokens]
            else:
                tokens.append(Token(self._unknown(text)[0], text, start, end))
            start = end
        return tokens

    def _fused(self, piece: str) -> Iterator[str]:
        """The best path, with each run of unknown steps as one. The literal unknown token joins."""
        path = self._best_path(piece)
        for is_unknown, steps in groupby(path, lambda step: step[1] == self._model.unk_id):
            texts = [text for text, _ in steps]
            yield from ["".join(texts)] if is_unknown else texts

    def _best_path(self, piece: str) -> list[tuple[str, int]]:
        scores = self._model.scores
        # For each end: the best score, and the start and id of the last step. -1 is no path yet.
        best = [(0.0, -1, -1)] * (len(piece) + 1)
        for start, char in enumerate(piece):
            so_far = best[start][0]
            for text in self._prefixes.at(piece, start):
                token_id, end = self._ids[text], start + len(text)
                score = scores[token_id] + so_far
                if best[end][1] < 0 or score > best[end][0]:
                    best[end] = score, start, token_id
            if char not in self._ids:
                score, end = self._unknown_score + so_far, start + 1
                if best[end][1] < 0 or score > best[end][0]:
                    best[end] = score, start, self._unknown(char)[0]
        path, end = [], len(piece)
        while end:
            _, start, token_id = best[end]
            path.append((piece[start:end], token_id))
            end = start
        return path[::-1]
