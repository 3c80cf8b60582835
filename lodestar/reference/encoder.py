"""The stages in order: added tokens, normalizer, added tokens again, pre-tokenizer, model."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, assert_never

from lodestar._util.joined import TextBlock, texts_in
from lodestar._util.lazy import lazy
from lodestar.oniguruma import Span, shared_deadline
from lodestar.reference.added import compile_added
from lodestar.reference.cluster_bpe import ClusterBpeModel
from lodestar.reference.interface import Tokens, flattened
from lodestar.reference.models import (
    BpeModel,
    ByteKeyedBpeModel,
    ModelToken,
    ReferenceModel,
    UnigramModel,
    WordLevelModel,
    WordPieceModel,
    random_draws,
)
from lodestar.reference.normalizers import compile_normalizer
from lodestar.reference.openings import may_skew, skewed_bytes
from lodestar.reference.piece import Piece, aligned, growth_limit, utf8_size
from lodestar.reference.pre_tokenizers import needs_spans, pre_tokenize
from lodestar.reference.tool_models import compile_tool_model
from lodestar.reference.trace import (
    Lookup,
    Merge,
    ScoredPath,
    Stage,
    StageKind,
    Trace,
    TracedPiece,
    TracedToken,
    Word,
)
from lodestar.spec import Spec, models, normalizers, pre_tokenizers
from lodestar.spec.graphemes import GraphemeBPE
from lodestar.spec.pipeline import looks_up_blanks
from lodestar.spec.spelling import found_strays
from lodestar.spec.steps import ByteLevel
from lodestar.spec.tool_models import ToolModel
from lodestar.unicode import charset

if TYPE_CHECKING:
    from lodestar.reference.interface import Flat, Placed

_CACHED_PIECES = 2**15
_LONGEST_CACHED = 64


class Offsets:
    """Places the tokens of one text."""

    def __init__(self, text: str) -> None:
        self._text = text

    def of(self, piece: Piece, tokens: list[ModelToken]) -> list[Span]:
        """A token runs from the start of its first byte's span to the end of its last one's."""
        spans = piece.spans or []
        if not piece.text.isascii():
            pairs = zip(piece.text, spans, strict=True)
            spans = [span for char, span in pairs for _ in char.encode()]
        return [
            (spans[start][0], spans[end - 1][1]) if end <= len(spans) else self._stray(start, end)
            for _, _, start, end in tokens
        ]

    def _stray(self, start: int, end: int) -> Span:
        """The oracle's offsets for a range that runs off its piece.

        Byte fallback of a BPE prefix or suffix makes such ranges. The oracle then reads the
        numbers as bytes of the whole text, as far as they lie inside it.
        """
        ends = self._character_ends
        if start >= ends[-1]:
            return start, end
        first = bisect_right(ends, start)
        return first, bisect_right(ends, end) if end <= ends[-1] else first + 2

    @lazy
    def _character_ends(self) -> list[int]:
        return list(accumulate(map(utf8_size, self._text)))


class ReferenceEncoder:
    """The `TextEncoder` that defines the others, and can also show its work."""

    engine = "reference"

    def __init__(self, spec: Spec, *, special_as_text: bool = False) -> None:
        self._spec = spec
        self._raw_pass, self._normalized_pass = compile_added(spec, special_as_text)
        self._normalizers = compile_normalizer(spec.normalizer)
        self._may_skew = may_skew(spec.normalizer)
        self._pre_tokenizers = list(pre_tokenizers.steps(spec.pre_tokenizer).values())
        hidden = spec.special_contents if special_as_text else frozenset()
        if isinstance(spec.model, models.BPE) and found_strays(spec):
            self._model: ReferenceModel = ByteKeyedBpeModel(spec.model, hidden)
        else:
            self._model = compile_model(spec.model, hidden)
        self._keeps_blanks = looks_up_blanks(spec)
        self._is_random = models.has_dropout(spec.model)
        self._cache: dict[str, list[ModelToken]] = {}

    def ids(self, text: str, seed: int = 0, /) -> list[int]:
        ids: list[int] = []
        draws = random_draws(seed)
        for piece in self._pieces(_whole(text, needs_spans(self._pre_tokenizers))):
            ids += [token.id for token in self._tokens(piece, draws)]
        return ids

    def count(self, text: str, seed: int, /) -> int:
        return len(self.ids(text, seed))

    def tokens(self, text: str, seed: int = 0, /) -> Tokens:
        result = Tokens([], [], [], [])
        draws, offsets = random_draws(seed), Offsets(text)
        for word_id, piece in enumerate(self._pieces(_whole(text, True))):
            tokens = self._tokens(piece, draws)
            result.ids.extend([token.id for token in tokens])
            result.tokens.extend([token.text for token in tokens])
            result.offsets.extend(offsets.of(piece, tokens))
            result.word_ids.extend([word_id] * len(tokens))
        return result

    def offsets(self, text: str, seed: int, /) -> list[Span]:
        return self.tokens(text, seed).offsets

    def placed(self, text: str, seed: int, /) -> "Placed":
        import numpy as np

        ids, _, offsets, _ = self.tokens(text, seed)
        starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
        return np.array([ids, starts, ends], np.uint32)

    def flat(
        self, texts: Sequence[str], before: Sequence[int], after: Sequence[int], threads: int, /
    ) -> "Flat":
        return flattened([[*before, *self.ids(text), *after] for text in texts])

    def flat_block(
        self, block: TextBlock, before: Sequence[int], after: Sequence[int], narrow: bool, /
    ) -> "Flat":
        return flattened([[*before, *self.ids(text), *after] for text in texts_in(block)], narrow)

    def trace(self, text: str, seed: int = 0, /) -> Trace:
        """The pieces after each step, and the tokens and choices of each final piece."""
        labels = list(_stage_labels(self._spec))
        stages: list[list[Piece]] = [[] for _ in labels]
        size = utf8_size(text)
        with shared_deadline(len(text)):
            for at, segment in enumerate(self._raw_pass.split(_whole(text, True))):
                for stage, pieces in zip(stages, self._stages(segment, size, not at), strict=True):
                    stage += [piece for piece in pieces if piece.text]
        draws, offsets = random_draws(seed), Offsets(text)
        return Trace(
            text,
            tuple(
                Stage(*label, tuple(map(_traced, pieces)))
                for label, pieces in zip(labels, stages, strict=True)
            ),
            tuple(self._word(piece, draws, offsets) for piece in stages[-1]),
        )

    def _pieces(self, whole: Piece) -> list[Piece]:
        pieces: list[Piece] = []
        size = utf8_size(whole.text)
        with shared_deadline(len(whole.text)):
            for at, segment in enumerate(self._raw_pass.split(whole)):
                pieces += deque(self._stages(segment, size, not at), maxlen=1)[0]
        return pieces

    def _stages(self, segment: Piece, whole: int, opens: bool) -> Iterator[list[Piece]]:
        """One result of the raw pass: as it is, and then after each later step."""
        is_text = segment.added_id is None
        limit = growth_limit(utf8_size(segment.text), whole, self._spec.max_growth)
        yield [stretch := segment]
        for normalizer in self._normalizers:
            segment = normalizer(segment, limit) if is_text else segment
            if stretch.spans and segment.spans is None:  # It stands for the whole stretch.
                span = stretch.spans[0][0], stretch.spans[-1][1]
                segment = Piece(segment.text, [span] * len(segment.text))
            yield [segment]
        pieces = self._normalized_pass.split(segment) if is_text else [segment]
        yield pieces
        for step in self._pre_tokenizers:
            if self._keeps_blanks:
                cut = (
                    pre_tokenize(step, [p], limit, opens and not at) for at, p in enumerate(pieces)
                )
                pieces = [(new or [old])[0] for old, new in zip(pieces, cut, strict=True)]
            else:
                pieces = pre_tokenize(step, pieces, limit, opens)
            if self._may_skew and isinstance(step, ByteLevel):
                pieces = list(map(skewed_bytes, pieces))
            yield pieces

    def _tokens(self, piece: Piece, draws: Iterator[float]) -> list[ModelToken]:
        text = piece.text
        if piece.added_id is not None:
            return [ModelToken(piece.added_id, text, 0, utf8_size(text))]
        if self._keeps_blanks and all(map(charset("white_space").__contains__, text)):
            return [token._replace(end=utf8_size(text)) for token in self._model.tokens("")]
        if self._is_random or len(text) > _LONGEST_CACHED:
            return self._model.tokens(text, draws)
        if (tokens := self._cache.get(text)) is None:
            if len(self._cache) >= _CACHED_PIECES:
                self._cache.clear()
            tokens = self._cache[text] = self._model.tokens(text)
        return tokens

    def _word(self, piece: Piece, draws: Iterator[float], offsets: Offsets) -> Word:
        merges: list[Merge] = []
        lookups: list[Lookup] = []
        paths: list[ScoredPath] = []
        match self._model if piece.added_id is None else None:
            case BpeModel() as bpe:
                tokens = bpe.tokens(piece.text, draws, merges)
            case WordPieceModel() as word_piece:
                tokens = word_piece.tokens(piece.text, draws, lookups)
            case UnigramModel() as unigram:
                tokens = unigram.tokens(piece.text, draws, paths)
            case _:
                tokens = self._tokens(piece, draws)
        placed = zip(tokens, offsets.of(piece, tokens), strict=True)
        traced = tuple(TracedToken(token.id, token.text, span) for token, span in placed)
        return Word(_traced(piece), traced, tuple(merges), tuple(lookups), tuple(paths))


def words(
    normalizer: normalizers.Normalizer | None,
    pre_tokenizer: pre_tokenizers.PreTokenizer | None,
    text: str,
) -> list[str]:
    """The pieces that a model would see, were there no added tokens."""
    steps = pre_tokenizers.steps(pre_tokenizer).values()
    piece, limit = _whole(text, needs_spans(steps)), growth_limit(utf8_size(text))
    with shared_deadline(len(text)):
        for normalize in compile_normalizer(normalizer):
            piece = normalize(piece, limit)
        pieces = [piece] if piece.text else []
        for step in steps:
            pieces = pre_tokenize(step, pieces, limit, opens=True)
    return [piece.text for piece in pieces]


def _whole(text: str, with_spans: bool) -> Piece:
    str.encode(text)  # An unpaired surrogate raises here, with its index in the whole text.
    return aligned(text) if with_spans else Piece(text)


def _traced(piece: Piece) -> TracedPiece:
    spans = piece.spans or []
    return TracedPiece(piece.text, (spans[0][0], spans[-1][1]), piece.added_id)


def _stage_labels(spec: Spec) -> Iterator[tuple[StageKind, str, str]]:
    yield "added_tokens", "added tokens", "/added_tokens"
    for where, step in normalizers.steps(spec.normalizer).items():
        name = step.form if isinstance(step, normalizers.NormalForm) else type(step).__name__
        yield "normalizer", name, where
    yield "normalized_added_tokens", "normalized added tokens", "/added_tokens"
    for where, cut in pre_tokenizers.steps(spec.pre_tokenizer).items():
        yield "pre_tokenizer", type(cut).__name__, where


def compile_model(model: models.Model, hidden: frozenset[str] = frozenset()) -> ReferenceModel:
    """The model, acting as if the tokens in `hidden` were absent, but for the unknown one."""
    if isinstance(model, ToolModel):
        return compile_tool_model(model, hidden)
    match model:
        case GraphemeBPE():
            return ClusterBpeModel(model, hidden)
        case models.BPE():
            return BpeModel(model, hidden)
        case models.WordPiece():
            return WordPieceModel(model, hidden)
        case models.WordLevel():
            return WordLevelModel(model, hidden)
        case models.Unigram():
            return UnigramModel(model, hidden)
        case _:
            assert_never(model)
