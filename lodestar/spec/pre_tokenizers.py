"""Steps that cut the text into the pieces that the model sees."""

from collections.abc import Iterable
from typing import Literal

from lodestar._util.frozen import Frozen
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


class Split(Frozen):
    """Cut at the matches of a pattern, or with `invert` at the gaps between them."""

    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False


class Whitespace(Frozen):
    """Keep runs of word characters and runs of other characters that are not spaces."""


class WhitespaceSplit(Frozen):
    """Cut at white space and drop it."""


class Punctuation(Versioned):
    """Cut at each punctuation character."""

    behavior: Behavior = "Isolated"


class BertPreTokenizer(Versioned):
    """WhitespaceSplit, then isolated Punctuation."""


class Digits(Versioned):
    """Split numbers from the text around them."""

    individual_digits: bool


class CharDelimiterSplit(Frozen):
    """Cut at one character and drop it."""

    delimiter: str


class FixedLength(Frozen):
    """Cut after every `length` characters."""

    length: int = 5


class UnicodeScripts(Frozen):
    """Cut where the script changes."""


class MarkWords(Frozen):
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


class Sequence(Frozen):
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
