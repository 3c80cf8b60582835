"""What readers do to a whole vocabulary at once. The kernel has a quicker equal of each."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress

from lodestar._util.frozen import Frozen
from lodestar.limits import Limits
from lodestar.reference.merging import ranked_merges
from lodestar.spec.merges import Pair
from lodestar.spec.vocab import Vocab


class ScoredMerges(Frozen):
    """The merges that scores imply."""

    merges: Sequence[Pair]
    products: Sequence[int]
    """The id that each makes."""
    tied: list[int]
    """The places of those whose score another has too."""
    joins_tokens: bool
    """False if a half is a character that is no token."""


class Bulk:
    """The specification. A `lift_` method is a shortcut: what it leaves, the reader reads."""

    def vocab(self, tokens: Sequence[str], ids: Sequence[int]) -> Vocab:
        """The first tokens, one for each id. Of a repeated token, the last id counts."""
        return Vocab(zip(tokens, ids, strict=False))

    def joined(self, parts: Sequence[Vocab], ids: Sequence[int]) -> Vocab:
        """The same, of the tokens of each part in turn."""
        return self.vocab(list(chain(*parts)), ids)

    def lines(self, text: str) -> Sequence[str]:
        """The lines of a text in which each ends in a line feed."""
        return text.split("\n")[:-1]

    def all_merges(self, vocab: Vocab) -> Sequence[Pair]:
        """Every way to make a token of two others, by id, given that no id repeats."""
        return tuple(
            (token[:at], token[at:])
            for token in Vocab.by_id(vocab)
            for at in range(1, len(token))
            if token[:at] in vocab and token[at:] in vocab
        )

    def ranked_merges(self, ranks: Vocab) -> Sequence[Pair]:
        """The merges that join as tiktoken does, given that no id repeats."""
        return ranked_merges(Vocab.by_id(ranks))

    def scored_merges(self, vocab: Vocab, scores: Sequence[float], joinable: bytes) -> ScoredMerges:
        """The merges that make the joinable pieces: by score, and the longer first among equals.

        The vocabulary is numbered from 0, and `joinable` has a flag for each id.
        """
        pieces = compress(zip(vocab, scores, strict=True), joinable)
        ranks = {piece: -score for piece, score in pieces if len(piece) > 1}
        order = sorted(ranks, key=lambda piece: (ranks[piece], -len(piece)))
        merges = ranked_merges({piece: ranks[piece] for piece in order})
        products = [vocab[left + right] for left, right in merges]
        times = Counter(scores[at] for at in products)
        tied = [place for place, at in enumerate(products) if times[scores[at]] > 1]
        return ScoredMerges(merges, products, tied, all(map(vocab.__contains__, chain(*merges))))

    def lift_ranks(self, data: bytes, most: int) -> Vocab | None:
        """The tokens of a rank file, spelt in the byte alphabet, each with its rank."""
        return None

    def lift_vocab(self, data: bytes, limits: Limits) -> Vocab | None:
        """The entries of a vocab.json that has no fault."""
        return None

    def lift_tekken(self, data: bytes, most: int) -> tuple[Sequence[str], int, int] | None:
        """The same tokens of a tekken.json, by rank, and where their list starts and ends."""
        return None

    def holds_nul(self, texts: Sequence[str]) -> bool:
        """Whether any of the texts has U+0000."""
        return "\0" in "".join(texts)

    def lift_pieces(self, data: bytes) -> tuple[Sequence[str], Sequence[float], bytes, int]:
        """The texts, scores and kinds of some of a ModelProto's first pieces, and their end."""
        return [], [], b"", 0

    def lift_texts(self, array: bytes) -> Sequence[str] | None:
        """The items of a little-endian GGUF array, if each is text, and none is empty."""
        return None

    def lift_merges(self, lines: Sequence[str], vocab: Vocab) -> Sequence[Pair] | None:
        """The two tokens on each line, if they make a token, and no line repeats."""
        return None
