"""Reading a pattern's source: the cursor, and escapes."""

import re
from collections.abc import Collection

from lodestar.oniguruma.nodes import ASCII, Chars
from lodestar.unicode import CharSet, charset
from lodestar.unicode.tables import property_set

DIGITS = "0123456789"
_OCTAL = "01234567"
_HEX = DIGITS + "abcdefABCDEF"
_CONTROLS = dict(zip("tnvrfabe", "\t\n\v\r\f\a\b\x1b", strict=True))
_SHORTHANDS = {"d": "digit", "s": "space", "w": "word", "h": "xdigit"}
_SEPARATORS = str.maketrans("", "", " -_")
POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"
ASCII_FLAGS = {"W": ["word"], "D": ["digit"], "S": ["space"], "P": POSIX.split()}


class PatternInvalid(ValueError):
    """The oracle does not compile the pattern."""


class Scanner:
    """Reads a pattern from left to right."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.at = 0
        self.in_ascii: Collection[str] = ()
        """The named classes that the flags in force confine to ASCII."""

    def peek(self) -> str:
        """The next character, or "" at the end."""
        return self.source[self.at : self.at + 1]

    def sees(self, *texts: str) -> bool:
        """Whether one of these texts comes next."""
        return self.source.startswith(texts, self.at)

    def take(self, text: str) -> bool:
        """Step over this text if it comes next."""
        if found := self.source.startswith(text, self.at):
            self.at += len(text)
        return found

    def take_run(self, chars: str, most: int | None = None) -> str:
        """Step over characters out of `chars`, at most `most` of them."""
        start = self.at
        while self.at - start != most and (char := self.peek()) and char in chars:
            self.at += 1
        return self.source[start : self.at]

    def take_match(self, grammar: str) -> re.Match[str] | None:
        """Step over what this pattern of `re` matches, if it does."""
        if found := re.compile(grammar, re.DOTALL).match(self.source, self.at):
            self.at = found.end()
        return found

    def take_until(self, closer: str, within: str) -> str:
        """The text up to `closer`, which is stepped over too."""
        start = self.at
        while self.next(within) != closer:
            pass
        return self.source[start : self.at - 1]

    def next(self, within: str) -> str:
        """Step over one character, which the construct named by `within` needs."""
        if not (char := self.peek()):
            raise self.invalid(f"the pattern ends inside {within}")
        self.at += 1
        return char

    def invalid(self, fault: str) -> PatternInvalid:
        """The error for a fault that ends at the cursor."""
        return PatternInvalid(f"{fault} (at character {self.at})")


def class_escape(scanner: Scanner, *, in_brackets: bool) -> Chars | None:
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
    key = name.translate(_SEPARATORS).lower() if name.isascii() else name
    members = _property(scanner, key, in_brackets)
    return Chars(~members if negated else members, "word" if key == "word" else "class")


def _property(scanner: Scanner, key: str, in_brackets: bool) -> CharSet:
    if key in scanner.in_ascii:
        return property_set(key) & ASCII
    if key == "word" and not in_brackets:
        return charset("regex_word")  # also holds the superscripts and fractions of Latin-1
    try:
        return property_set(key)
    except KeyError:
        raise scanner.invalid(f"there is no property {key!r}") from None


def read_bytes(scanner: Scanner, *, in_brackets: bool) -> tuple[int, int] | None:
    """After a backslash, read a character spelled in bytes: its code, and how many they are.

    The oracle takes any bytes that have the shape of UTF-8, and in brackets any single one.
    """
    is_hex = scanner.sees("x")
    if (lead := _byte(scanner)) is None:
        return None
    length = 1 if lead > 0xF4 else 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
    code, is_whole = lead & 0x7F >> length if length > 1 else lead, in_brackets or lead >> 6 != 2
    for _ in range(length - 1):
        is_whole &= scanner.take("\\") and (not in_brackets or scanner.sees("x") == is_hex)
        byte = _byte(scanner) or 0
        code, is_whole = code << 6 | byte & 0x3F, is_whole and byte >> 6 == 2
    if not is_whole:
        raise scanner.invalid(f"the byte {lead:#x} is no whole character; write \\x{{{lead:x}}}")
    return code, length


def _byte(scanner: Scanner) -> int | None:
    """Read `xHH` or up to three octal digits."""
    if digits := scanner.take_run(_OCTAL, 3):
        if int(digits, 8) > 0xFF:
            raise scanner.invalid(f"the octal escape \\{digits} is more than a byte")
        return int(digits, 8)
    if scanner.at + 1 < len(scanner.source) and not scanner.sees("x{") and scanner.take("x"):
        return int(scanner.take_run(_HEX, 2) or "0", 16)
    return None


def read_code(scanner: Scanner, *, in_brackets: bool = False, ends_range: bool = False) -> int:
    """After a backslash, read an escape for a code point. An unknown one is its own letter."""
    letter = scanner.next("an escape")
    if letter in "xo" and scanner.sees("{"):
        return _braced(scanner, letter, in_brackets, ends_range)
    if letter == "u" and scanner.peek():
        if len(digits := scanner.take_run(_HEX, 4)) < 4:
            raise scanner.invalid(r"\u needs four hexadecimal digits")
        return int(digits, 16)
    return _control(scanner, letter)


def _braced(scanner: Scanner, letter: str, in_brackets: bool, ends_range: bool) -> int:
    """Of a list such as `\\x{61 62}`, read the first, and leave the rest as single escapes."""
    digits, base = ("[0-9a-fA-F]{1,8}+", 16) if letter == "x" else ("[0-7]{1,11}+", 8)
    if not scanner.sees(*("{" + digit for digit in (_HEX if letter == "x" else DIGITS))):
        return ord(letter)
    item = f"{digits}(?:[ \n]*-[ \n]*{digits})?" if in_brackets else digits
    first = digits if ends_range else item
    found = scanner.take_match(rf"\{{(?!{digits}[ \n]+\}}){first}(?:[ \n]+{item})*[ \n]*\}}")
    parts = re.findall(r"\w+|-", found[0] if found else "")
    if not parts or any(part != "-" and int(part, base) >> 32 for part in parts):
        raise scanner.invalid("a code point in braces is malformed")
    rest = "".join(part if part == "-" else f"\\{letter}{{{part}}}" for part in parts[1:])
    scanner.source = scanner.source[: scanner.at] + rest + scanner.source[scanner.at :]
    return int(parts[0], base)


def _control(scanner: Scanner, letter: str) -> int:
    """Read `\\n` and its like, under any number of `\\c`, `\\C-` and `\\M-`."""
    prefixes, is_escaped = [], True
    while is_escaped and letter in "cCM":
        if letter != "c" and not scanner.take("-"):
            raise scanner.invalid(f"\\{letter} needs a hyphen")
        prefixes.append(letter)
        is_escaped = scanner.take("\\")
        letter = scanner.next("a control escape")
    code = ord(_CONTROLS.get(letter, letter) if is_escaped else letter)
    if letter == "?" and not is_escaped and prefixes[-1] != "M":
        code, prefixes = 0x7F, prefixes[:-1]
    for prefix in reversed(prefixes):
        code = code & 0xFF | 0x80 if prefix == "M" else code & 0x9F
    return code
