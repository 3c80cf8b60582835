"""Values that several kinds of component share."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from lodestar._util.frozen import Frozen, field
from lodestar.releases import Version

PrependScheme = Literal["always", "first", "never"]

MARK = "▁"  # What SentencePiece writes for a space.


class Versioned(Frozen):
    """A component that the two versions of the format may run differently.

    Loading sets `version` to the spec's where it does, and leaves it at 1.0 where it does not.
    """

    version: Version = field(default="1.0", kw_only=True, repr=False)


class Written(NamedTuple):
    """A regular expression as a file of version 2.0 has it."""

    pattern: str
    syntax: Literal["oniguruma", "fancy_regex"]


class Listed(NamedTuple):
    """The texts of which a pattern finds the longest, if that is all that it does."""

    texts: frozenset[str] = frozenset()
    only_whole: bool = False


class Pattern(Frozen):
    """Text to find: a regular expression in Oniguruma's dialect, or a literal string.

    `written` is what the expression was translated from, if it was. One that is `listed` was made
    of a vocabulary's tokens, so the limits on tokens bound it, and those on patterns do not.
    """

    text: str
    is_regex: bool
    written: Written | None = field(default=None, kw_only=True, compare=False, repr=False)
    listed: Listed | None = field(default=None, kw_only=True, compare=False, repr=False)

    @property
    def source(self) -> str:
        """The pattern as its file has it."""
        return self.written.pattern if self.written else self.text


class Replace(Versioned):
    """Put `content`, literally, in place of each match. A normalizer and a decoder.

    With the version 2.0, it also matches in a text of which earlier steps have left nothing.
    """

    pattern: Pattern
    content: str


class Metaspace(Versioned):
    """Write spaces as `replacement`. A pre-tokenizer, and the decoder that undoes it.

    In version 1.0 the piece that is `first` holds the text's first character. In 2.0 it is the one
    that nothing comes before, whatever the normalizer has removed.
    """

    replacement: str = MARK
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class ByteLevel(Frozen):
    """Write each byte as a printable character. A pre-tokenizer, processor and decoder."""

    add_prefix_space: bool = False
    trim_offsets: bool = True
    use_regex: bool = True


def opened(part: Any, where: str, sequence: type[Any]) -> dict[str, Any]:
    """A slot's steps by JSON pointer. `sequence` is its Sequence, whose one field holds members."""
    if not isinstance(part, sequence):
        return {} if part is None else {where: part}
    (members,) = sequence.field_options
    found: dict[str, Any] = {}
    for at, member in enumerate(getattr(part, members)):
        found |= opened(member, f"{where}/{members}/{at}", sequence)
    return found


def mapped(part: Any, sequence: type[Any], change: Callable[[Any], Any]) -> Any:
    """A slot with a change made to each of its steps, and its Sequences as they are."""
    if not isinstance(part, sequence):
        return None if part is None else change(part)
    (members,) = sequence.field_options
    return sequence(tuple(mapped(each, sequence, change) for each in getattr(part, members)))
