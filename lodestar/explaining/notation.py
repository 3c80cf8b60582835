"""What a token stands for, read from the vocabulary's own way of writing text.

The decoder has no say here. It puts spaces between WordPiece's tokens, and a file may have none.
"""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from lodestar.spec import Spec
from lodestar.spec.models import (
    BYTE_TOKENS,
    affixes_of,
    has_byte_fallback,
    unk_id_of,
    unk_token_of,
)
from lodestar.spec.pipeline import is_byte_level
from lodestar.spec.spelling import space_mark
from lodestar.unicode.byte_alphabet import from_alphabet, looks_like_bytes

_FALLBACK = {token: bytes([byte]) for byte, token in enumerate(BYTE_TOKENS)}


class Reading(NamedTuple):
    """A token as people are shown it. In `shown`, a stray byte is its surrogate escape.

    `data` is the text that it stands for, with no affix. `hides` is set for an unknown token.
    """

    id: int
    spelling: str
    shown: str
    data: bytes
    hides: str | None = None
    inserted: bool = False

    @classmethod
    def of_inserted(cls, token_id: int, spelling: str) -> Self:
        """A token of the post-processor or the padding, which stands for no text."""
        return cls(token_id, spelling, spelling, b"", inserted=True)


@dataclass(frozen=True, slots=True)
class Notation:
    """How a vocabulary writes text. `look_alikes` are added tokens that only look like bytes."""

    byte_level: bool
    byte_fallback: bool
    space_mark: str
    prefix: str
    suffix: str
    unknown_id: int | None
    unknown_token: str
    look_alikes: tuple[str, ...]

    @classmethod
    def of(cls, spec: Spec) -> Self:
        mark, model, byte_level = space_mark(spec), spec.model, is_byte_level(spec)
        added = [token.content for token in spec.added] if byte_level else []
        return cls(
            byte_level,
            has_byte_fallback(model),
            mark.text if mark else "",
            *affixes_of(model),
            unk_id_of(model),
            unk_token_of(model) or "",
            tuple(filter(looks_like_bytes, added)),
        )

    def read(self, token_id: int, spelling: str, covered: str) -> Reading:
        """`covered` is the token's part of the text. It tells one that was typed out by name."""
        if token_id == self.unknown_id and covered.strip().lower() != self.unknown_token.lower():
            # Unigram spells an unknown token as the text that it hides.
            name = self.unknown_token
            return Reading(token_id, name, name, covered.encode(), hides=covered)
        if self.byte_fallback and spelling in _FALLBACK:
            return Reading(token_id, spelling, spelling, _FALLBACK[spelling])
        bare = spelling.removeprefix(self.prefix).removesuffix(self.suffix) or spelling
        is_typed = spelling in self.look_alikes and spelling in covered
        if self.byte_level and not is_typed and (data := from_alphabet(bare)) is not None:
            shown = spelling.replace(bare, data.decode(errors="surrogateescape"), 1)
            return Reading(token_id, spelling, shown, data)
        plain = bare.replace(self.space_mark, " ") if self.space_mark else bare
        return Reading(token_id, spelling, spelling, plain.encode())


class TokenRun(NamedTuple):
    """Neighbours that share the bytes of a character, or one token that shares none."""

    tokens: list[Reading]

    @property
    def spells(self) -> str:
        return b"".join(token.data for token in self.tokens).decode(errors="surrogateescape")

    @property
    def is_in_bytes(self) -> bool:
        """Whether the tokens as they are shown leave the reader to work out a character."""
        first = self.tokens[0]
        return len(self.tokens) > 1 or _FALLBACK.get(first.spelling) == first.data


def token_runs(tokens: Iterable[Reading]) -> Iterator[TokenRun]:
    """The tokens in order, grouped so that no character lies across two runs."""
    run: list[Reading] = []
    unfinished = b""
    for token in tokens:
        if run and not (unfinished and b"\x80" <= token.data[:1] < b"\xc0"):
            yield TokenRun(run)
            run, unfinished = [], b""
        run.append(token)
        data = unfinished + token.data
        unfinished = data[codecs.utf_8_decode(data, "ignore")[1] :]
    if run:
        yield TokenRun(run)
