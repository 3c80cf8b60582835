"""Steps that turn a list of token strings back into text."""

from collections.abc import Iterable

from lodestar._util.frozen import Frozen
from lodestar.spec.steps import ByteLevel, Metaspace, Replace, opened


class ByteFallback(Frozen):
    """Turn runs of `<0xHH>` tokens into the text that their bytes spell."""


class Fuse(Frozen):
    """Join all tokens into one."""


class Strip(Frozen):
    """Remove up to `start` leading and `stop` trailing `content` characters from each token."""

    content: str
    start: int
    stop: int


class WordPiece(Frozen):
    """Join tokens that begin with `prefix` to the one before; put a space before the others."""

    prefix: str = "##"
    cleanup: bool = True


class BPEDecoder(Frozen):
    """Turn the end-of-word suffix into a space."""

    suffix: str = "</w>"


class CTC(Frozen):
    """Collapse repeats and drop padding, for speech models."""

    pad_token: str
    word_delimiter_token: str
    cleanup: bool


class Sequence(Frozen):
    """Decoders applied in order."""

    decoders: tuple["Decoder", ...]


Step = ByteLevel | ByteFallback | Fuse | Strip | Replace | Metaspace | WordPiece | BPEDecoder | CTC
Decoder = Step | Sequence


def steps(decoder: Decoder | None) -> dict[str, Step]:
    """The steps in the order they run, by JSON pointer, with Sequences opened."""
    return opened(decoder, "/decoder", Sequence)


def chained(members: Iterable[Decoder]) -> Decoder | None:
    """A Sequence of several members; a single one as it is; None for none."""
    listed = tuple(members)
    return Sequence(listed) if listed[1:] else next(iter(listed), None)
