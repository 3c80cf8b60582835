"""The numbered, scored and typed pieces that SentencePiece models and GGUF files both hold."""

import enum
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import compress, count, pairwise
from operator import not_

from lodestar._util.frozen import Frozen, replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.piece_list import check_length
from lodestar.formats.refusals import Report, Tolerated, Unwaivable
from lodestar.formats.splitting import bracket, escaped
from lodestar.limits import Limits
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import Pattern
from lodestar.spec.vocab import Vocab

_MOST_SEARCHED = 400


class Kind(enum.IntEnum):
    """A piece's type, numbered alike in both formats."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class TypedPieces(Frozen):
    """Three columns, by id."""

    texts: Sequence[str]
    scores: Sequence[float]
    kinds: Sequence[int]

    def of(self, *kinds: Kind) -> dict[str, float]:
        """The pieces of these kinds, with their scores."""
        if Kind.NORMAL not in kinds:
            return {text: score for text, score, kind in self._unusual if kind in kinds}
        return dict(zip(*self.columns(*kinds), strict=True))

    def columns(self, *kinds: Kind) -> tuple[list[str], list[float]]:
        """The same as two lists, which are far quicker to make."""
        kept = list(map(set(map(int, kinds)).__contains__, self.kinds))
        return list(compress(self.texts, kept)), list(compress(self.scores, kept))

    @cached_property
    def _unusual(self) -> list[tuple[str, float, int]]:
        ids = compress(count(), map(int(Kind.NORMAL).__ne__, self.kinds))
        return [(self.texts[at], self.scores[at], self.kinds[at]) for at in ids]

    def checked_vocab(self, limits: Limits) -> Vocab:
        """Piece to id, once the pieces are known to be distinct and short."""
        vocab = Vocab.numbered(self.texts)
        self.check(len(vocab), limits)
        return vocab

    def check(self, distinct: int, limits: Limits) -> None:
        """The same checks, given how many distinct pieces there are."""
        if 4 * max(map(len, self.texts), default=0) > limits.max_token_length:
            check_length(max(map(len, map(str.encode, self.texts))), limits)
        if distinct < len(self.texts):
            vocab = Vocab.numbered(self.texts)
            at, text = next((at, text) for at, text in enumerate(self.texts) if vocab[text] != at)
            reason = f"the piece {show(text)} has both id {at} and id {vocab[text]}. "
            reason += "Rename the one that is not meant: removing it would move the later ids."
            raise Unwaivable("duplicate-piece", "", reason)

    def check_scores(self, is_tolerated: Callable[[int], bool], report: Report) -> None:
        """Report each score that is not finite. `is_tolerated` is given the piece's id."""
        if not all(map(math.isfinite, self.scores)):
            for at in compress(count(), map(not_, map(math.isfinite, self.scores))):
                kind = Tolerated if is_tolerated(at) else Refusal
                report(
                    kind("wrong-type", "", f"the score of piece {at} is not finite. Correct it.")
                )

    def has_rank(self, at: int) -> bool:
        """Whether a BPE can order this piece among the others, or never has to."""
        is_joined = len(self.texts[at]) > 1 and self.kinds[at] not in (Kind.CONTROL, Kind.UNKNOWN)
        return not (is_joined and math.isnan(self.scores[at]))

    def renamed(self, ids: Iterable[int]) -> "TypedPieces":
        """With names for these pieces that keep them apart from any other, and from text."""
        texts = list(self.texts)
        for at in ids:
            texts[at] = f"{texts[at]} (id {at})"
        return replace(self, texts=texts)


def _spanned(pairs: set[tuple[str, str]], pieces: Collection[str]) -> set[tuple[str, str]]:
    """The pairs that some piece has side by side. A few are quicker to search for than to list."""
    text = "\udc00".join(pieces)
    if len(pairs) > _MOST_SEARCHED:
        return pairs.intersection(pairwise(text))
    return {pair for pair in pairs if pair[0] + pair[1] in text}


def cuts_inside(
    hidden: Iterable[str], visible: Collection[str], *, fuses_unknown: bool
) -> tuple[list[Split], set[str]]:
    """A split that keeps text from matching `hidden` pieces, and those that it cannot cut.

    It cuts only between two characters that no `visible` piece has side by side, so that nothing
    else changes; and not between two unknown ones, if they would fuse.
    """
    hidden, known = list(hidden), {piece for piece in visible if len(piece) == 1}
    spanned = _spanned({pair for piece in hidden for pair in pairwise(piece)}, visible)
    cuts: dict[str, set[str]] = defaultdict(set)
    uncut = set()
    for piece in hidden:
        pairs = [pair for pair in pairwise(piece) if pair not in spanned]
        pairs = [(a, b) for a, b in pairs if not fuses_unknown or a in known or b in known]
        if not pairs:
            uncut.add(piece)
        elif not any(right in cuts.get(left, ()) for left, right in pairs):
            cuts[pairs[0][0]].add(pairs[0][1])
    pattern = "|".join(f"{escaped(left)}(?={bracket(rights)})" for left, rights in cuts.items())
    return [Split(Pattern(pattern, True), "MergedWithPrevious")] * bool(cuts), uncut
