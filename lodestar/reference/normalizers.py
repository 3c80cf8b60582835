"""The normalizers: each turns a piece into a piece, and keeps its characters' spans."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import assert_never

from lodestar.limits import GROWTH
from lodestar.oniguruma import finder
from lodestar.reference.openings import may_skew, skewing
from lodestar.reference.piece import (
    CharMap,
    Edit,
    Piece,
    check_growth,
    growth_limit,
    utf8_size,
    white_space,
)
from lodestar.releases import Version
from lodestar.spec import normalizers
from lodestar.spec.steps import Replace
from lodestar.unicode import charset, compositions, graphemes, step_map, string_map
from lodestar.unicode.byte_alphabet import to_alphabet

# A step takes a piece and the growth limit of its segment.
Step = Callable[[Piece, int], Piece]

BYTE_LEVEL = CharMap(lambda char: to_alphabet(char.encode()))

# Hangul is arithmetic: a syllable is a leading consonant, a vowel and perhaps a trailing one.
_SYLLABLE, _LEADING, _VOWEL, _TRAILING = 0xAC00, 0x1100, 0x1161, 0x11A7
_LEADINGS, _VOWELS, _TRAILINGS = 19, 21, 28
_SYLLABLES = _LEADINGS * _VOWELS * _TRAILINGS
_WHOLE_CLUSTER_BELOW = 6  # UTF-8 bytes
_MOST_PATHS, _LONGEST_KEY = 2**21, 2**10


def normalize(normalizer: normalizers.Normalizer | None, text: str) -> str:
    """What a normalizer makes of a text."""
    return run_normalizer(compile_normalizer(normalizer), text)


def compile_normalizer(normalizer: normalizers.Normalizer | None) -> list[Step]:
    """A function for each step, in order."""
    steps = normalizers.steps(normalizer).values()
    if may_skew(normalizer):
        return [partial(skewing, step, partial(_apply, step)) for step in steps]
    return [partial(_apply, step) for step in steps]


def run_normalizer(steps: Iterable[Step], text: str, whole: int = 0, growth: int = GROWTH) -> str:
    """Put a text through compiled steps. It is one of several with `whole` bytes in all."""
    piece, limit = Piece(text), growth_limit(utf8_size(text), whole, growth)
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
            return normal_form(form, piece, step.version)
        case normalizers.Lowercase():
            return piece.translate(_lowercase(step.version))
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
    if not text and step.version == "2.0" and (written := step.pattern.written):
        from lodestar.oniguruma.fancy import matches_empty_text

        found = matches_empty_text(written.pattern, as_oniguruma=written.syntax == "oniguruma")
        return Piece(step.content * found)  # The encoder gives it the span of what is gone.
    matches = finder(step.pattern.text, step.pattern.is_regex)(text)
    check_growth(len(matches) * utf8_size(step.content), limit)
    gap_starts = [0, *(end for _, end in matches)]
    gap_ends = [*(start for start, _ in matches), len(text)]
    gaps = list(zip(gap_starts, gap_ends, strict=True))
    replaced = step.content.join([text[start:end] for start, end in gaps])
    if piece.spans is None:
        return Piece(replaced)
    spans = piece.spans[: gap_ends[0]]
    for start, end in gaps[1:]:
        span = piece.spans[start - 1] if start else (piece.spans[0][0], piece.spans[0][0])
        spans += [span] * len(step.content)
        spans += piece.spans[start:end]
    return Piece(replaced, spans)


def _bert(step: normalizers.BertNormalizer, piece: Piece) -> Piece:
    if step.clean_text:
        piece = piece.translate(_cleaner("bert_removed", "white_space"))
    if step.handle_chinese_chars:
        piece = piece.translate(_spaced_chinese())
    if step.lowercase if step.strip_accents is None else step.strip_accents:
        piece = normal_form("NFD", piece, step.version).translate(_cleaner("bert_accent"))
    return piece.translate(_lowercase(step.version)) if step.lowercase else piece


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
def _lowercase(version: Version) -> CharMap:
    lower = string_map("lowercase", version)
    return CharMap(lambda char: lower.get(char, char))


def normal_form(form: str, piece: Piece, version: Version) -> Piece:
    """The piece in one of the four forms."""
    if piece.text.isascii():
        return piece
    edits = _decompose(piece.text, "compatible" if "K" in form else "canonical", version)
    return piece.rewrite(_compose(edits, version) if form.endswith("C") else edits)


@cache
def _decompositions(name: str, version: Version) -> CharMap:
    table = string_map(name, version)
    return CharMap(lambda char: table.get(char) or _jamo(char))


def _jamo(char: str) -> str:
    index = ord(char) - _SYLLABLE
    if not 0 <= index < _SYLLABLES:
        return char
    rest, trailing = divmod(index, _TRAILINGS)
    leading, vowel = divmod(rest, _VOWELS)
    last = chr(_TRAILING + trailing) if trailing else ""
    return chr(_LEADING + leading) + chr(_VOWEL + vowel) + last


def _decompose(text: str, table: str, version: Version) -> list[Edit]:
    """Expand each character, then sort each run of marks by combining class."""
    combining_class = step_map("combining_class", version)
    decompositions = _decompositions(table, version)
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


def _compose(decomposed: list[Edit], version: Version) -> list[Edit]:
    """Join each character to the last starter, unless one between them blocks it."""
    combining_class, composites = step_map("combining_class", version), compositions(version)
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


class Charsmap:
    """A trie's size in bytes, a double-array trie of keys, and replacements that end in NUL."""

    def __init__(self, data: bytes) -> None:
        count = int.from_bytes(data[:4], "little") // 4
        if len(data) < 4 + 4 * count:
            raise _damaged("is cut short")
        self._units: tuple[int, ...] = struct.unpack_from(f"<{count}I", data, 4)
        self._replacements = data[4 + 4 * count :]
        self.image = lru_cache(maxsize=2**14)(self._search)

    def apply(self, piece: Piece, limit: int) -> Piece:
        """Output characters take the input's one for one; the last takes what is left over."""
        replaced, size, is_touched = [], 0, False
        for old, image in self._replaced(piece.text):
            is_touched |= image is not None
            size += len(new := old if image is None else image)
            check_growth(size, limit)
            replaced.append((old, new))
        if not is_touched:
            return piece
        if piece.spans is None:
            return Piece("".join([new for _, new in replaced]))
        edits: list[Edit] = []
        for old, new in replaced:
            edits += [(char, int(at < len(old))) for at, char in enumerate(new)]
            # A deletion at the very start is lost, so the spans after it shift left.
            if len(new) < len(old) and edits:
                char, takes = edits[-1]
                edits[-1] = char, takes + len(old) - len(new)
        return piece.rewrite(edits)

    def long_keys(self) -> Iterator[tuple[str, str]]:
        """Each key of more than one character, with its replacement."""
        children = defaultdict(list)
        for at, unit in enumerate(self._units):
            if 0 < (byte := unit & 0x800000FF) <= 0xFF:
                children[at ^ byte].append((byte, at ^ _offset(unit), unit & 0x100))
        paths = [(b"", _offset(self._unit(0)))]
        for _ in range(_MOST_PATHS):
            if not paths:
                return
            start, node = paths.pop()
            for byte, child, is_key in children[node]:
                paths.append((key := start + bytes([byte]), child))
                if len(key) > _LONGEST_KEY:
                    raise _damaged("has a loop in its trie")
                if is_key and len(text := key.decode()) > 1:
                    yield text, self._replacement(self._unit(child) & 0x7FFFFFFF)
        raise _damaged("has more keys than there are characters")

    def _replaced(self, text: str) -> Iterator[tuple[str, str | None]]:
        for cluster in graphemes(text):
            is_short = len(cluster.encode()) < _WHOLE_CLUSTER_BELOW
            if is_short and (new := self.image(cluster)) is not None:
                yield cluster, new
                continue
            yield from ((char, self.image(char)) for char in cluster)

    def _search(self, text: str) -> str | None:
        """The replacement of the shortest key that begins the text."""
        starts = []
        at = _offset(self._unit(0))
        for byte in text.encode().partition(b"\0")[0]:
            at ^= byte
            unit = self._unit(at)
            if unit & 0x800000FF != byte:
                break
            at ^= _offset(unit)
            if unit & 0x100:
                starts.append(self._unit(at) & 0x7FFFFFFF)
        return self._replacement(starts[0]) if starts else None

    def _unit(self, at: int) -> int:
        if at >= len(self._units):
            raise _damaged("points outside its trie")
        return self._units[at]

    def _replacement(self, start: int) -> str:
        if start > len(self._replacements):
            raise _damaged("points outside its replacements")
        end = self._replacements.find(0, start)
        try:
            return self._replacements[start : end if end >= 0 else None].decode()
        except UnicodeDecodeError:
            raise _damaged("points into the middle of a character") from None


def _offset(unit: int) -> int:
    return (unit >> 10) << (8 if unit & 0x200 else 0)


def _damaged(fault: str) -> ValueError:
    return ValueError(f"the normalizer's precompiled_charsmap is damaged: it {fault}")


_charsmap = lru_cache(maxsize=8)(Charsmap)
