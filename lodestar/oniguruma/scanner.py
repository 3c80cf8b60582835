"""Reading a pattern's source: the cursor, escapes, and classes in brackets."""

from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from operator import and_, or_

from lodestar.oniguruma.nodes import ASCII
from lodestar.unicode import CharSet, charset
from lodestar.unicode.charset import END
from lodestar.unicode.tables import property_set

DIGITS = "0123456789"
_OCTAL = "01234567"
_HEX = DIGITS + "abcdefABCDEF"
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_SHORTHANDS = {"d": "digit", "s": "space", "w": "word", "h": "xdigit"}
_SEPARATORS = str.maketrans("", "", " -_")
MAX_CLASS_DEPTH = 64
_POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"
ASCII_FLAGS = {"W": ["word"], "D": ["digit"], "S": ["space"], "P": _POSIX.split()}
# A byte that is no UTF-8 stands as this surrogate plus its value, which no text holds.
_STRAY = 0xDC00
_STRAYS = CharSet((_STRAY + 0x80, _STRAY + 0x100))


class PatternInvalid(ValueError):
    """The oracle does not compile the pattern."""


class OnigurumaForbids(PatternInvalid):
    """Only Oniguruma does not compile the pattern: fancy-regex may."""


class PatternUnsupported(ValueError):
    """The oracle compiles the pattern, but lodestar cannot match it identically."""


class Scanner:
    """Reads a pattern from left to right.

    An unsupported construct is only noted, and reading goes on: if the pattern proves
    invalid further right, that is the truer answer.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.at = 0
        self.unsupported: PatternUnsupported | None = None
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

    def invalid(self, fault: str, kind: type[PatternInvalid] = PatternInvalid) -> PatternInvalid:
        """The error for a fault that ends at the cursor."""
        return kind(f"{fault} (at character {self.at})")

    def refuse(self, construct: str) -> PatternUnsupported:
        """Note an unsupported construct that ends at the cursor; gives the first one noted."""
        if self.unsupported is None:
            message = f"{construct} is not supported (at character {self.at})"
            self.unsupported = PatternUnsupported(message)
        return self.unsupported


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
    if key in scanner.in_ascii:
        return property_set(key) & ASCII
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
    if length > 1:
        scanner.refuse(f"a byte escape that is not UTF-8 ({lead:#x})")
    return chr(_STRAY + lead)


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
    if char == "\\":
        raise scanner.refuse("a nested control or meta escape")
    if letter == "M":
        return chr(ord(char) & 0xFF | 0x80)
    return "\x7f" if char == "?" else chr(ord(char) & 0x9F)


def read_brackets(
    scanner: Scanner, depth: int = 1, *, caseless: bool = False
) -> tuple[CharSet, bool]:
    """After a `[`, read a class: what it lists, and whether it is negated.

    The two stay apart because case folding comes between them.
    """
    if depth > MAX_CLASS_DEPTH:
        raise scanner.refuse(f"nesting classes more than {MAX_CLASS_DEPTH} deep")
    negated = scanner.take("^")
    first = scanner.at
    sides: list[set[CharSet]] = [set()]
    while scanner.at == first or not scanner.take("]"):
        if scanner.take("&&"):
            sides.append(set())
        else:
            sides[-1].add(_item(scanner, depth))
    members = reduce(and_, (reduce(or_, side, CharSet()) for side in sides))
    if (strays := members & _STRAYS) and chr(_STRAY) not in members:
        if depth > 1 or sides[1:] or caseless:
            scanner.refuse("a byte escape that is not UTF-8, nested, beside && or under (?i),")
        elif negated and not members & ~(ASCII | _STRAYS):
            members |= _led_by(strays)
    return members, negated


def _led_by(strays: CharSet) -> CharSet:
    """A negated class of bytes alone is tried on the first byte of a character."""
    leads = {ord(char) - _STRAY for char in strays.chars()}
    starts = [*range(0x80, 0x800, 0x40), 0x800, *range(0x1000, 0x10001, 0x1000)]
    starts += [*range(0x40000, END, 0x40000), END]
    led = (CharSet(run) for lead, run in enumerate(pairwise(starts), 0xC2) if lead in leads)
    return reduce(or_, led, CharSet())


def _item(scanner: Scanner, depth: int) -> CharSet:
    low = _member(scanner)
    if low is None:
        members, negated = read_brackets(scanner, depth + 1)
        return ~members if negated else members
    if scanner.sees("-]", "-&&") or not scanner.take("-"):
        return CharSet.of(low) if isinstance(low, str) else low
    if not isinstance(low, str):
        raise scanner.invalid("a range starts with a class")
    high = _member(scanner)
    if high is None:
        scanner.refuse("a range that ends in a nested class")
        return read_brackets(scanner, depth + 1)[0]
    if not isinstance(high, str):
        raise scanner.invalid("a range ends with a class")
    first, last = (ord(end) - _STRAY * (end in _STRAYS) for end in (low, high))
    if last < first:
        raise scanner.invalid(f"the range from {chr(first)!r} to {chr(last)!r} is empty")
    members = CharSet((first, last + 1))
    if high in _STRAYS and (low in _STRAYS or low.isascii()):
        return members & ASCII | CharSet((_STRAY + max(first, 0x80), _STRAY + last + 1))
    return members


def _member(scanner: Scanner) -> str | CharSet | None:
    """A character or a named class; None for the `[` that opens a nested class."""
    char = scanner.next("a class in brackets")
    if char == "[":
        return _posix(scanner)
    if char != "\\":
        return char
    if scanner.take("b"):
        return "\b"
    members = class_escape(scanner, in_brackets=True)
    return char_escape(scanner, in_brackets=True) if members is None else members


def _posix(scanner: Scanner) -> CharSet | None:
    if not scanner.sees(":"):
        return None
    inside, closer, _ = scanner.source[scanner.at + 1 :].partition(":]")
    name = inside.removeprefix("^")
    if not closer or not name or any(char not in property_set("alpha") for char in name):
        return None
    scanner.at += len(f":{inside}:]")
    if name not in _POSIX.split():
        raise scanner.invalid(f"there is no POSIX class {name!r}")
    members = charset("posix_punct") if name == "punct" else property_set(name)
    if name in scanner.in_ascii:
        members &= ASCII
    return members if name == inside else ~members
