"""Steps that rewrite the text before it is split."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lodestar.spec.steps import Replace, Versioned, opened


@dataclass(frozen=True, slots=True)
class NormalForm(Versioned):
    """A Unicode normalization form."""

    form: Literal["NFC", "NFD", "NFKC", "NFKD"]


@dataclass(frozen=True, slots=True)
class Lowercase(Versioned):
    """Lower each character on its own, with no regard to its neighbours."""


@dataclass(frozen=True, slots=True)
class Strip:
    """Remove white space at the ends."""

    strip_left: bool
    strip_right: bool


@dataclass(frozen=True, slots=True)
class StripAccents:
    """Remove combining marks, without decomposing first."""


@dataclass(frozen=True, slots=True)
class Prepend:
    """Put text before every segment that is not empty."""

    prepend: str


@dataclass(frozen=True, slots=True)
class Nmt:
    """Remove some controls and turn some separators into spaces."""


@dataclass(frozen=True, slots=True)
class ByteLevel:
    """Write each byte as a printable character."""


@dataclass(frozen=True, slots=True)
class BertNormalizer(Versioned):
    """BERT's clean-up. `strip_accents` follows `lowercase` when it is None."""

    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True


@dataclass(frozen=True, slots=True, repr=False)
class Precompiled:
    """SentencePiece's table of replacements, as bytes (base64 in the file)."""

    precompiled_charsmap: bytes


@dataclass(frozen=True, slots=True)
class Sequence:
    """Normalizers applied in order."""

    normalizers: tuple["Normalizer", ...]


Step = (
    NormalForm
    | Lowercase
    | Strip
    | StripAccents
    | Prepend
    | Replace
    | Nmt
    | ByteLevel
    | BertNormalizer
    | Precompiled
)
Normalizer = Step | Sequence


def steps(normalizer: Normalizer | None) -> dict[str, Step]:
    """The steps in the order they run, by JSON pointer, with Sequences opened."""
    return opened(normalizer, "/normalizer", Sequence)


def chained(members: Iterable[Normalizer]) -> Normalizer | None:
    """A Sequence of several members; a single one as it is; None for none."""
    listed = tuple(members)
    return Sequence(listed) if listed[1:] else next(iter(listed), None)
