"""The numbered, scored and typed pieces that SentencePiece models and GGUF files both hold."""

import enum
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, compress, count, pairwise
from operator import not_
from typing import NamedTuple

from lodestar._util.frozen import Frozen, replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.bulk import Bulk
from lodestar.formats.interface import Input
from lodestar.formats.piece_list import check_length
from lodestar.formats.refusals import Report, Tolerated, Unwaivable
from lodestar.formats.splitting import bracket, escaped, of_tokens
from lodestar.limits import Limits
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import Replace
from lodestar.spec.vocab import Vocab

_MOST_SEARCHED, _MOST_IN_CONTEXT = 400, 40
APART = "\udc00"  # between pieces that are searched as one text


class NoFreeCharacter(Exception):
    """Standard steps need a character that the model does not use, and it uses them all."""


class Kind(enum.IntEnum):
    """A piece's type, numbered alike in both formats."""

    UNDEFINED = 0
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
        kept = self.flags(*kinds)
        return list(compress(self.texts, kept)), list(compress(self.scores, kept))

    def flags(self, *kinds: Kind) -> bytes:
        """For each piece, 1 if it is of these kinds, and 0 if not."""
        return bytes(self.kinds).translate(bytes(kind in kinds for kind in range(256)))

    @cached_property
    def _unusual(self) -> list[tuple[str, float, int]]:
        ids = (found.start() for found in re.finditer(b"\0", self.flags(Kind.NORMAL)))
        return [(self.texts[at], self.scores[at], self.kinds[at]) for at in ids]

    def numbered(self, bulk: Bulk) -> Vocab:
        """Piece to id."""
        return bulk.vocab(self.texts, range(len(self.texts)))

    def checked_vocab(self, given: Input) -> Vocab:
        """The same, once the pieces are known to be distinct and short."""
        vocab = self.numbered(given.bulk)
        self.check(vocab, given.limits)
        return vocab

    def check(self, vocab: Vocab, limits: Limits, report: Report | None = None) -> None:
        """Those checks, on what `numbered` gave. With `report`, a repeat can be waived."""
        if vocab.most_bytes() > limits.max_token_length:
            check_length(max(map(len, map(str.encode, self.texts))), limits)
        if len(vocab) < len(self.texts):
            at, text = next((at, text) for at, text in enumerate(self.texts) if vocab[text] != at)
            reason = f"the piece {show(text)} has both id {at} and id {vocab[text]}. "
            reason += "Rename the earlier one: removing it would move the later ids."
            if report is None:
                raise Unwaivable("duplicate-piece", "", reason)
            report(Refusal("duplicate-piece", "", reason))

    def check_scores(self, is_tolerated: Callable[[int], bool], report: Report) -> None:
        """Report each score that is not finite. `is_tolerated` is given the piece's id."""
        if not math.isfinite(sum(self.scores)):
            for at in compress(count(), map(not_, map(math.isfinite, self.scores))):
                kind = Tolerated if is_tolerated(at) else Refusal
                report(
                    kind("wrong-type", "", f"the score of piece {at} is not finite. Correct it.")
                )

    def renamed(self, ids: Iterable[int]) -> "TypedPieces":
        """With names for these pieces that keep them apart from any other, and from text."""
        texts = list(self.texts)
        for at in ids:
            texts[at] = f"{texts[at]} (id {at})"
        return replace(self, texts=texts)


def _spanned(pairs: set[tuple[str, str]], text: str) -> set[tuple[str, str]]:
    """The pairs that some piece has side by side. A few are quicker to search for than to list."""
    if len(pairs) > _MOST_SEARCHED:
        return pairs.intersection(pairwise(text))
    return {pair for pair in pairs if pair[0] + pair[1] in text}


class Hiding(NamedTuple):
    """The steps that keep text from matching some pieces, and the pieces that they do not."""

    inserts: list[Replace]
    splits: list[Split]
    uncut: set[str]


def searchable(pieces: Iterable[str]) -> str:
    """The pieces as one text, with `APART` before each."""
    return APART.join(["", *pieces])


def hiding(hidden: Iterable[str], text: str, is_known: Callable[[str], bool]) -> Hiding:
    """Cut each `hidden` piece where none in `text` can span the cut, so nothing else changes.

    Between two unknown characters that would fuse, a third is put instead.
    """
    hidden = list(hidden)
    spanned = _spanned({pair for piece in hidden for pair in pairwise(piece)}, text)

    def can_cut(chars: Iterable[str]) -> bool:
        return any(map(is_known, chars))

    cuts: dict[str, set[str]] = defaultdict(set)
    gaps, uncut = set(), set()
    for piece in hidden:
        if pairs := [pair for pair in pairwise(piece) if pair not in spanned and can_cut(pair)]:
            if not any(right in cuts.get(left, ()) for left, right in pairs):
                cuts[pairs[0][0]].add(pairs[0][1])
        elif piece[1:] and not can_cut(piece[:2]) and piece[0] not in text and piece[1] not in text:
            gaps.add(f"(?<={escaped(piece[0])})(?={escaped(piece[1])})")
        else:
            uncut.add(piece)
    tried = sorted(uncut) if len(uncut) <= _MOST_IN_CONTEXT else []
    ends = [piece for piece in tried if can_cut(piece[-2:]) and _ends_apart(piece, text)]
    places = (
        "|".join(f"{escaped(left)}(?={bracket(rights)})" for left, rights in cuts.items()),
        "|".join(f"{escaped(piece[:-1])}(?={escaped(piece[-1])})" for piece in ends),
    )
    return Hiding(
        [Replace(of_tokens("|".join(sorted(gaps))), _unknown(text))] if gaps else [],
        [Split(of_tokens(place), "MergedWithPrevious") for place in places if place],
        uncut.difference(ends),
    )


def _unknown(text: str) -> str:
    """A character that the text lacks. One search nearly always does, and costs less than a set."""
    chars = map(chr, chain(range(0xF0000, 0x110000), range(0x20000, 0xF0000)))
    if (first := next(chars)) not in text:
        return first
    used = set(text)
    for char in chars:
        if char not in used:
            return char
    raise NoFreeCharacter


def _ends_apart(piece: str, visible: str) -> bool:
    """Whether, where the whole piece stands in a text, none other spans its last two characters."""
    endings = (APART + piece[at:] for at in range(1, len(piece) - 1))
    return len(piece) > 1 and not any(text in visible for text in (piece, *endings))
