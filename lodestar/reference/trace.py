"""The record of how one text was encoded. All offsets count characters of the original."""

from typing import Literal

from lodestar._util.frozen import Frozen
from lodestar.oniguruma import Span

StageKind = Literal[
    "added_tokens",
    "normalizer",
    "normalized_added_tokens",
    "piece_normalizer",
    "pre_tokenizer",
    "model",
]


class TracedPiece(Frozen):
    """A piece as it stands after some stage. `added_id` is set if it is an added token."""

    text: str
    offsets: Span
    added_id: int | None = None


class Stage(Frozen):
    """The pieces after one step. `name` is the step's type, `where` its JSON pointer."""

    kind: StageKind
    name: str
    where: str
    pieces: tuple[TracedPiece, ...]


class Merge(Frozen):
    """One BPE merge, as it was made."""

    rank: int
    left: str
    right: str
    result: str


class Lookup(Frozen):
    """One step of WordPiece: the tokens that fit at character `start` of the piece, longest first.

    The first is taken. If there is none, the whole piece is unknown.
    """

    start: int
    fits: tuple[str, ...]


class ScoredPath(Frozen):
    """One way for Unigram to cut a piece. `known` is false for a character that has no token."""

    parts: tuple[str, ...]
    scores: tuple[float, ...]
    known: tuple[bool, ...]
    total: float


class TracedToken(Frozen):
    """A token, before any post-processing."""

    id: int
    text: str
    offsets: Span


class Word(Frozen):
    """A final piece, its tokens, and the choices that led to them.

    BPE has `merges`, in order. WordPiece has `lookups`, but none for a piece that is too long.
    Unigram has `paths`: the best, and then the next best if there is another.
    """

    piece: TracedPiece
    tokens: tuple[TracedToken, ...]
    merges: tuple[Merge, ...] = ()
    lookups: tuple[Lookup, ...] = ()
    paths: tuple[ScoredPath, ...] = ()


class Trace(Frozen):
    """Every stage in the order it ran, then what the model made of each piece of the last."""

    text: str
    stages: tuple[Stage, ...]
    words: tuple[Word, ...]
