"""A stretch of text that remembers where each character came from; edits to it, and their bound."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from lodestar.limits import GROWTH
from lodestar.oniguruma import Span
from lodestar.unicode import CharSet, charset
from lodestar.unicode.byte_alphabet import to_alphabet

# An output character, and how many input characters it takes the place of: 0 if it is inserted.
Edit = tuple[str, int]


class Piece(NamedTuple):
    """Text on its way to the model, or with `added_id` an added token, which no step touches.

    `spans` has each character's place in the original text; None when nobody will ask.
    `origin` is where the stretch began before it was normalized, if an empty edit may ask.
    """

    text: str
    spans: list[Span] | None = None
    added_id: int | None = None
    origin: int | None = None

    def cut(self, start: int, end: int) -> "Piece":
        """The characters from `start` to `end`."""
        return Piece(self.text[start:end], None if self.spans is None else self.spans[start:end])

    def prepend(self, prefix: str) -> "Piece":
        """Put `prefix` in front, with the first character's span. Empty text stays empty."""
        if not self.text:
            return self
        spans = None if self.spans is None else self.spans[:1] * len(prefix) + self.spans
        return Piece(prefix + self.text, spans)

    def translate(self, table: "CharMap") -> "Piece":
        """Replace each character by any number of others, which share its span."""
        text = self.text.translate(table)
        if self.spans is None:
            return Piece(text)
        pairs = zip(self.text, self.spans, strict=True)
        return Piece(text, [span for char, span in pairs for _ in table[ord(char)]])

    def rewrite(self, edits: Iterable[Edit]) -> "Piece":
        """Replace the whole text. Spans go by position, whatever the characters are.

        A character has the span of the first one it takes; an inserted one, of the last one taken.
        """
        if self.spans is None:
            return Piece("".join([char for char, _ in edits]))
        chars, spans, taken = [], [], 0
        for char, takes in edits:
            chars.append(char)
            spans.append(self.spans[taken if takes else taken - 1])
            taken += takes
        return Piece("".join(chars), spans)


def aligned(text: str) -> Piece:
    """An original text, each character in its own place."""
    return Piece(text, [(at, at + 1) for at in range(len(text))])


class CharMap(dict[int, str]):
    """A table for `str.translate` that asks a function about each character once."""

    _KEPT = 2**16

    def __init__(self, image: Callable[[str], str]) -> None:
        self._image = image

    def __missing__(self, code_point: int) -> str:
        image = self._image(chr(code_point))
        if len(self) < self._KEPT:
            self[code_point] = image
        return image


def bracket(chars: CharSet) -> str:
    """A class for `re` that lists its members, so that Python's own tables play no part."""
    ranges = chars.ranges()
    return "[" + "".join(rf"\U{start:08x}-\U{end - 1:08x}" for start, end in ranges) + "]"


@cache
def white_space() -> str:
    """Every White_Space character."""
    return "".join(charset("white_space").chars())


@cache
def trimmed_chars() -> CharSet:
    """What `trim_offsets` leaves out: white space, and the byte alphabet's letter for the space."""
    return charset("white_space") | CharSet.of(to_alphabet(b" "))


@cache
def _trimmed_text() -> str:
    return "".join(trimmed_chars().chars())


def trimmed(
    offsets: list[Span], tokens: list[str], add_prefix_space: bool, opens: bool = True
) -> list[Span]:
    """The offsets without the spaces that each token's string begins and ends with.

    With `add_prefix_space`, one space stays at the start of the text and, where the tokens open
    their encoding, in the first of them.
    """
    spaces = _trimmed_text()
    margins = {
        token: (len(token) - len(token.lstrip(spaces)), len(token) - len(token.rstrip(spaces)))
        for token in set(tokens)
    }
    result = list(offsets)
    for at, (leading, trailing) in enumerate(map(margins.__getitem__, tokens)):
        if not (leading or trailing):
            continue
        start, end = offsets[at]
        if leading:
            is_prefix = add_prefix_space and (start == 0 or (at == 0 and opens))
            start = min(start if is_prefix and leading == 1 else start + leading, end)
        if 0 < trailing <= end:
            end = max(end - trailing, start)
        result[at] = (start, end)
    return result


def growth_limit(size: int, whole: int = 0, growth: int = GROWTH) -> int:
    """The most UTF-8 bytes that any step may make of a segment of `size` bytes.

    The segments of a text of `whole` bytes share the spare mebibyte.
    """
    return growth * size + (max((size << 20) // whole, 256) if size < whole else 2**20)


def utf8_size(text: str) -> int:
    """The length in UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode())


class Overgrown(ValueError):
    """The steps multiply a text past its limit."""


def check_growth(size: int, limit: int) -> None:
    """Stop a step whose output has reached, or would reach, `size` bytes."""
    if size > limit:
        raise Overgrown(
            f"the tokenizer's steps multiply this text past {limit:,} bytes, the limit for its "
            "length (by default 64 times its size plus 1 MiB)"
        )
