"""The models, which turn one piece of text into tokens. Each has a `vocab`."""

from collections import abc
from dataclasses import dataclass, field

from lodestar.spec.lazy import lazy
from lodestar.spec.vocab import Vocab


@dataclass(frozen=True)
class BPE:
    """Merge adjacent symbols, lowest rank first. A merge's rank is its last place in `merges`."""

    vocab: Vocab
    merges: abc.Sequence[tuple[str, str]] = field(repr=False)
    dropout: float | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False


@dataclass(frozen=True)
class WordPiece:
    """Take the longest token that matches, again and again."""

    vocab: Vocab
    unk_token: str = "[UNK]"
    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


@dataclass(frozen=True)
class WordLevel:
    """A piece is one token, or the unknown one."""

    vocab: Vocab
    unk_token: str


@dataclass(frozen=True)
class Unigram:
    """Take the pieces with the best sum of scores. An id is a position in `pieces`.

    `scores` are the doubles that the oracle holds once it has read the file.
    """

    pieces: tuple[str, ...] = field(repr=False)
    scores: tuple[float, ...] = field(repr=False)
    unk_id: int | None = None
    byte_fallback: bool = False

    @lazy
    def vocab(self) -> Vocab:
        return Vocab(zip(self.pieces, range(len(self.pieces)), strict=True))


Model = BPE | WordPiece | WordLevel | Unigram
