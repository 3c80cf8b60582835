"""Byte-pair encoding: symbols, then merges in order of rank."""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from itertools import pairwise

from lodestar.reference.growth import utf8_size
from lodestar.reference.model import Model, Token
from lodestar.reference.trace import Merge
from lodestar.spec import models

Symbol = tuple[str, int]  # a token, and how many bytes of the piece it is counted as
Candidate = tuple[int, int, str]  # rank, position of the left symbol, result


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
        self._ranks = dict(zip(model.merges, range(len(model.merges)), strict=True))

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
        """Symbols form a linked list; one that was merged into its left neighbour has size 0."""
        count = len(symbols)
        texts, sizes = [text for text, _ in symbols], [size for _, size in symbols]
        before, after = list(range(-1, count)), list(range(1, count + 1))
        pairs = enumerate(pairwise(texts))
        queue = [found for at, pair in pairs if (found := self._candidate(at, *pair))]
        heapify(queue)
        for rank, at, result in self._drain(queue, draws):
            right = after[at]
            if not sizes[at] or right == count:
                continue
            current = self._candidate(at, texts[at], texts[right])
            if current is None or current[2] != result:
                continue
            if log is not None:
                log.append(Merge(rank, texts[at], texts[right], result))
            texts[at] = result
            sizes[at], sizes[right] = sizes[at] + sizes[right], 0
            after[at], before[after[right]] = after[right], at
            for left, right in (before[at], at), (at, after[at]):
                inside = left >= 0 and right < count
                if inside and (found := self._candidate(left, texts[left], texts[right])):
                    heappush(queue, found)
        return [symbol for symbol in zip(texts, sizes, strict=True) if symbol[1]]

    def _candidate(self, at: int, left: str, right: str) -> Candidate | None:
        rank = self._ranks.get((left, right))
        if rank is None:
            return None
        result = left + right[len(self._prefix) :]
        return (rank, at, result) if result in self._ids else None

    def _drain(self, queue: list[Candidate], draws: Iterator[float]) -> Iterator[Candidate]:
        """Pop until the queue is empty. What dropout sets aside returns once one gets through."""
        dropout = self._model.dropout
        aside: list[Candidate] = []
        while queue:
            candidate = heappop(queue)
            if dropout and next(draws) < dropout:
                aside.append(candidate)
                continue
            while aside:
                heappush(queue, aside.pop())
            yield candidate
