"""Which Replace normalizers may insert text before the first character.

In version 1.0 such text has an empty span at the start of the stretch that is being normalized.
The oracle's steps that rewrite a whole text fail on it. Version 2.0 has no spans.
"""

from functools import lru_cache
from itertools import takewhile

from lodestar.oniguruma import Dfas, finder, parse
from lodestar.oniguruma.nodes import can_be_empty
from lodestar.reference.piece import Piece
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.steps import Metaspace, Pattern, Replace

_EMPTY_PREPEND = normalizers.Prepend("")
_OPENINGS = [*map(chr, range(0x20, 0x7F)), *"\t\né中"]


def opening_steps(normalizer: normalizers.Normalizer | None) -> set[str]:
    """The places of the steps that may do so.

    One whose offsets may differ from the oracle's needs a waiver, so it must be seen to open.
    """
    exact, inexact = survivable_openings(normalizer)
    return {*exact, *(where for where, step in inexact.items() if _is_seen_to_open(step.pattern))}


def ids_rest_on_opening(spec: Spec) -> bool:
    """Whether a later step asks where text lies that was inserted after the start was removed."""
    cuts = pre_tokenizers.steps(spec.pre_tokenizer).values()
    if not any(isinstance(cut, Metaspace) and cut.prepend_scheme == "first" for cut in cuts):
        return False
    if _EMPTY_PREPEND in normalizers.steps(spec.normalizer).values():
        return True
    return not opening_steps(spec.normalizer).isdisjoint(survivable_openings(spec.normalizer)[1])


def anchored(piece: Piece, stretch: Piece, step: normalizers.Step) -> Piece:
    """The piece, with the text that was put before its first character at its stretch's start.

    To the oracle, an empty Prepend puts the first character itself there.
    """
    if not (piece.spans and stretch.spans):
        return piece
    inserted = sum(1 for _ in takewhile(lambda span: span[0] == span[1], piece.spans))
    inserted = max(inserted, int(step == _EMPTY_PREPEND))
    origin = stretch.spans[0][0]
    return Piece(piece.text, [(origin, origin)] * inserted + piece.spans[inserted:])


def survivable_openings(
    normalizer: normalizers.Normalizer | None,
) -> tuple[dict[str, Replace], dict[str, Replace]]:
    """Each Replace that no later step would fail after: with the oracle's offsets, and without.

    Ours put the text at the first character that is left, which an earlier step may have moved.
    """
    exact: dict[str, Replace] = {}
    inexact: dict[str, Replace] = {}
    keeps_start = True
    for where, step in normalizers.steps(normalizer).items():
        if isinstance(step, Replace):
            (exact if keeps_start or step.pattern.written else inexact)[where] = step
        elif not isinstance(step, normalizers.Prepend):
            exact, inexact = {at: each for at, each in exact.items() if each.pattern.written}, {}
        keeps_start &= _keeps_start(step)
    return exact, inexact


def _keeps_start(step: normalizers.Step) -> bool:
    if isinstance(step, Replace):
        return bool(step.content) and not step.pattern.is_regex and len(step.pattern.text) <= 1
    return isinstance(step, normalizers.NormalForm | normalizers.Lowercase | normalizers.Prepend)


@lru_cache(maxsize=2**12)
def _is_seen_to_open(pattern: Pattern) -> bool:
    return matches_nothing_at_start(pattern, Dfas())


def matches_nothing_at_start(pattern: Pattern, dfas: Dfas) -> bool:
    """A DFA tells. Other patterns are tried on the commonest characters, and on their own."""
    if not pattern.is_regex:
        return not pattern.text
    if not can_be_empty(parse(pattern.text)):
        return False
    if dfa := dfas.of(pattern.text, True):
        return dfa.can_open_empty()
    find = finder(pattern.text, True)
    return any((0, 0) in find(text) for text in {*_OPENINGS, *pattern.text})
