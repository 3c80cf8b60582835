"""Steps that rewrite the text before it is split."""

from collections.abc import Iterable
from typing import Literal

from lodestar._util.frozen import Frozen, field
from lodestar.spec.steps import Replace, Versioned, opened


class NormalForm(Versioned):
    """A Unicode normalization form."""

    form: Literal["NFC", "NFD", "NFKC", "NFKD"]


class Lowercase(Versioned):
    """Lower each character on its own, with no regard to its neighbours."""


class Strip(Frozen):
    """Remove white space at the ends."""

    strip_left: bool
    strip_right: bool


class StripAccents(Frozen):
    """Remove combining marks, without decomposing first."""


class Prepend(Frozen):
    """Put text before every segment that is not empty."""

    prepend: str


class Nmt(Frozen):
    """Remove some controls and turn some separators into spaces."""


class ByteLevel(Frozen):
    """Write each byte as a printable character."""


class BertNormalizer(Versioned):
    """BERT's clean-up. `strip_accents` follows `lowercase` when it is None."""

    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True


class Precompiled(Frozen):
    """SentencePiece's table of replacements, as bytes (base64 in the file)."""

    precompiled_charsmap: bytes = field(repr=False)


class Sequence(Frozen):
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
