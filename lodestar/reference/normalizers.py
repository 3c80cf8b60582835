"""The normalizers: each turns a piece into a piece, and keeps its characters' spans."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import assert_never

from lodestar.oniguruma import finder
from lodestar.reference.classes import white_space
from lodestar.reference.growth import check_growth, growth_limit, utf8_size
from lodestar.reference.normal_forms import normal_form
from lodestar.reference.piece import CharMap, Piece
from lodestar.reference.precompiled import Charsmap
from lodestar.spec import normalizers
from lodestar.spec.common import Replace
from lodestar.unicode import charset, string_map
from lodestar.unicode.byte_alphabet import to_alphabet

# A step takes a piece and the growth limit of its segment.
Step = Callable[[Piece, int], Piece]

BYTE_LEVEL = CharMap(lambda char: to_alphabet(char.encode()))


def normalize(normalizer: normalizers.Normalizer | None, text: str) -> str:
    """What a normalizer makes of a text."""
    return run_normalizer(compile_normalizer(normalizer), text)


def compile_normalizer(normalizer: normalizers.Normalizer | None) -> list[Step]:
    """A function for each step, in order."""
    return [partial(_apply, step) for step in normalizers.steps(normalizer).values()]


def run_normalizer(steps: Iterable[Step], text: str, whole: int = 0) -> str:
    """Put a text through compiled steps. It is one of several with `whole` bytes in all."""
    piece, limit = Piece(text), growth_limit(utf8_size(text), whole)
    for step in steps:
        piece = step(piece, limit)
    return piece.text


def _apply(step: normalizers.Step, piece: Piece, limit: int) -> Piece:
    piece = _normalized(step, piece, limit)
    check_growth(utf8_size(piece.text), limit)
    return piece


def _normalized(step: normalizers.Step, piece: Piece, limit: int) -> Piece:
    match step:
        case normalizers.NormalForm(form):
            return normal_form(form, piece)
        case normalizers.Lowercase():
            return piece.translate(_lowercase())
        case normalizers.Strip(left, right):
            start = len(piece.text) - len(piece.text.lstrip(white_space())) if left else 0
            return piece.cut(start, len(piece.text.rstrip(white_space()) if right else piece.text))
        case normalizers.StripAccents():
            return piece.translate(_cleaner("mark"))
        case normalizers.Prepend(prefix):
            return piece.prepend(prefix)
        case Replace():
            return _replace(step, piece, limit)
        case normalizers.Nmt():
            return piece.translate(_cleaner("nmt_removed", "nmt_space"))
        case normalizers.ByteLevel():
            return piece.translate(BYTE_LEVEL)
        case normalizers.BertNormalizer():
            return _bert(step, piece)
        case normalizers.Precompiled(data):
            return _charsmap(data).apply(piece, limit)
        case _:
            assert_never(step)


def _replace(step: Replace, piece: Piece, limit: int) -> Piece:
    """The content has the span of the match's last character; of the one before an empty match."""
    text = piece.text
    matches = finder(step.pattern.text, step.pattern.is_regex)(text)
    if step.content and matches[:1] == [(0, 0)]:
        raise ValueError(
            f"Replace of {step.pattern.text!r} inserts text before this text's first character, "
            "which gives tokenizers offsets that it cannot use [empty-match-edit]"
        )
    check_growth(len(matches) * utf8_size(step.content), limit)
    gap_starts = [0, *(end for _, end in matches)]
    gap_ends = [*(start for start, _ in matches), len(text)]
    gaps = list(zip(gap_starts, gap_ends, strict=True))
    replaced = step.content.join([text[start:end] for start, end in gaps])
    if piece.spans is None:
        return Piece(replaced)
    spans = piece.spans[: gap_ends[0]]
    for start, end in gaps[1:]:
        spans += [piece.spans[start - 1]] * len(step.content)
        spans += piece.spans[start:end]
    return Piece(replaced, spans)


def _bert(step: normalizers.BertNormalizer, piece: Piece) -> Piece:
    if step.clean_text:
        piece = piece.translate(_cleaner("bert_removed", "white_space"))
    if step.handle_chinese_chars:
        piece = piece.translate(_spaced_chinese())
    if step.lowercase if step.strip_accents is None else step.strip_accents:
        piece = normal_form("NFD", piece).translate(_cleaner("bert_accent"))
    return piece.translate(_lowercase()) if step.lowercase else piece


@cache
def _cleaner(removed: str, spaced: str | None = None) -> CharMap:
    """Delete the characters of one class, and turn those of another into spaces."""
    gone, spaces = charset(removed), charset(spaced) if spaced else ""
    return CharMap(lambda char: "" if char in gone else " " if char in spaces else char)


@cache
def _spaced_chinese() -> CharMap:
    chinese = charset("bert_chinese")
    return CharMap(lambda char: f" {char} " if char in chinese else char)


@cache
def _lowercase() -> CharMap:
    lower = string_map("lowercase")
    return CharMap(lambda char: lower.get(char, char))


_charsmap = lru_cache(maxsize=8)(Charsmap)
