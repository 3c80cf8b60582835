"""BPE that starts from grapheme clusters, as akuru-token's does."""

from collections.abc import Iterator
from itertools import groupby

from lodestar.reference.models import BpeModel, Symbol
from lodestar.reference.piece import utf8_size
from lodestar.reference.trace import Merge
from lodestar.spec.graphemes import SPACE_MARK, GraphemeBPE
from lodestar.unicode.clusters import syllables


def atoms(model: GraphemeBPE, word: str) -> list[str]:
    """What a word is made of, known to the vocabulary or not. An opening mark stands alone."""
    if model.splitting != "grapheme":
        return list(word)
    if word.startswith(SPACE_MARK):
        return [SPACE_MARK, *syllables(word[1:], model.joins)]
    return syllables(word, model.joins)


class ClusterBpeModel(BpeModel):
    """Merges each run of known symbols; an unknown symbol is one unknown token."""

    _model: GraphemeBPE

    def _symbols(self, piece: str) -> list[Symbol]:
        symbols: list[str] = []
        for atom in atoms(self._model, piece):
            symbols += atom if self._model.unk_fallback and atom not in self._ids else [atom]
        return [(symbol, utf8_size(symbol)) for symbol in symbols]

    def _merged(
        self, symbols: list[Symbol], draws: Iterator[float], log: list[Merge] | None
    ) -> list[Symbol]:
        merged: list[Symbol] = []
        for known, run in groupby(symbols, lambda symbol: symbol[0] in self._ids):
            if known:
                merged += super()._merged(list(run), draws, log)
            else:
                merged += [(self._unknown(text)[1], size) for text, size in run]
        return merged
