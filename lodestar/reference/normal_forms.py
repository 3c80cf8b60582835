"""NFD, NFKD, NFC and NFKC from the oracle's tables, with its alignments."""

from functools import cache

from lodestar.reference.piece import CharMap, Edit, Piece
from lodestar.unicode import compositions, step_map, string_map

# Hangul is arithmetic: a syllable is a leading consonant, a vowel and perhaps a trailing one.
_SYLLABLE, _LEADING, _VOWEL, _TRAILING = 0xAC00, 0x1100, 0x1161, 0x11A7
_LEADINGS, _VOWELS, _TRAILINGS = 19, 21, 28
_SYLLABLES = _LEADINGS * _VOWELS * _TRAILINGS


def normal_form(form: str, piece: Piece) -> Piece:
    """The piece in one of the four forms."""
    if piece.text.isascii():
        return piece
    edits = _decompose(piece.text, _decompositions("compatible" if "K" in form else "canonical"))
    return piece.rewrite(_compose(edits) if form.endswith("C") else edits)


@cache
def _decompositions(name: str) -> CharMap:
    table = string_map(name)
    return CharMap(lambda char: table.get(char) or _jamo(char))


def _jamo(char: str) -> str:
    index = ord(char) - _SYLLABLE
    if not 0 <= index < _SYLLABLES:
        return char
    rest, trailing = divmod(index, _TRAILINGS)
    leading, vowel = divmod(rest, _VOWELS)
    last = chr(_TRAILING + trailing) if trailing else ""
    return chr(_LEADING + leading) + chr(_VOWEL + vowel) + last


def _decompose(text: str, decompositions: CharMap) -> list[Edit]:
    """Expand each character, then sort each run of marks by combining class."""
    combining_class = step_map("combining_class")
    edits: list[Edit] = []
    marks: list[Edit] = []

    def close_run() -> None:
        edits.extend(sorted(marks, key=lambda edit: combining_class(edit[0])))
        marks.clear()

    for char in text:
        takes = 1
        for part in decompositions[ord(char)]:
            if combining_class(part):
                marks.append((part, takes))
            else:
                if marks:
                    close_run()
                edits.append((part, takes))
            takes = 0
    close_run()
    return edits


def _compose(decomposed: list[Edit]) -> list[Edit]:
    """Join each character to the last starter, unless one between them blocks it."""
    combining_class, composites = step_map("combining_class"), compositions()
    edits: list[Edit] = []
    starter, last_class = -1, 0
    for char, takes in decomposed:
        char_class = combining_class(char)
        if starter >= 0 and (starter == len(edits) - 1 or last_class < char_class):
            first, first_takes = edits[starter]
            if composite := composites.get(first + char) or _syllable(first, char):
                edits[starter] = composite, first_takes + takes
                continue
        if char_class == 0:
            starter = len(edits)
        last_class = char_class
        edits.append((char, takes))
    return edits


def _syllable(first: str, second: str) -> str | None:
    leading, vowel = ord(first) - _LEADING, ord(second) - _VOWEL
    if 0 <= vowel < _VOWELS and 0 <= leading < _LEADINGS:
        return chr(_SYLLABLE + (leading * _VOWELS + vowel) * _TRAILINGS)
    index, trailing = ord(first) - _SYLLABLE, ord(second) - _TRAILING
    if 0 < trailing < _TRAILINGS and 0 <= index < _SYLLABLES and index % _TRAILINGS == 0:
        return chr(ord(first) + trailing)
    return None
