"""Empty edits: a Replace that inserts text before the first character, and an empty Prepend.

In version 1.0 such text, or after that Prepend the first character, has an empty span at the start
of the stretch that is being normalized. A later step that rewrites the whole text reads all of it,
but writes only over what follows those spans. So it repeats text, or runs off the end and panics.
Version 2.0 has no spans.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import takewhile

from lodestar.oniguruma import Dfas, finder, parse
from lodestar.oniguruma.nodes import (
    Atomic,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Search,
    can_be_empty,
)
from lodestar.reference.piece import CharMap, Edit, Piece, aligned
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.steps import ByteLevel, Pattern, Replace
from lodestar.unicode.byte_alphabet import from_alphabet

EMPTY_PREPEND = normalizers.Prepend("")
_OPENINGS = [*map(chr, range(0x20, 0x7F)), *"\t\né中"]


def harmless_openings(
    normalizer: normalizers.Normalizer | None, cutting: pre_tokenizers.PreTokenizer | None = None
) -> set[str]:
    """The place of each Replace that no step rewrites after, or removes the start before."""
    steps, harmless, keeps_start = normalizers.steps(normalizer), set[str](), True
    for where, step in steps.items():
        if not isinstance(step, Replace | normalizers.Prepend):
            harmless.clear()
        elif isinstance(step, Replace) and keeps_start:
            harmless.add(where)
        keeps_start &= _keeps_start(step)
    if any(isinstance(cut, ByteLevel) for cut in pre_tokenizers.steps(cutting).values()):
        harmless.clear()
    return harmless | {
        at for at, s in steps.items() if isinstance(s, Replace) and s.pattern.written
    }


def _keeps_start(step: normalizers.Step) -> bool:
    if isinstance(step, Replace):
        return bool(step.content) and not step.pattern.is_regex and len(step.pattern.text) <= 1
    return isinstance(step, normalizers.NormalForm | normalizers.Lowercase | normalizers.Prepend)


def is_skewed(spec: Spec) -> bool:
    """Whether it may break the rule `empty-match-edit`, so that only the reference can run it."""
    harmless = harmless_openings(spec.normalizer, spec.pre_tokenizer)
    return any(
        not isinstance(step, Replace) or _may_open(step.pattern)
        for where, step in normalizers.steps(spec.normalizer).items()
        if where not in harmless and _may_edit_nothing(step)
    )


def may_skew(normalizer: normalizers.Normalizer | None) -> bool:
    """Whether the reference must keep spans as the oracle does, even if nobody asks for them."""
    return any(map(_may_edit_nothing, normalizers.steps(normalizer).values()))


def _may_edit_nothing(step: normalizers.Step) -> bool:
    if not isinstance(step, Replace) or not step.content or step.pattern.written:
        return step == EMPTY_PREPEND
    text = step.pattern.text
    return can_be_empty(parse(text)) if step.pattern.is_regex else not text


@lru_cache(maxsize=2**12)
def _may_open(pattern: Pattern) -> bool:
    """With no DFA to tell, it may do so before some character that nobody has tried."""
    if dfa := Dfas().of(pattern.text, pattern.is_regex):
        return dfa.can_open_empty()
    return not _needs_text(parse(pattern.text))


def _needs_text(node: Node) -> bool:
    """Whether the node surely takes a character, or looks for one behind it."""
    match node:
        case Look(body, behind=True, negated=False):
            return not can_be_empty(body)
        case Concatenation(items):
            return any(map(_needs_text, items))
        case Choice(branches):
            return all(map(_needs_text, branches))
        case Group(body) | Atomic(body) | Search(body):
            return _needs_text(body)
    return not can_be_empty(node)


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


def skewing(
    step: normalizers.Step, run: Callable[[Piece, int], Piece], piece: Piece, limit: int
) -> Piece:
    """What the oracle makes of the piece in this step, which `run` does for sound spans."""
    if not piece.text:
        return piece
    spans = piece.spans or aligned(piece.text).spans or []
    origin = spans[0][0] if piece.origin is None else piece.origin
    piece = Piece(piece.text, spans)
    if _empty_spans(piece) and not isinstance(step, Replace | normalizers.Prepend):
        if _rewrites_last_character(step, piece.text):
            raise _panic()
        piece = _SkewedPiece(piece.text, spans)
    piece = run(piece, limit)
    empty = max(_empty_spans(piece), int(step == EMPTY_PREPEND))
    return Piece(piece.text, [(origin, origin)] * empty + (piece.spans or [])[empty:], None, origin)


def _rewrites_last_character(step: normalizers.Step, text: str) -> bool:
    """The oracle makes a pass over the text here that the reference spares itself."""
    if isinstance(step, normalizers.BertNormalizer):
        return step.clean_text
    is_form = isinstance(step, normalizers.NormalForm)
    return isinstance(step, normalizers.Nmt) or (is_form and text.isascii())


def skewed_bytes(piece: Piece) -> Piece:
    """What the oracle's ByteLevel makes of a piece, given what it would make of a sound one."""
    if piece.added_id is not None or not piece.spans or not (empty := _empty_spans(piece)):
        return piece
    if empty < len(piece.text):
        raise _panic()
    # The piece stands for no text at all, and its bytes are written in front of it.
    text = piece.text + (from_alphabet(piece.text) or b"").decode()
    return Piece(text, piece.spans[:1] * len(text))


def _empty_spans(piece: Piece) -> int:
    return sum(1 for _ in takewhile(lambda span: span[0] == span[1], piece.spans or ()))


class _SkewedPiece(Piece):
    """A piece that opens with empty spans, whose characters every rewrite keeps."""

    def rewrite(self, edits: Iterable[Edit]) -> Piece:
        old, taken = self.spans or [], _empty_spans(self)
        chars, spans = [self.text[:taken]], old[:taken]
        for char, takes in edits:
            if char and takes and taken >= len(old):
                raise _panic()
            if char:
                chars.append(char)
                spans.append(old[taken if takes else min(taken, len(old)) - 1])
            taken += takes
        return _SkewedPiece("".join(chars), spans)

    def translate(self, table: CharMap) -> Piece:
        images = (table[ord(char)] or [""] for char in self.text)
        return self.rewrite((char, int(not at)) for new in images for at, char in enumerate(new))

    def cut(self, start: int, end: int) -> Piece:
        if end - start == len(self.text):
            return self
        return self.rewrite((char * (start <= at < end), 1) for at, char in enumerate(self.text))


def _panic() -> ValueError:
    return ValueError(
        "tokenizers panics on this text: a step rewrites it after an empty edit at its start "
        "[empty-match-edit]"
    )
