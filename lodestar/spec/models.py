"""The models, which turn one piece of text into tokens. Each has a `vocab`."""

from collections import abc
from collections.abc import Iterable
from typing import ClassVar

from lodestar._util.frozen import Frozen, field
from lodestar._util.lazy import lazy
from lodestar.spec.vocab import Vocab

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
# The fields that hold a model's entries. The others are its options.
TABLES = ("vocab", "merges", "pieces", "scores")


class BPE(Frozen):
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

    # A kind of BPE that tokenizer.json cannot state names the one format that can.
    own_format: ClassVar[str | None] = None
    finds_special_tokens: ClassVar[bool] = True
    starts_from_characters: ClassVar[bool] = True


class WordPiece(Frozen):
    """Take the longest token that matches, again and again."""

    vocab: Vocab
    unk_token: str = "[UNK]"
    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


class WordLevel(Frozen):
    """A piece is one token, or the unknown one."""

    vocab: Vocab
    unk_token: str


class Unigram(Frozen):
    """Take the pieces with the best sum of scores. An id is a position in `pieces`.

    `scores` are the doubles that the oracle holds once it has read the file.
    """

    pieces: tuple[str, ...] = field(repr=False)
    scores: tuple[float, ...] = field(repr=False)
    unk_id: int | None = None
    byte_fallback: bool = False

    own_format: ClassVar[str | None] = None
    starts_from_characters: ClassVar[bool] = True

    @lazy
    def vocab(self) -> Vocab:
        return Vocab.numbered(self.pieces)

    def knowing(self, vocab: Vocab) -> "Unigram":
        """This model, which is spared making its `vocab`: a reader had an equal one at hand."""
        vars(self)["vocab"] = vocab
        return self

    @property
    def unknown_score(self) -> float:
        """What a character costs that no piece covers."""
        return min(self.scores, default=0.0) - 10.0

    def piece(self, token_id: int) -> str | None:
        """The piece with this id, even if `vocab` gives that piece a later one."""
        return self.pieces[token_id] if 0 <= token_id < len(self.pieces) else None


Model = BPE | WordPiece | WordLevel | Unigram


def entries_of(model: Model) -> Iterable[tuple[int, str]]:
    """Each id with its token. A Unigram's piece that is listed twice has two."""
    if isinstance(model, Unigram):
        return enumerate(model.pieces)
    return zip(model.vocab.values(), model.vocab, strict=True)


def size_of(model: Model) -> int:
    """How many entries there are."""
    return len(model.pieces if isinstance(model, Unigram) else model.vocab)


def affixes_of(model: Model) -> tuple[str, str]:
    """The prefix of pieces that continue a word, and the suffix of those that end one."""
    prefix = model.continuing_subword_prefix if isinstance(model, BPE | WordPiece) else None
    suffix = model.end_of_word_suffix if isinstance(model, BPE) else None
    return prefix or "", suffix or ""


def own_format_of(model: Model) -> str | None:
    """The only format that can hold the model, or None if tokenizer.json can."""
    return model.own_format if isinstance(model, BPE | Unigram) else None


def starts_from_characters(model: Model) -> bool:
    """Whether what the model makes of a piece can be reasoned out from single characters."""
    return not isinstance(model, BPE | Unigram) or model.starts_from_characters


def has_byte_fallback(model: Model) -> bool:
    """Whether the model spells what it has no token for in `<0xHH>` tokens."""
    return isinstance(model, BPE | Unigram) and model.byte_fallback


def has_dropout(model: Model) -> bool:
    """Whether the model skips merges, some or all."""
    return isinstance(model, BPE) and bool(model.dropout)


def is_random(model: Model) -> bool:
    """Whether the model skips merges by chance, so that its ids vary."""
    return isinstance(model, BPE) and model.dropout not in (None, 0, 1)


def unk_token_of(model: Model) -> str | None:
    """The token that the model names for what it cannot spell."""
    if isinstance(model, Unigram):
        return None if model.unk_id is None else model.piece(model.unk_id)
    return model.unk_token


def unk_id_of(model: Model) -> int | None:
    """The id of that token, if the model's own vocabulary has it."""
    if isinstance(model, Unigram):
        return model.unk_id
    return None if model.unk_token is None else model.vocab.get(model.unk_token)
