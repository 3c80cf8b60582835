"""A filter for Sinhala lines: SLS 1134:2011, as akuru-token reads that standard."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from lodestar.reference import normalize
from lodestar.reference.piece import white_space
from lodestar.spec.normalizers import NormalForm

REASONS = ("other_script", "invalid", "too_short")

_AL, _ZWJ = "\u0dca", "\u200d"
_LINK = _AL + _ZWJ
_CONSONANT = "[ක-නඳ-රලව-ෆ]"
_NASAL_OR_ASPIRATE = "[\u0d82\u0d83]"
_VOWEL = "අ[\u0dcf-\u0dd1]?|උ\u0ddf?|ඍ\u0dd8?|එ\u0dca?|ඔ[\u0dca\u0ddf]?|[අ-ඖ]"
# The consonants that each one forms a ligature with. All take yansaya and rakaransaya.
_LIGATURES = {"ක": "වෂ", "ත": "වථ", "න": "වථධද", "ද": "වධ", "ට": "ඨ", "ඤ": "චඡජ"}
_SIGN = (
    "\u0dd8\u0dd8|\u0dd9(?:\u0dcf\u0dca|[\u0dca\u0dcf\u0ddf])?"
    "|[\u0dcf-\u0dd4\u0dd6\u0dd8\u0dda-\u0ddf\u0df2\u0df3]"
    f"|(?<!{_LINK}[යර]){_AL}"
)
_FOREIGN = re.compile(r"[^\0-\u02ff\u0d80-\u0dff\u2000-\u206f\u20a0-\u20cf\U000111e1-\U000111f4]")
_INVISIBLE = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u200c]")
_REPEATED = re.compile(r"([\u200d\u0dca\u0dcf-\u0ddf\u0df2\u0df3])\1+")


class Dropped(NamedTuple):
    """A line that the filter left out. `position` is the index in `text` of any fault."""

    line: int
    reason: str
    position: int | None
    text: str


def find_invalid(
    text: str, /, *, strict_conjunct: bool = True, touching_letters: bool = False
) -> int | None:
    """The index of the first character that is part of no valid Sinhala unit; None if all are.

    Other scripts pass. Without `strict_conjunct`, any two consonants may form a ligature.
    """
    matches = _units(strict_conjunct, touching_letters).finditer(text)
    return next((match.start() for match in matches if match.lastgroup), None)


@cache
def _units(strict: bool, touching: bool) -> re.Pattern[str]:
    links = [f"{_LINK}(?![යර]){_CONSONANT}"]
    if strict:
        links = [f"(?<={first}){_LINK}[{seconds}]" for first, seconds in _LIGATURES.items()]
    if touching:
        links.append(f"{_ZWJ}{_AL}{_CONSONANT}")
    stem = f"(?:ර{_LINK})?{_CONSONANT}(?:{'|'.join(links)})*(?:{_LINK}[යර])?"
    syllable = f"{stem}(?:{_SIGN})?(?:(?<!{_AL}){_NASAL_OR_ASPIRATE})?"
    valid = f"{syllable}|(?:{_VOWEL}){_NASAL_OR_ASPIRATE}?|[෦-෯෴]"
    return re.compile(f"{valid}|(?P<invalid>[\u0d80-\u0dff{_ZWJ}])")


@lru_cache(maxsize=2**16)
def _nfc(word: str) -> str:
    """Nothing composes across a space, and most words recur."""
    return normalize(NormalForm("NFC"), word)


def clean_line(line: str, number: int, min_length: int, touching_letters: bool) -> str | Dropped:
    """The line in NFC, without stray joiners, controls or doubled signs; or why it is dropped."""
    text = " ".join(map(_nfc, line.split(" "))).strip(white_space())
    others = (match for match in _FOREIGN.finditer(text) if match[0] not in white_space())
    if foreign := next(others, None):
        return Dropped(number, "other_script", foreign.start(), text)
    text = _REPEATED.sub(r"\1", _INVISIBLE.sub("", text))
    touches = f"(?!(?<={_CONSONANT}{_ZWJ}){_AL}{_CONSONANT})" if touching_letters else ""
    text = _REPEATED.sub(r"\1", re.sub(f"(?<!{_AL}){_ZWJ}{touches}", "", text))
    text = text.strip(white_space())
    if (index := find_invalid(text, touching_letters=touching_letters)) is not None:
        return Dropped(number, "invalid", index, text)
    return text if len(text) >= min_length else Dropped(number, "too_short", None, text)
