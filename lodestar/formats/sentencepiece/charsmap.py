"""SentencePiece's table of replacements, as standard steps that give the same text.

SentencePiece copies a user-defined piece as it is, and otherwise takes the table's longest key.
The oracle's Precompiled knows no pieces, and takes the shortest key, for a whole cluster.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice, pairwise

from lodestar.errors import Refusal
from lodestar.formats.refusals import not_reproducible, past_limit
from lodestar.formats.splitting import any_of, bracket, escaped, replacing
from lodestar.limits import Limits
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
# The first three codes: for that character itself, a piece's end, and a space that stays.
_ITSELF, _END, _KEPT = (_ESCAPE + chr(_FIRST_CODE + at) for at in range(3))
_MOST_CLOSED, _MOST_CODES = 100, 0x1FFF0


def table_steps(
    charsmap: bytes, spared: Collection[str], squeeze: bool, limits: Limits
) -> list[normalizers.Step]:
    """The steps that do as the table does and squeeze spaces, but leave `spared` pieces alone.

    Barriers make the oracle map each character alone. In a table made from NFKC the longer keys
    are compositions, which NFC makes. Other long keys, and the pieces that would be altered,
    are replaced by codes meanwhile.
    """
    composes = all(composed in charsmap for composed in _COMPOSED)
    runs = {p: re.sub("(?<= ) ", _KEPT, p) for p in spared if squeeze and "  " in p}
    try:
        needs_keys = charsmap and (spared or not composes)
        hidden = _hidden(Charsmap(charsmap), spared, composes, limits) if needs_keys else {}
    except Refusal:
        raise
    except ValueError as error:
        raise Refusal("charsmap-invalid", "", f"{error}. Download the file again.") from None
    steps: list[normalizers.Step] = [*_closing_steps(spared if composes else ())]
    steps += _mapping_steps(charsmap, composes) if charsmap else ()
    if hidden or runs:
        steps = _with_codes(steps, hidden | runs, spared)
    if runs:
        surplus = rf"(?<![^ {escaped(_KEPT[1])}]) (?:{escaped(_KEPT)})*"
        steps += [replacing(surplus, ""), _swap(_KEPT, " ")]
    elif squeeze:
        steps.append(replacing(" {2,}", " "))
    return steps + [_swap(_ITSELF, _ESCAPE)] * bool(hidden or runs)


def _swap(old: str, new: str) -> Replace:
    return Replace(Pattern(old, False), new)


def _with_codes(
    steps: list[normalizers.Step], hidden: dict[str, str], spared: Collection[str]
) -> list[normalizers.Step]:
    """Where one text can run into another, a pass from the left first marks the end of each."""
    texts, rivals = sorted(hidden, key=len, reverse=True), {*spared, *hidden}
    if _ESCAPE in "".join(rivals):
        raise not_reproducible("its table or its pieces use U+FDD0")
    codes = {text: _ESCAPE + chr(code) for code, text in enumerate(texts, _FIRST_CODE + 3)}
    end = _END if _run_into(hidden, rivals) else ""
    return [
        _swap(_ESCAPE, _ITSELF),
        *([replacing(rf"(?:{any_of(sorted(rivals))})\K", end)] if end else []),
        *(_swap(text + end, code) for text, code in codes.items()),
        *([_swap(end, "")] if end else []),
        *steps,
        *(_swap(code, hidden[text]) for text, code in codes.items()),
    ]


def _hidden(
    table: Charsmap, spared: Collection[str], composes: bool, limits: Limits
) -> dict[str, str]:
    """What the table must not see, and what each such text becomes. Each takes two steps."""
    most, openings = min(limits.max_steps // 2, _MOST_CODES), tuple(spared)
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
    hidden |= {key: text for key, text in long_keys.items() if not key.startswith(openings)}
    codes = [_ESCAPE, *map(chr, range(_FIRST_CODE, _FIRST_CODE + len(hidden) + len(spared) + 3))]
    is_mapped = hidden and any(table.image(char) is not None for char in codes)
    if is_mapped or not set(codes).isdisjoint("".join([*hidden, *hidden.values()])):
        raise not_reproducible("its table or its pieces use U+FDD0, or private characters")
    return hidden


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


def _closing_steps(spared: Collection[str]) -> Iterator[Replace]:
    """A barrier that keeps a mark from composing with the letter that ends a piece."""
    bases = {key[0] for key in _composed_keys()} if spared else set()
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
    yield _swap(_BARRIER, "")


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
