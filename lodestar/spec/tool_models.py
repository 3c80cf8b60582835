"""The models of sentencepiece and llama.cpp that no tokenizer.json can state.

The readers fall back on these, which are never written and run in the reference engine.
"""

from lodestar._util.frozen import field
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE, Unigram


class JoiningBPE(BPE, kw_only=True):
    """BPE over strings, which need not be tokens. `merges` has those joins that are of tokens.

    Each of `joins` has a rank, and of equal ones the leftmost is made. A symbol in `undone` ends
    as the symbols listed there. Of whole pieces, just those in `whole` are looked up.
    """

    joins: tuple[tuple[Pair, float], ...] = field(repr=False)
    undone: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), repr=False)
    whole: frozenset[str] = field(default=frozenset(), repr=False)

    own_format = "SentencePiece or GGUF"
    starts_from_characters = False


class BackwardUnigram(Unigram):
    """PLaMo's Unigram, searched from the end: of equal paths, the longest first token wins.

    Scores are whole numbers. Any character may go as its bytes, at `BYTES_SCORE`, and a piece at
    `NEVER_SCORE` or under is not used. No text gives a byte piece by its spelling.
    """

    own_format = "GGUF"
    starts_from_characters = False


ToolModel = JoiningBPE | BackwardUnigram
BYTES_SCORE, NEVER_SCORE = -10_000_000, -20_000_000
