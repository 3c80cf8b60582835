"""The bytes that UTF-8 uses, and the printable characters that byte-level tokens spell them in."""

import codecs
import re
from collections.abc import Collection

_KEPT = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_MOVED = {byte: 0x100 + n for n, byte in enumerate(sorted(set(range(256)) - _KEPT))}

ALPHABET = "".join(chr(_MOVED.get(byte, byte)) for byte in range(256))
_BYTE_OF = {ord(char): byte for byte, char in enumerate(ALPHABET)}


def to_alphabet(data: bytes) -> str:
    """Spell bytes in the alphabet, one character each."""
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def from_alphabet(text: str) -> bytes | None:
    """The bytes that the text spells, or None if it has a character outside the alphabet."""
    try:
        return codecs.charmap_encode(text, "strict", _BYTE_OF)[0]
    except UnicodeEncodeError:
        return None


UTF8_BYTES = bytes([*range(0xC0), *range(0xC2, 0xF5)])
CONTINUATIONS = bytes(range(0x80, 0xC0))


def looks_like_bytes(text: str) -> bool:
    """Whether the ByteLevel decoder would take this text for other bytes than its own."""
    return not text.isascii() and from_alphabet(text) is not None


def stray_tokens(tokens: Collection[str]) -> dict[str, str]:
    """The tokens with characters from outside the byte alphabet, and each with those as bytes."""
    stray = re.compile(f"[^{re.escape(ALPHABET)}]+")
    found = filter(stray.search, tokens) if stray.search("".join(tokens)) else ()
    return {token: stray.sub(lambda run: to_alphabet(run[0].encode()), token) for token in found}
