"""Steps that cut the text into the pieces that the model sees."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lodestar.spec.normalizers import Strip
from lodestar.spec.steps import (
    ByteLevel,
    Metaspace,
    Pattern,
    PrependScheme,
    Replace,
    Versioned,
    opened,
)

Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


@dataclass(frozen=True, slots=True)
class Split:
    """Cut at the matches of a pattern, or with `invert` at the gaps between them."""

    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False


@dataclass(frozen=True, slots=True)
class Whitespace:
    """Keep runs of word characters and runs of other characters that are not spaces."""


@dataclass(frozen=True, slots=True)
class WhitespaceSplit:
    """Cut at white space and drop it."""


@dataclass(frozen=True, slots=True)
class Punctuation(Versioned):
    """Cut at each punctuation character."""

    behavior: Behavior = "Isolated"


@dataclass(frozen=True, slots=True)
class BertPreTokenizer(Versioned):
    """WhitespaceSplit, then isolated Punctuation."""


@dataclass(frozen=True, slots=True)
class Digits(Versioned):
    """Split numbers from the text around them."""

    individual_digits: bool


@dataclass(frozen=True, slots=True)
class CharDelimiterSplit:
    """Cut at one character and drop it."""

    delimiter: str


@dataclass(frozen=True, slots=True)
class FixedLength:
    """Cut after every `length` characters."""

    length: int = 5


@dataclass(frozen=True, slots=True)
class UnicodeScripts:
    """Cut where the script changes."""


@dataclass(frozen=True, slots=True)
class MarkWords:
    """Drop white space, and put `replacement` before each word that does not open with it.

    `prepend_scheme` decides for the first word. Only version 2.0 has this step, and only first.
    """

    replacement: str
    prepend_scheme: PrependScheme

    @property
    def parts(self) -> tuple[Strip, Replace, Metaspace]:
        """Three steps that do the same."""
        gap = Pattern(rf"\s+\x{{{ord(self.replacement):x}}}?", True)
        opening = Metaspace(self.replacement, self.prepend_scheme, False, version="2.0")
        return Strip(True, True), Replace(gap, self.replacement), opening


@dataclass(frozen=True, slots=True)
class Sequence:
    """Pre-tokenizers applied in order, each to the pieces of the one before."""

    pretokenizers: tuple["PreTokenizer", ...]


Step = (
    Split
    | ByteLevel
    | Metaspace
    | Whitespace
    | WhitespaceSplit
    | Punctuation
    | BertPreTokenizer
    | Digits
    | CharDelimiterSplit
    | FixedLength
    | UnicodeScripts
    | MarkWords
)
PreTokenizer = Step | Sequence


def steps(pre_tokenizer: PreTokenizer | None) -> dict[str, Step]:
    """The steps in the order they run, by JSON pointer, with Sequences opened."""
    return opened(pre_tokenizer, "/pre_tokenizer", Sequence)


def chained(members: Iterable[PreTokenizer]) -> PreTokenizer | None:
    """A Sequence of several members; a single one as it is; None for none."""
    listed = tuple(members)
    return Sequence(listed) if listed[1:] else next(iter(listed), None)
