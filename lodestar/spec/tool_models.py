"""The models of sentencepiece and llama.cpp that no tokenizer.json can state.

The readers fall back on these, which are never written and run in the reference engine.
"""

from lodestar._util.frozen import field
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE, Unigram
from lodestar.spec.normalizers import Normalizer


class _WithTwins(BPE, kw_only=True):
    """`twins` has the spelling and the name of each token that the vocabulary spells otherwise."""

    twins: tuple[tuple[str, str], ...] = field(default=(), repr=False)


class JoiningBPE(_WithTwins, kw_only=True):
    """BPE over strings, which need not be tokens. `merges` has those joins that are of tokens.

    Each of `joins` has a rank, and of equal ones the leftmost is made. A symbol in `undone` ends
    as the symbols listed there. Of whole pieces, just those in `whole` are looked up. With
    `loses_bytes`, a symbol that is no token ends as those of its bytes that have one.
    """

    joins: tuple[tuple[Pair, float], ...] = field(repr=False)
    undone: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), repr=False)
    whole: frozenset[str] = field(default=frozenset(), repr=False)
    loses_bytes: bool = field(default=False, repr=False)

    own_format = "SentencePiece, GGUF or rank"
    starts_from_characters = False


class BackwardUnigram(Unigram, kw_only=True):
    """PLaMo's Unigram, searched from the end: of equal paths, the longest first token wins.

    Scores are whole numbers. Any character may go as its bytes, at `BYTES_SCORE`, and a piece at
    `NEVER_SCORE` or under is not used. No text gives one of `byte_pieces` by its spelling.
    """

    byte_pieces: tuple[str, ...] = field(repr=False)

    own_format = "GGUF"
    starts_from_characters = False


class ForwardUnigram(Unigram, kw_only=True):
    """llama.cpp's Unigram, whose sums need not be finite.

    It finds just the pieces in `found`, at the scores given there, and `scores` are not read. The
    text up to a place that no path wins is unknown.
    """

    found: tuple[tuple[str, float], ...] = field(repr=False)
    unknown: float

    own_format = "GGUF"
    starts_from_characters = False


class MappingUnigram(ForwardUnigram, kw_only=True):
    """The same, after the longest keys of `charsmap` are replaced and `spacing` has run."""

    charsmap: bytes = field(repr=False)
    spacing: Normalizer | None


class WholeWords(BPE, kw_only=True):
    """Each space mark opens a word, which is one of `words` or else is spelt as unknown text is."""

    words: frozenset[str] = field(repr=False)

    own_format = "SentencePiece"
    starts_from_characters = False


class LongestMatch(_WithTwins):
    """Takes the longest token at each place. A character that begins no token is unknown."""

    own_format = "GGUF"
    starts_from_characters = False


class SentencePieceFile(BPE, kw_only=True):
    """A model, in `data`, that sentencepiece itself runs, from its normalizer on."""

    data: bytes = field(repr=False)

    own_format = "SentencePiece"
    starts_from_characters = False


ToolModel = (
    JoiningBPE | BackwardUnigram | ForwardUnigram | WholeWords | LongestMatch | SentencePieceFile
)
BYTES_SCORE, NEVER_SCORE = -10_000_000, -20_000_000
