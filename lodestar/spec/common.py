"""Values that several kinds of component share."""

from dataclasses import dataclass, fields
from typing import Any, Literal

PrependScheme = Literal["always", "first", "never"]

MARK = "▁"  # What SentencePiece writes for a space.


@dataclass(frozen=True, slots=True)
class Pattern:
    """Text to find: a regular expression in the oracle's dialect, or a literal string."""

    text: str
    is_regex: bool


@dataclass(frozen=True, slots=True)
class Replace:
    """Put `content`, literally, in place of each match. A normalizer and a decoder."""

    pattern: Pattern
    content: str


@dataclass(frozen=True, slots=True)
class Metaspace:
    """Write spaces as `replacement`. A pre-tokenizer, and the decoder that undoes it."""

    replacement: str = MARK
    prepend_scheme: PrependScheme = "always"
    split: bool = True


@dataclass(frozen=True, slots=True)
class ByteLevel:
    """Write each byte as a printable character. A pre-tokenizer, processor and decoder."""

    add_prefix_space: bool = False
    trim_offsets: bool = True
    use_regex: bool = True


def opened(part: Any, where: str, sequence: type[Any]) -> dict[str, Any]:
    """A slot's steps by JSON pointer. `sequence` is its Sequence, whose one field holds members."""
    if not isinstance(part, sequence):
        return {} if part is None else {where: part}
    (field,) = fields(sequence)
    found: dict[str, Any] = {}
    for at, member in enumerate(getattr(part, field.name)):
        found |= opened(member, f"{where}/{field.name}/{at}", sequence)
    return found
