"""The numbered, scored and typed pieces that SentencePiece models and GGUF files both hold."""

import enum
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.piece_list import check_length
from lodestar.formats.refusals import Unwaivable
from lodestar.formats.splitting import bracket, escaped
from lodestar.limits import Limits
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import Pattern
from lodestar.spec.vocab import Vocab


class Kind(enum.IntEnum):
    """A piece's type, numbered alike in both formats."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


@dataclass(frozen=True)
class TypedPieces:
    """Three columns, by id."""

    texts: Sequence[str]
    scores: Sequence[float]
    kinds: Sequence[int]

    def of(self, *kinds: Kind) -> dict[str, float]:
        """The pieces of these kinds, with their scores."""
        rows = zip(self.texts, self.scores, strict=True)
        return dict(compress(rows, map(set(map(int, kinds)).__contains__, self.kinds)))

    def checked_vocab(self, limits: Limits) -> Vocab:
        """Piece to id, once the pieces are known to be distinct, short and finitely scored."""
        check_length(max(map(len, map(str.encode, self.texts)), default=0), limits)
        vocab = Vocab.numbered(self.texts)
        if len(vocab) < len(self.texts):
            at, text = next((at, text) for at, text in enumerate(self.texts) if vocab[text] != at)
            reason = f"the piece {show(text)} has both id {at} and id {vocab[text]}. "
            reason += "Rename the one that is not meant: removing it would move the later ids."
            raise Unwaivable("duplicate-piece", "", reason)
        if not all(map(math.isfinite, self.scores)):
            at = list(map(math.isfinite, self.scores)).index(False)
            raise Refusal("wrong-type", "", f"the score of piece {at} is not finite. Correct it.")
        return vocab


def cuts_inside(
    hidden: Iterable[str], visible: Iterable[str], *, fuses_unknown: bool
) -> tuple[list[Split], set[str]]:
    """A split that keeps text from matching `hidden` pieces, and those that it cannot cut.

    It cuts only between two characters that no `visible` piece has side by side, so that nothing
    else changes; and not between two unknown ones, if they would fuse.
    """
    known = set(visible)
    spanned = {pair for piece in known for pair in pairwise(piece)}
    cuts: dict[str, set[str]] = defaultdict(set)
    uncut = set()
    for piece in hidden:
        pairs = [pair for pair in pairwise(piece) if pair not in spanned]
        pairs = [pair for pair in pairs if not (fuses_unknown and known.isdisjoint(pair))]
        if not pairs:
            uncut.add(piece)
        elif not any(right in cuts.get(left, ()) for left, right in pairs):
            cuts[pairs[0][0]].add(pairs[0][1])
    pattern = "|".join(f"{escaped(left)}(?={bracket(rights)})" for left, rights in cuts.items())
    return [Split(Pattern(pattern, True), "MergedWithPrevious")] * bool(cuts), uncut
