"""SentencePiece's table of replacements, as standard steps that give the same text.

SentencePiece copies a user-defined piece as it is, and otherwise takes the table's longest key.
The oracle's Precompiled knows no pieces, and takes the shortest key, for a whole cluster.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice, pairwise

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.refusals import not_reproducible
from lodestar.formats.splitting import any_of, bracket, escaped, replacing
from lodestar.reference.normalizers import Charsmap
from lodestar.spec import normalizers
from lodestar.spec.steps import Pattern, Replace
from lodestar.unicode import CharSet, compositions, string_map

# Unassigned, left alone by the tables, and a grapheme cluster of its own.
_BARRIER = "\ufff0"
# What extends a cluster or continues a key: marks, their kin, and jamo in all their forms.
_JOINING = r"[\n\p{M}\p{Cf}\p{Sk}\x{E33}\x{EB3}\x{1161}-\x{11C2}\x{3131}-\x{3163}\x{FF9E}-\x{FFDC}]"
_JAMO = (r"\x{1100}-\x{1112}", r"\x{1161}-\x{1175}", r"\x{11A8}-\x{11C2}")
# Replacements that only a table made from NFKC has.
_COMPOSED = ("\u1ebf\0".encode(), "\uac01\0".encode())
# Text is hidden from the table as a noncharacter followed by a private character, its number.
_ESCAPE, _FIRST_CODE = "\ufdd0", 0xF0000
_MOST_HIDDEN, _MOST_CLOSED = 500, 100


def table_steps(charsmap: bytes, spared: Collection[str]) -> list[normalizers.Step]:
    """The steps that do as the table does, and leave the `spared` pieces alone.

    Barriers make the oracle map each character alone. In a table made from NFKC the longer keys
    are compositions, which NFC makes. Other long keys, and the pieces that the table would alter,
    are replaced by codes while it runs.
    """
    if not charsmap:
        return []
    composes = all(composed in charsmap for composed in _COMPOSED)
    try:
        hidden = _hidden(Charsmap(charsmap), spared, composes) if spared or not composes else {}
    except Refusal:
        raise
    except ValueError as error:
        raise Refusal("charsmap-invalid", "", f"{error}. Download the file again.") from None
    texts = {_ESCAPE: _ESCAPE, **hidden} if hidden else {}
    codes = {text: _ESCAPE + chr(code) for code, text in enumerate(texts, _FIRST_CODE)}
    return [
        *(Replace(Pattern(text, False), code) for text, code in codes.items()),
        *_closing_steps(spared if composes else ()),
        *_mapping_steps(charsmap, composes),
        *(Replace(Pattern(codes[text], False), texts[text]) for text in reversed(texts)),
    ]


def _hidden(table: Charsmap, spared: Collection[str], composes: bool) -> dict[str, str]:
    """What the table must not see, longest first, and what each such text becomes."""
    long_keys = {} if composes else dict(islice(table.long_keys(), _MOST_HIDDEN + 1))
    # A character that is itself a piece is safe in any longer piece too.
    altered = {c for c in set("".join(spared)) if table.image(c) not in (None, c)}
    unsafe = altered.difference(spared)
    hidden = long_keys | {
        piece: piece
        for piece in spared
        if piece in altered
        or not unsafe.isdisjoint(piece)
        or (composes and not unicodedata.is_normalized("NFC", piece))
        or any(key in piece for key in long_keys)
    }
    if len(hidden) > _MOST_HIDDEN:
        raise not_reproducible(f"its table has over {_MOST_HIDDEN} exceptions or long keys")
    _check_apart(hidden, {*spared, *hidden})
    codes = _ESCAPE + "".join(map(chr, range(_FIRST_CODE, _FIRST_CODE + len(hidden) + 1)))
    is_mapped = any(table.image(char) is not None for char in codes)
    if hidden and (is_mapped or not set(codes).isdisjoint("".join([*hidden, *hidden.values()]))):
        raise not_reproducible("its table or its pieces use U+FDD0, or private characters")
    return {text: hidden[text] for text in sorted(hidden, key=len, reverse=True)}


def _check_apart(hidden: Collection[str], rivals: Collection[str]) -> None:
    """Finding one text after another is as going from the left, unless one runs into another.

    Runs of one character are taken longest first either way.
    """
    starts = defaultdict(list)
    for text in hidden:
        for at in range(1, len(text)):
            starts[text[:at]].append(text)
    for rival in sorted(rivals) if starts else ():
        for text in (text for at in range(1, len(rival)) for text in starts.get(rival[at:], ())):
            if text != rival and len({*text, *rival}) > 1:
                found = f"{show(text)} is an exception to its table"
                raise not_reproducible(f"{found}, and can overlap {show(rival)}")


def _closing_steps(spared: Collection[str]) -> Iterator[Replace]:
    """A barrier that keeps a mark from composing with the letter that ends a piece."""
    bases = {key[0] for key in _composed_keys()}
    words = [piece for piece in spared if piece[-1] in bases and piece[-1].isalpha()]
    if 0 < len(words) <= _MOST_CLOSED:
        yield replacing(f"(?={_JOINING})(?<={any_of(words)})", _BARRIER)


def _composed_keys() -> Iterator[str]:
    return map(string_map("canonical").__getitem__, compositions().values())


def _mapping_steps(charsmap: bytes, composes: bool) -> Iterator[normalizers.Step]:
    if composes:
        yield replacing(f"(?<={_outside_keys()})(?={_JOINING})", _BARRIER)  # one never lifted
    yield replacing(rf"(?<=[\s\S])(?={_JOINING})", _BARRIER)
    yield normalizers.Precompiled(charsmap)
    if composes:
        yield replacing(_barriers_within_keys(), "")
        yield normalizers.NormalForm("NFC")
    yield Replace(Pattern(_BARRIER, False), "")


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
def _barriers_within_keys() -> str:
    """A key is a full decomposition: a plain base, then marks in their canonical order."""
    bases: set[str] = set()
    following: dict[str, set[str]] = defaultdict(set)
    for key in _composed_keys():
        bases.add(key[0])
        for mark, later in pairwise(key[1:]):
            following[mark].add(later)
    leading, vowel, trailing = _JAMO
    barrier = escaped(_BARRIER)
    places = [
        f"(?<=[{leading}{bracket(bases)}]){barrier}",
        f"(?<=[{vowel}]){barrier}(?=[{trailing}])",
    ]
    places += [f"(?<={escaped(m)}){barrier}(?={bracket(following[m])})" for m in sorted(following)]
    return "|".join(places)
