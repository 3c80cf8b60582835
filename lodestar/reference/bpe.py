"""Byte-pair encoding: symbols, then merges in order of rank."""

from collections.abc import Iterator
from itertools import pairwise

from lodestar.reference.growth import utf8_size
from lodestar.reference.merging import Candidate, by_list, merge
from lodestar.reference.model import Model, Token
from lodestar.reference.trace import Merge
from lodestar.spec import models
from lodestar.spec.merges import Pair

Symbol = tuple[str, int]  # a token, and how many bytes of the piece it is counted as


def random_draws(seed: int) -> Iterator[float]:
    """Numbers in [0, 1) from splitmix64, the same in the kernel."""
    mask = 2**64 - 1
    state = seed
    while True:
        state = (state + 0x9E3779B97F4A7C15) & mask
        mixed = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & mask
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB & mask
        yield ((mixed ^ mixed >> 31) >> 11) * 2.0**-53


class BPE(Model):
    """Applies the lowest-ranked merge, leftmost first, one occurrence at a time."""

    def __init__(self, model: models.BPE, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, model.unk_token, hidden)
        self._model = model
        self._prefix, self._suffix = models.affixes_of(model)
        self._listed = by_list(model.merges)

    def tokens(
        self, piece: str, draws: Iterator[float] | None = None, log: list[Merge] | None = None
    ) -> list[Token]:
        """The tokens of a piece. Each merge that is made is appended to `log`."""
        model = self._model
        if model.ignore_merges and not model.dropout and piece and piece in self._ids:
            return [Token(self._ids[piece], piece, 0, utf8_size(piece))]
        tokens, start = [], 0
        for text, size in self._merged(self._symbols(piece), draws or random_draws(0), log):
            tokens.append(Token(self._ids[text], text, start, start + size))
            start += size
        return tokens

    def _symbols(self, piece: str) -> list[Symbol]:
        """A symbol per character; else its bytes, else the unknown token, else nothing."""
        model = self._model
        symbols: list[Symbol] = []
        unknown: list[Symbol] = []  # At most one. It waits, even while byte tokens go past it.
        for at, char in enumerate(piece):
            text = (self._prefix if at else "") + char
            if at == len(piece) - 1:
                text += self._suffix
            size = utf8_size(char)
            if text in self._ids:
                symbols += [*unknown, (text, size)]
                unknown = []
            elif model.byte_fallback and (byte_tokens := self._byte_tokens(text)):
                symbols += [(token, 1) for token in byte_tokens]
            elif unknown and model.fuse_unk:
                unknown = [(unknown[0][0], unknown[0][1] + size)]
            elif model.unk_token is not None:
                symbols += unknown
                unknown = [(self._unknown(char)[1], size)]
        return symbols + unknown

    def _merged(
        self, symbols: list[Symbol], draws: Iterator[float], log: list[Merge] | None
    ) -> list[Symbol]:
        dropout = self._model.dropout
        skips = (draw < dropout for draw in draws) if dropout else None
        made: list[Candidate] = []
        texts = [text for text, _ in symbols]
        parts = merge(texts, self._rank, prefix=self._prefix, log=made, skips=skips)
        if log is not None:
            log += [Merge(rank, *pair, self._result(pair)) for rank, _, pair in made]
        bounds = pairwise([*parts, len(symbols)])
        return [(parts[at], sum(size for _, size in symbols[at:end])) for at, end in bounds]

    def _rank(self, pair: Pair) -> int | None:
        rank = self._listed(pair)
        return rank if rank is not None and self._result(pair) in self._ids else None

    def _result(self, pair: Pair) -> str:
        return pair[0] + pair[1][len(self._prefix) :]
