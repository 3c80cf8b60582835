"""SentencePiece's normalizing and decoding, said in standard components."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from lodestar.spec import decoders, normalizers
from lodestar.spec.common import MARK, Pattern, Replace
from lodestar.spec.spelling import SpaceMark, decoder_for
from lodestar.unicode import CharSet, compositions, string_map

# Unassigned, left alone by the tables, and a grapheme cluster of its own.
_BARRIER = "\ufff0"
# What extends a cluster or continues a key: marks, their kin, and jamo in all their forms.
_JOINING = r"[\n\p{M}\p{Cf}\p{Sk}\x{E33}\x{EB3}\x{1161}-\x{11C2}\x{3131}-\x{3163}\x{FF9E}-\x{FFDC}]"
_JAMO = (r"\x{1100}-\x{1112}", r"\x{1161}-\x{1175}", r"\x{11A8}-\x{11C2}")
# Replacements that only a table made from NFKC has.
_COMPOSED = ("\u1ebf\0".encode(), "\uac01\0".encode())
_PIECES_PER_PATTERN = 100


@dataclass(frozen=True, kw_only=True)
class Spacing:
    """The options of a normalizer_spec."""

    charsmap: bytes = b""
    dummy: bool = True
    squeeze: bool = False
    space: str = MARK
    as_suffix: bool = False


def normalizer_of(spacing: Spacing) -> normalizers.Normalizer | None:
    """The table, then the removal of extra spaces, the dummy space and the escape."""
    steps = list(_table_steps(spacing.charsmap))
    if spacing.squeeze:
        spaces = bracket({" ", spacing.space})
        steps += [_replace(" {2,}", " "), _replace(rf"(?<!{spaces}){spaces}+\z|\A ", "")]
    if spacing.dummy and spacing.as_suffix:
        steps.append(_replace(r"(?<=[\s\S])\z", spacing.space))
    elif spacing.dummy:
        # Without squeezing, a text that the table deletes still gets its dummy space.
        steps.insert(len(steps) if spacing.squeeze else 0, normalizers.Prepend(spacing.space))
    if spacing.space != " ":
        steps.append(Replace(Pattern(" ", False), spacing.space))
    return normalizers.chained(steps)


def _table_steps(charsmap: bytes) -> Iterator[normalizers.Step]:
    """SentencePiece takes the longest key; the oracle, the shortest, for a whole cluster.

    So barriers make the oracle map each character alone. In a table made from NFKC the longer
    keys are compositions, which NFC then makes where the barriers have been lifted.
    """
    if not charsmap:
        return
    if not all(composed in charsmap for composed in _COMPOSED):
        yield normalizers.Precompiled(charsmap)
        return
    yield _replace(f"(?<={_outside_keys()})(?={_JOINING})", _BARRIER)  # a second, never lifted
    yield _replace(rf"(?<=[\s\S])(?={_JOINING})", _BARRIER)
    yield normalizers.Precompiled(charsmap)
    yield _replace(_barriers_within_keys(), "")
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
    decomposed = string_map("canonical")
    bases: set[str] = set()
    following: dict[str, set[str]] = defaultdict(set)
    for key in map(decomposed.__getitem__, compositions().values()):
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


def decoder_of(
    spacing: Spacing, byte_fallback: bool, first: Iterable[Replace] = ()
) -> decoders.Decoder:
    """Undo the escape and the dummy space, after the steps in `first`."""
    mark = SpaceMark(MARK, "always" if spacing.dummy and not spacing.as_suffix else "never")
    return decoder_for(mark, byte_fallback=byte_fallback, before=first)


def respelling(pieces: Sequence[str], text: str) -> Iterator[Replace]:
    """Decoder steps that show each of these pieces as `text`."""
    for start in range(0, len(pieces), _PIECES_PER_PATTERN):
        yield _replace(rf"\A(?:{any_of(pieces[start : start + _PIECES_PER_PATTERN])})\z", text)


def any_of(texts: Iterable[str]) -> str:
    """A pattern for the longest of these texts."""
    return "|".join(map(escaped, sorted(texts, key=len, reverse=True)))


def bracket(chars: Iterable[str]) -> str:
    """A pattern for one of these characters."""
    return f"[{escaped(''.join(sorted(chars)))}]"


def escaped(text: str) -> str:
    """A pattern for this text, inside brackets or outside."""
    return "".join(map(_escaped_char, text))


def _escaped_char(char: str) -> str:
    if char in "\\^$.|?*+()[]{}-&":
        return f"\\{char}"
    return char if char.isascii() and char.isprintable() else rf"\x{{{ord(char):X}}}"


def _replace(pattern: str, content: str) -> Replace:
    return Replace(Pattern(pattern, True), content)
