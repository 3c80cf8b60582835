"""The models of sentencepiece and llama.cpp that `tokenizers` lacks."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby

from lodestar.errors import import_extra
from lodestar.reference.merging import merge
from lodestar.reference.models import ModelToken, ReferenceModel
from lodestar.reference.normalizers import Charsmap, normalize
from lodestar.reference.piece import utf8_size
from lodestar.reference.prefixes import Prefixes
from lodestar.spec.models import BYTE_TOKENS, unk_token_of
from lodestar.spec.steps import MARK
from lodestar.spec.tool_models import (
    BYTES_SCORE,
    NEVER_SCORE,
    BackwardUnigram,
    ForwardUnigram,
    JoiningBPE,
    LongestMatch,
    MappingUnigram,
    SentencePieceFile,
    ToolModel,
    WholeWords,
)

# A token, or None for an unknown one, and the bytes of the piece that it spans.
Placed = tuple[str | None, int, int]


class _ToolModel(ReferenceModel):
    def __init__(self, model: ToolModel, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, unk_token_of(model), hidden)
        self._falls_back = model.byte_fallback
        if isinstance(model, JoiningBPE | LongestMatch):
            self._ids |= {
                text: self._ids.pop(name) for text, name in model.twins if name in self._ids
            }

    def _in_bytes(self, text: str, start: int) -> list[Placed]:
        """Text that is no token: its bytes, or else the unknown token."""
        tokens = self._byte_tokens(text) if self._falls_back else []
        placed: list[Placed] = [(token, at, at + 1) for at, token in enumerate(tokens, start)]
        return placed or [(None, start, start + utf8_size(text))]

    def _in_turn(self, parts: Iterable[tuple[str, bool]]) -> Iterator[Placed]:
        """The parts of a piece, each with whether it is a token."""
        start = 0
        for text, is_token in parts:
            end = start + utf8_size(text)
            yield from [(text, start, end)] if is_token else self._in_bytes(text, start)
            start = end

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
        hidden = hidden.difference(dict(model.twins))
        self._ranks = {pair: rank for pair, rank in model.joins if "".join(pair) not in hidden}
        self._undone = dict(model.undone)
        self._whole = model.whole - hidden
        self._loses_bytes = model.loses_bytes

    def _in_bytes(self, text: str, start: int) -> list[Placed]:
        if not self._loses_bytes:
            return super()._in_bytes(text, start)
        tokens = enumerate((BYTE_TOKENS[byte] for byte in text.encode()), start)
        return [(token, at, at + 1) for at, token in tokens if token in self._ids]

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
        self._byte_pieces, self._falls_back = model.byte_pieces, True
        pieces = self._ids.keys() - model.byte_pieces
        self._scores = {piece: model.scores[self._ids[piece]] for piece in pieces}
        self._endings = {piece[at:] for piece in pieces for at in range(len(piece))}

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        firsts, parts, at = self._first_tokens(piece), [], 0
        while at < len(piece):
            parts.append((firsts[at] or piece[at], bool(firsts[at])))
            at += len(firsts[at]) or 1
        return list(self._fused(self._in_turn(parts), piece))

    def _byte_tokens(self, text: str) -> list[str]:
        return [self._byte_pieces[byte] for byte in text.encode()]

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


class ForwardUnigramModel(_ToolModel):
    """Keeps the best arrival at each place. A sum that is no number, or the lowest, never wins."""

    def __init__(self, model: ForwardUnigram, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        self._scores = {piece: score for piece, score in model.found if piece in self._ids}
        self._prefixes, self._unknown_score = Prefixes(self._scores), model.unknown

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        arrivals = [(0.0, 0, False)] + [(-sys.float_info.max, 0, False)] * len(piece)
        for at, char in enumerate(piece):
            steps = {char: self._unknown_score}
            steps |= {text: self._scores[text] for text in self._prefixes.at(piece, at)}
            for text, score in steps.items():
                if (total := arrivals[at][0] + score) > arrivals[at + len(text)][0]:
                    arrivals[at + len(text)] = total, at, text in self._scores and text != self._unk
        parts, end = [], len(piece)
        while end:
            _, start, is_token = arrivals[end]
            parts.append((piece[start:end], is_token))
            end = start
        return list(self._fused(self._in_turn(reversed(parts)), piece))


class MappingUnigramModel(ForwardUnigramModel):
    """Normalizes the piece itself, so each token spans all of it."""

    def __init__(self, model: MappingUnigram, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        self._table, self._spacing = Charsmap(model.charsmap), model.spacing
        self._long = dict(self._table.long_keys())
        self._keys = Prefixes(self._long)

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        tokens = super().tokens(normalize(self._spacing, "".join(self._mapped(piece))))
        return [token._replace(start=0, end=utf8_size(piece)) for token in tokens]

    def _mapped(self, text: str) -> Iterator[str]:
        at = 0
        while at < len(text):
            key = next(self._keys.at(text, at), text[at])
            image = self._long[key] if key[1:] else self._table.image(key)
            yield key if image is None else image
            at += len(key)


class WholeWordsModel(_ToolModel):
    """sentencepiece's word model."""

    def __init__(self, model: WholeWords, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        self._words = model.words - hidden

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        words = re.findall(f"(?s).[^{MARK}]*", piece)
        parts = ((word, word in self._words) for word in words)
        return list(self._fused(self._in_turn(parts), piece))


class LongestMatchModel(_ToolModel):
    """llama.cpp's RWKV, which never ends if a character begins tokens and none of them matches."""

    def __init__(self, model: LongestMatch, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        self._prefixes, self._firsts = Prefixes(self._ids), {text[:1] for text in self._ids}

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        tokens, at, start = [], 0, 0
        while at < len(piece):
            text = next(self._prefixes.at(piece, at), "")
            if not text and piece[at] in self._firsts:
                raise ValueError(f"no token matches the start of {piece[at : at + 40]!r}")
            found = (self._ids[text], text) if text else self._unknown(piece[at])
            end = start + utf8_size(text or piece[at])
            tokens.append(ModelToken(*found, start, end))
            at, start = at + (len(text) or 1), end
        return tokens


class SentencePieceFileModel(_ToolModel):
    """Asks sentencepiece. A token that spans no byte there spans a neighbouring one here."""

    def __init__(self, model: SentencePieceFile, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        library = import_extra("sentencepiece", "convert")
        self._processor = library.SentencePieceProcessor(model_proto=model.data)
        self._names = {token_id: name for name, token_id in self._ids.items()}

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        found = self._processor.encode(data := piece.encode(), return_type="offset_mapping")
        tokens = []
        for token_id, (start, end) in zip(found["ids"], found["offsets"], strict=True):
            name, start = self._names.get(token_id), min(start, len(data) - 1)
            if name is None:
                token_id, name = self._unknown(piece)
            tokens.append(ModelToken(token_id, name, start, max(end, start + 1)))
        return tokens


def compile_tool_model(model: ToolModel, hidden: frozenset[str]) -> ReferenceModel:
    """The model, acting as if the tokens in `hidden` were absent, but for the unknown one."""
    match model:
        case JoiningBPE():
            return JoiningBpeModel(model, hidden)
        case BackwardUnigram():
            return BackwardUnigramModel(model, hidden)
        case MappingUnigram():
            return MappingUnigramModel(model, hidden)
        case ForwardUnigram():
            return ForwardUnigramModel(model, hidden)
        case WholeWords():
            return WholeWordsModel(model, hidden)
        case LongestMatch():
            return LongestMatchModel(model, hidden)
        case SentencePieceFile():
            return SentencePieceFileModel(model, hidden)
