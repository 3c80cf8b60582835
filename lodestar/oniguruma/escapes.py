"""Escapes that mean the same inside and outside brackets: characters and named classes."""

from contextlib import suppress

from lodestar.oniguruma.scanner import Scanner
from lodestar.unicode import CharSet, charset
from lodestar.unicode.charset import END
from lodestar.unicode.tables import property_set

DIGITS = "0123456789"
_OCTAL = "01234567"
_HEX = DIGITS + "abcdefABCDEF"
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_SHORTHANDS = {"d": "digit", "s": "space", "w": "word", "h": "xdigit"}
_SEPARATORS = str.maketrans("", "", " -_")


def class_escape(scanner: Scanner, *, in_brackets: bool) -> CharSet | None:
    """After a backslash, read `\\d`, `\\p{...}` or their like, if that is what follows."""
    letter = scanner.peek()
    negated = letter.isupper()
    if scanner.take("p{") or scanner.take("P{"):
        negated ^= scanner.take("^")
        name = scanner.take_until("}", "a property name")
    elif letter.isascii() and letter.lower() in _SHORTHANDS:
        name = _SHORTHANDS[scanner.next("an escape").lower()]
    else:
        return None
    members = _property(scanner, name, in_brackets)
    return ~members if negated else members


def _property(scanner: Scanner, name: str, in_brackets: bool) -> CharSet:
    key = name.translate(_SEPARATORS).lower() if name.isascii() else ""
    if key == "word" and not in_brackets:
        return charset("regex_word")  # also holds the superscripts and fractions of Latin-1
    try:
        return property_set(key)
    except KeyError:
        raise scanner.invalid(f"there is no property {name!r}") from None


def char_escape(scanner: Scanner, *, in_brackets: bool) -> str:
    """After a backslash, read an escape for one character. An unknown one is its own letter."""
    if (byte := _byte(scanner)) is not None:
        if 0x80 <= byte < 0xC0 and not in_brackets:
            raise _half_a_character(scanner, byte)
        return chr(byte) if byte < 0x80 else _utf8(scanner, byte)
    letter = scanner.next("an escape")
    if letter in "xo" and scanner.sees("{"):
        return _braced(scanner, _HEX if letter == "x" else _OCTAL) or letter
    if letter == "u" and scanner.peek():
        if len(digits := scanner.take_run(_HEX, 4)) < 4:
            raise scanner.invalid(r"\u needs four hexadecimal digits")
        return chr(int(digits, 16))
    if letter in "cCM":
        return _control(scanner, letter)
    return _CONTROLS.get(letter, letter)


def _byte(scanner: Scanner) -> int | None:
    """Read `xHH` or up to three octal digits: these spell a byte, not a character."""
    if digits := scanner.take_run(_OCTAL, 3):
        if int(digits, 8) > 0xFF:
            raise scanner.invalid(f"the octal escape \\{digits} is more than a byte")
        return int(digits, 8)
    if scanner.at + 1 < len(scanner.source) and not scanner.sees("x{") and scanner.take("x"):
        return int(scanner.take_run(_HEX, 2) or "0", 16)
    return None


def _utf8(scanner: Scanner, lead: int) -> str:
    """The character whose UTF-8 is spelled as byte escapes, from `lead` on."""
    length = 1 if lead > 0xF4 else 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
    data = bytearray([lead])
    while len(data) < length:
        if not scanner.take("\\") or (byte := _byte(scanner)) is None or byte >> 6 != 2:
            raise _half_a_character(scanner, lead)
        data.append(byte)
    with suppress(UnicodeDecodeError):
        return data.decode()
    scanner.refuse(f"a byte escape that is not UTF-8 ({lead:#x})")
    return chr(lead)


def _half_a_character(scanner: Scanner, byte: int) -> ValueError:
    return scanner.invalid(f"the byte {byte:#x} is no whole character; write \\x{{{byte:x}}}")


def _braced(scanner: Scanner, alphabet: str) -> str | None:
    start = scanner.at
    scanner.take("{")
    if not (digits := scanner.take_run(alphabet)) and not scanner.sees("8", "9"):
        scanner.at = start
        return None
    if scanner.sees(" ", "\n", "-"):
        raise scanner.refuse("a list of code points in one pair of braces")
    if len(digits) > (8 if alphabet is _HEX else 11) or not scanner.take("}"):
        raise scanner.invalid("a code point in braces is malformed")
    if (code := int(digits, 16 if alphabet is _HEX else 8)) >= END:
        scanner.refuse("a code point above U+10FFFF")
    return chr(min(code, END - 1))


def _control(scanner: Scanner, letter: str) -> str:
    if letter != "c" and not scanner.take("-"):
        raise scanner.invalid(f"\\{letter} needs a hyphen")
    char = scanner.next("a control escape")
    if letter == "M" or char == "\\":
        raise scanner.refuse("a meta or nested control escape")
    return "\x7f" if char == "?" else chr(ord(char) & 0x9F)
