"""The two models of sentencepiece and llama.cpp that `tokenizers` lacks."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from lodestar.reference.merging import merge
from lodestar.reference.models import ModelToken, ReferenceModel
from lodestar.reference.piece import utf8_size
from lodestar.spec.models import BYTE_TOKENS, unk_token_of
from lodestar.spec.tool_models import (
    BYTES_SCORE,
    NEVER_SCORE,
    BackwardUnigram,
    JoiningBPE,
    ToolModel,
)

# A token, or None for an unknown one, and the bytes of the piece that it spans.
Placed = tuple[str | None, int, int]


class _ToolModel(ReferenceModel):
    def __init__(self, model: ToolModel, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, unk_token_of(model), hidden)
        self._falls_back = model.byte_fallback

    def _in_bytes(self, text: str, start: int) -> list[Placed]:
        """Text that is no token: its bytes, or else the unknown token."""
        tokens = self._byte_tokens(text) if self._falls_back else []
        placed: list[Placed] = [(token, at, at + 1) for at, token in enumerate(tokens, start)]
        return placed or [(None, start, start + utf8_size(text))]

    def _fused(self, placed: Iterable[Placed], piece: str) -> Iterator[ModelToken]:
        for is_unknown, group in groupby(placed, lambda each: each[0] is None):
            run = list(group)
            if is_unknown:
                yield ModelToken(*self._unknown(piece), run[0][1], run[-1][2])
            else:
                yield from (ModelToken(self._ids[text], text, *span) for text, *span in run if text)


class JoiningBpeModel(_ToolModel):
    """Joins first, and only then asks what is a token."""

    def __init__(self, model: JoiningBPE, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        self._ranks = {pair: rank for pair, rank in model.joins if "".join(pair) not in hidden}
        self._undone = dict(model.undone)
        self._whole = model.whole - hidden

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        symbols = [piece] if piece in self._whole else merge(piece, self._ranks.get).values()
        return list(self._fused(self._placed(symbols), piece))

    def _placed(self, symbols: Iterable[str]) -> Iterator[Placed]:
        end = 0
        for symbol in symbols:
            at = 0
            for part in self._undone.get(symbol, (symbol,)):
                at = symbol.index(part, at)
                start = end + utf8_size(symbol[:at])
                if part in self._ids:
                    yield part, start, start + utf8_size(part)
                else:
                    yield from self._in_bytes(part, start)
                at += len(part)
            end += utf8_size(symbol)


class BackwardUnigramModel(_ToolModel):
    """Finds the best path from each place to the end, as llama.cpp does for PLaMo."""

    def __init__(self, model: BackwardUnigram, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        pieces = self._ids.keys() - BYTE_TOKENS
        self._scores = {piece: model.scores[self._ids[piece]] for piece in pieces}
        self._endings = {piece[at:] for piece in pieces for at in range(len(piece))}

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        firsts, placed, at, start = self._first_tokens(piece), list[Placed](), 0, 0
        while at < len(piece):
            text = firsts[at] or piece[at]
            end = start + utf8_size(text)
            placed += [(text, start, end)] if firsts[at] else self._in_bytes(text, start)
            at, start = at + len(text), end
        return list(self._fused(placed, piece))

    def _first_tokens(self, piece: str) -> list[str]:
        """The token that opens the best path from each place; empty where bytes do."""
        firsts, totals, ending = [""] * len(piece), [0.0] * (len(piece) + 1), ""
        for at in reversed(range(len(piece))):
            longer = (piece[at] + start for start in self._starts(ending))
            ending = next(filter(self._endings.__contains__, longer), "")
            scores = {text: self._scores.get(text, NEVER_SCORE) for text in self._starts(ending)}
            if "" in scores:
                scores[""] = BYTES_SCORE
            usable = ((text, score) for text, score in scores.items() if score > NEVER_SCORE)
            paths = ((text, score + totals[at + (len(text) or 1)]) for text, score in usable)
            firsts[at], totals[at] = max(paths, key=lambda path: path[1])
        return firsts

    def _starts(self, text: str) -> Iterator[str]:
        """Longest first. llama.cpp takes a piece that scores as bytes do for the list's end."""
        for length in range(len(text), -1, -1):
            yield text[:length]
            if self._scores.get(text[:length]) == BYTES_SCORE:
                return
