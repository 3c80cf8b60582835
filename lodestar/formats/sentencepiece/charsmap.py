"""SentencePiece's table of replacements, as standard steps that give the same text.

SentencePiece copies a user-defined piece as it is, and otherwise takes the table's longest key.
The oracle's Precompiled knows no pieces, and takes the shortest key, for a whole cluster.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain, count, islice, pairwise

from lodestar.errors import Refusal
from lodestar.formats.refusals import past_limit
from lodestar.formats.sentencepiece.pieces import NoFreeCharacter
from lodestar.formats.splitting import any_of, bracket, escaped, of_tokens, replacing
from lodestar.limits import Limits
from lodestar.reference.normalizers import Charsmap
from lodestar.spec import normalizers
from lodestar.spec.steps import Pattern, Replace
from lodestar.unicode import CharSet, compositions, string_map

# Unassigned, and each a grapheme cluster of its own.
_BARRIERS = range(0xFFF0, 0xFFF9), range(0xE01F0, 0xE1000)
# What extends a cluster or continues a key: marks, their kin, and jamo in all their forms.
_JOINING = r"[\n\p{M}\p{Cf}\p{Sk}\x{E33}\x{EB3}\x{1161}-\x{11C2}\x{3131}-\x{3163}\x{FF9E}-\x{FFDC}]"
_JAMO = (r"\x{1100}-\x{1112}", r"\x{1161}-\x{1175}", r"\x{11A8}-\x{11C2}")
# Replacements that only a table made from NFKC has.
_COMPOSED = ("\u1ebf\0".encode(), "\uac01\0".encode())
# Text is hidden from the table as an escape followed by a code: noncharacters and private ones.
# Any other character of four bytes does as well, and as a barrier, since the text's own are coded.
_ESCAPES, _CODES = range(0xFDD0, 0xFDF0), (range(0xF0000, 0x110000), range(0x20000, 0xE0000))
_MOST_CLOSED = 100


def table_steps(
    charsmap: bytes, spared: Collection[str], squeeze: bool, limits: Limits
) -> list[normalizers.Step]:
    """The steps that do as the table does and squeeze spaces, but leave `spared` pieces alone.

    Barriers make the oracle map each character alone. In a table made from NFKC the longer keys
    are compositions, which NFC makes. Other long keys, and the pieces that would be altered,
    are replaced by codes meanwhile.
    """
    try:
        return _table_steps(charsmap, spared, squeeze, limits)
    except Refusal:
        raise
    except ValueError as error:
        raise Refusal("charsmap-invalid", "", f"{error}. Download the file again.") from None


def _table_steps(
    charsmap: bytes, spared: Collection[str], squeeze: bool, limits: Limits
) -> list[normalizers.Step]:
    composes = all(composed in charsmap for composed in _COMPOSED)
    table = Charsmap(charsmap) if charsmap else None
    hidden = _hidden(table, spared, composes, limits) if table else {}
    free = _FreeCharacters(charsmap, table, chain(spared, hidden))
    steps: list[normalizers.Step] = []
    if charsmap:
        if ord(barrier := free.take(*_BARRIERS, *_CODES)) not in chain(*_BARRIERS):
            hidden[barrier] = barrier
        steps += _closing_steps(spared if composes else (), barrier)
        steps += _mapping_steps(charsmap, composes, barrier)
    runs = [piece for piece in spared if squeeze and "  " in piece]
    squeezing = [replacing(" {2,}", " ")] * squeeze
    if not (hidden or runs):
        return [*steps, *squeezing]
    escape = free.take(_ESCAPES, *_CODES)
    codes = (escape + free.take(*_CODES) for _ in count())
    itself, end, kept = islice(codes, 3)  # the escape in a text, a piece's end, a space that stays
    if runs:
        hidden |= {piece: re.sub("(?<= ) ", kept, piece) for piece in runs}
        surplus = rf"(?<![^ {escaped(kept[1])}]) (?:{escaped(kept)})*"
        squeezing = [replacing(surplus, ""), _swap(kept, " ")]
    coded = dict(zip(sorted(hidden, key=len, reverse=True), codes, strict=False))
    return [
        _swap(escape, itself),
        *_coding_steps(coded, {*spared, *hidden}, end),
        *steps,
        *(_swap(code, hidden[text]) for text, code in coded.items()),
        *squeezing,
        _swap(itself, escape),
    ]


def check_replacements(charsmap: bytes, limits: Limits) -> None:
    """Bound the growth of a text under a table that a model applies itself."""
    if (size := max(map(len, _replacements(charsmap).split(b"\0")))) > limits.max_growth:
        found = f"its table has a replacement of {size:,} bytes"
        raise past_limit("token-too-long", "", found, "max_growth", limits.max_growth)


def _replacements(charsmap: bytes) -> bytes:
    return charsmap[4 + int.from_bytes(charsmap[:4], "little") :]


class _FreeCharacters:
    """Those that the table neither maps nor gives, and that none of some texts holds."""

    def __init__(self, charsmap: bytes, table: Charsmap | None, texts: Iterable[str]) -> None:
        self._table = table
        self._used = {*"".join(texts), *_replacements(charsmap).decode()}
        self._left: dict[range, Iterator[str]] = {}

    def take(self, *ranges: range) -> str:
        """The next of them in these ranges."""
        for span in ranges:
            for char in self._left.setdefault(span, map(chr, span)):
                if char not in self._used and not (
                    self._table and self._table.image(char) is not None
                ):
                    return char
        raise NoFreeCharacter


def _swap(old: str, new: str) -> Replace:
    return Replace(Pattern(old, False), new)


def _coding_steps(codes: dict[str, str], rivals: Collection[str], end: str) -> list[Replace]:
    """Where one text can run into another, a pass from the left first marks the end of each."""
    if not _run_into(codes, rivals):
        return [_swap(text, code) for text, code in codes.items()]
    marking = Replace(of_tokens(rf"(?:{any_of(sorted(rivals))})\K"), end)
    return [marking, *(_swap(text + end, code) for text, code in codes.items()), _swap(end, "")]


def _hidden(
    table: Charsmap, spared: Collection[str], composes: bool, limits: Limits
) -> dict[str, str]:
    """What the table must not see, and what each such text becomes. Each takes two steps."""
    most, openings = limits.max_steps // 2, tuple(spared)
    long_keys = {} if composes else dict(islice(table.long_keys(), most + 1))
    # A character that is itself a piece is safe in any longer piece too.
    altered = {c for c in set("".join(spared)) if table.image(c) not in (None, c)}
    unsafe = altered.difference(spared)
    hidden = {
        piece: piece
        for piece in spared
        if piece in altered
        or not unsafe.isdisjoint(piece)
        or (composes and not unicodedata.is_normalized("NFC", piece))
        or any(key in piece for key in long_keys)
    }
    if len(hidden.keys() | long_keys) > most:
        found = "its table's exceptions and long keys take more steps"
        raise past_limit("too-many-steps", "/normalizer", found, "max_steps", limits.max_steps)
    return hidden | {key: text for key, text in long_keys.items() if not key.startswith(openings)}


def _run_into(hidden: Collection[str], rivals: Collection[str]) -> bool:
    """If none does, finding one text after another is as going from the left.

    Runs of one character are taken longest first either way.
    """
    starts = defaultdict(list)
    for text in hidden:
        for at in range(1, len(text)):
            starts[text[:at]].append(text)
    return bool(starts) and any(
        text != rival and len({*text, *rival}) > 1
        for rival in rivals
        for at in range(1, len(rival))
        for text in starts.get(rival[at:], ())
    )


def _closing_steps(spared: Collection[str], barrier: str) -> Iterator[Replace]:
    """A barrier that keeps a mark from composing with the letter that ends a piece."""
    bases = {key[0] for key in _composed_keys()} if spared else set()
    words = [piece for piece in spared if piece[-1] in bases and piece[-1].isalpha()]
    if 0 < len(words) <= _MOST_CLOSED:
        yield Replace(of_tokens(f"(?={_JOINING})(?<={any_of(words, forks=0)})"), barrier)


def _composed_keys() -> Iterator[str]:
    return map(string_map("canonical").__getitem__, compositions().values())


def _mapping_steps(charsmap: bytes, composes: bool, barrier: str) -> Iterator[normalizers.Step]:
    if composes:
        yield replacing(f"(?<={_outside_keys()})(?={_JOINING})", barrier)  # one never lifted
    yield replacing(rf"(?<=[\s\S])(?={_JOINING})", barrier)
    yield normalizers.Precompiled(charsmap)
    if composes:
        yield replacing(_barriers_within_keys(escaped(barrier)), "")
        yield normalizers.NormalForm("NFC")
    yield _swap(barrier, "")


@cache
def _outside_keys() -> str:
    """Controls, which a table may delete, and what it expands: no longer key has one of these."""
    canonical = string_map("canonical")
    images = string_map("compatible").items()
    expanded = "".join(char for char, image in images if image[1:] and char not in canonical)
    spans = CharSet.of(expanded).ranges()
    ranges = "".join(rf"\x{{{start:X}}}-\x{{{end - 1:X}}}" for start, end in spans)
    return rf"[\p{{Cc}}{ranges}]"


@cache
def _barriers_within_keys(barrier: str) -> str:
    """A key is a full decomposition: a plain base, then marks in their canonical order."""
    bases: set[str] = set()
    following: dict[str, set[str]] = defaultdict(set)
    for key in _composed_keys():
        bases.add(key[0])
        for mark, later in pairwise(key[1:]):
            following[mark].add(later)
    leading, vowel, trailing = _JAMO
    places = [
        f"(?<=[{leading}{bracket(bases)}]){barrier}",
        f"(?<=[{vowel}]){barrier}(?=[{trailing}])",
    ]
    places += [f"(?<={escaped(m)}){barrier}(?={bracket(following[m])})" for m in sorted(following)]
    return "|".join(places)
