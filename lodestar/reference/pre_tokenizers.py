"""The pre-tokenizers: each cuts one piece into pieces, and sees nothing outside it."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import assert_never

from lodestar import patterns
from lodestar.oniguruma import Span, finder
from lodestar.reference.normalizers import BYTE_LEVEL, compile_normalizer
from lodestar.reference.piece import Piece, bracket, check_growth, growth_limit, utf8_size
from lodestar.reference.prefixes import finder_of
from lodestar.releases import Version
from lodestar.spec import normalizers, pre_tokenizers
from lodestar.spec.pre_tokenizers import Behavior
from lodestar.spec.steps import ByteLevel, Metaspace
from lodestar.unicode import charset, step_map


def pre_tokenize(
    step: pre_tokenizers.Step, pieces: list[Piece], limit: int, opens: bool
) -> list[Piece]:
    """Apply one step to the pieces of a segment. Added tokens pass, and empty pieces vanish.

    `opens` says that the segment is the first of its text.
    """
    result, size = [], 0
    for at, piece in enumerate(pieces):
        if piece.added_id is not None:
            result.append(piece)
            continue
        for part in _parts(step, piece, opens and at == 0):
            size += utf8_size(part.text)
            result.append(part)
        check_growth(size, limit)
    return result


def needs_spans(steps: Iterable[pre_tokenizers.Step]) -> bool:
    """Whether the pieces themselves depend on where they lie in the original text."""
    return any(isinstance(step, Metaspace) and step.prepend_scheme == "first" for step in steps)


def _parts(step: pre_tokenizers.Step, piece: Piece, opens: bool = False) -> list[Piece]:
    text = piece.text
    match step:
        case pre_tokenizers.Split(pattern, behavior, invert):
            return _split(piece, finder_of(pattern)(text), behavior, invert)
        case ByteLevel():
            return _byte_level(step, piece)
        case Metaspace():
            return _metaspace(step, piece, opens)
        case pre_tokenizers.MarkWords():
            strip, join, opening = step.parts
            for rewrite in compile_normalizer(normalizers.Sequence((strip, join))):
                piece = rewrite(piece, growth_limit(utf8_size(text)))
            return _metaspace(opening, piece, opens) if piece.text else []
        case pre_tokenizers.Whitespace():
            return _cut(piece, _find(_words_and_symbols(), text))
        case pre_tokenizers.WhitespaceSplit():
            return _split(piece, _find(_one_of("white_space"), text), "Removed")
        case pre_tokenizers.Punctuation(behavior):
            return _split(piece, _find(_one_of("punctuation", step.version), text), behavior)
        case pre_tokenizers.BertPreTokenizer():
            words = _parts(pre_tokenizers.WhitespaceSplit(), piece)
            punctuation = pre_tokenizers.Punctuation("Isolated", version=step.version)
            return [part for word in words for part in _parts(punctuation, word)]
        case pre_tokenizers.Digits(individual):
            digits = _find(_one_of("numeric", step.version), text)
            return _split(piece, digits, "Isolated" if individual else "Contiguous")
        case pre_tokenizers.CharDelimiterSplit(delimiter):
            return _split(piece, finder(delimiter, False)(text), "Removed")
        case pre_tokenizers.FixedLength(length):
            return _cut(piece, [(at, at + length) for at in range(0, len(text), length)])
        case pre_tokenizers.UnicodeScripts():
            return _cut(piece, pairwise([*_script_changes(text), len(text)]))
        case _:
            assert_never(step)


def _byte_level(step: ByteLevel, piece: Piece) -> list[Piece]:
    if step.add_prefix_space and not piece.text.startswith(" "):
        piece = piece.prepend(" ")
    parts = [piece]
    if step.use_regex:
        parts = _split(piece, finder(patterns.GPT2, True)(piece.text), "Isolated")
    return [part.translate(BYTE_LEVEL) for part in parts]


def _metaspace(step: Metaspace, piece: Piece, opens: bool) -> list[Piece]:
    piece = Piece(piece.text.replace(" ", step.replacement), piece.spans)
    at_origin = piece.spans is not None and piece.spans[0][0] == 0
    is_first = opens if step.version == "2.0" else at_origin
    wanted = step.prepend_scheme == "always" or (step.prepend_scheme == "first" and is_first)
    if wanted and not piece.text.startswith(step.replacement):
        piece = piece.prepend(step.replacement)
    if not step.split:
        return [piece]
    return _split(piece, finder(step.replacement, False)(piece.text), "MergedWithNext")


def _script_changes(text: str) -> Iterator[int]:
    """Script 0 joins the piece before it, so at the start of the text it is dropped."""
    script_of, current = step_map("script"), 0
    for at, char in enumerate(text):
        if (script := script_of(char)) not in (0, current):
            current = script
            yield at


def _split(
    piece: Piece, matches: list[Span], behavior: Behavior, invert: bool = False
) -> list[Piece]:
    """Label the text as delimiters and gaps, then drop or join neighbours."""
    kept: list[Span] = []
    previous = None
    for start, end, is_delimiter in _labelled(matches, len(piece.text), invert):
        if (previous, is_delimiter) in _JOINED[behavior]:
            kept[-1] = kept[-1][0], end
        elif not (is_delimiter and behavior == "Removed"):
            kept.append((start, end))
        previous = is_delimiter
    return _cut(piece, kept)


# Which neighbours become one piece, by whether each is a delimiter.
_JOINED: dict[Behavior, tuple[tuple[bool, bool], ...]] = {
    "Removed": (),
    "Isolated": (),
    "MergedWithPrevious": ((False, True),),
    "MergedWithNext": ((True, False),),
    "Contiguous": ((False, False), (True, True)),
}


def _labelled(matches: list[Span], length: int, invert: bool) -> Iterator[tuple[int, int, bool]]:
    """Each match, empty ones too, and each gap that is not empty; and whether it delimits."""
    done = 0
    for start, end in matches:
        if done < start:
            yield done, start, invert
        yield start, end, not invert
        done = end
    if done < length:
        yield done, length, invert


def _cut(piece: Piece, ranges: Iterable[Span]) -> list[Piece]:
    return [piece.cut(start, end) for start, end in ranges if start < end]


def _find(pattern: re.Pattern[str], text: str) -> list[Span]:
    return [match.span() for match in pattern.finditer(text)]


@cache
def _one_of(name: str, version: Version = "1.0") -> re.Pattern[str]:
    return re.compile(bracket(charset(name, version)))


@cache
def _words_and_symbols() -> re.Pattern[str]:
    word, space = charset("word"), charset("white_space")
    return re.compile(f"{bracket(word)}+|{bracket(~(word | space))}+")
