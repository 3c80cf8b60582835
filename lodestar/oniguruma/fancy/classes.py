"""Classes as regex-syntax reads them, to which fancy-regex hands them, and simple case folding."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from operator import and_, sub, xor

from lodestar.oniguruma.bounds import MAX_CLASS_DEPTH, check_depth, in_force
from lodestar.oniguruma.nodes import ASCII
from lodestar.oniguruma.scanner import POSIX, PatternInvalid, Scanner
from lodestar.oniguruma.terms import fold_kinds
from lodestar.unicode import CharSet
from lodestar.unicode.tables import keyed_property, property_set

_OPERATORS: dict[str, Callable[[CharSet, CharSet], CharSet]] = {"&&": and_, "--": sub, "~~": xor}
_POSIX = rf"\[:(\^?)({POSIX.replace(' ', '|')}):\]"
_NOT_IN_DOT = {".": "\n", ".R": "\r\n", ".s": "", ".sR": ""}
# The names that fancy-regex adds: what each holds, and then what each lacks.
_HOLDING = {"alnum": r"\p{alpha}\p{digit}", "blank": "\\p{Zs}\t", "cntrl": "\0-\x1f\x7f-\x9f"}
_LACKING = {"graph": r"\p{White_Space}\p{C}", "print": r"\p{C}"}
_KEYS = {
    "generalcategory": "gc",
    "script": "sc",
    "scriptextensions": "scx",
    "graphemeclusterbreak": "gcb",
    "wordbreak": "wb",
    "sentencebreak": "sb",
}


def escaped(char: str) -> str:
    """A character as it must be written to stand for itself."""
    return f"\\{char}" if char in r"\.+*?()|[]{}^$#&-~" else char


def property_source(name: str, negated: bool, in_brackets: bool) -> str:
    """What fancy-regex writes in the place of `\\p{name}`."""
    negated ^= name.startswith("^")
    name = name.removeprefix("^").lower()
    if name in _HOLDING:
        inside = _HOLDING[name]
        return inside if in_brackets and not negated else f"[{'^' * negated}{inside}]"
    if name in _LACKING:
        return f"[{'^' * (not negated)}{_LACKING[name]}]"
    if name == "word":
        return r"\W" if negated else r"\w"
    if name == "cs":
        name, negated = "any", not negated
    return rf"\{'P' if negated else 'p'}{{{name}}}"


@cache
def word() -> CharSet:
    """`\\w`, which has the two joiners that Oniguruma's lacks."""
    return property_set("word") | CharSet.of("\u200c\u200d")


@cache
def _cases() -> dict[str, str]:
    """For each character that has other cases, all of its cases."""
    return {char: kind for kind in fold_kinds().values() for char in kind}


def cases_of(char: str) -> str:
    """The characters that this one matches under `(?i)`."""
    return _cases().get(char, char)


@lru_cache(maxsize=256)
def _with_cases(members: CharSet) -> CharSet:
    cased = (
        members.chars() if len(members) < len(_cases()) else filter(members.__contains__, _cases())
    )
    return members | CharSet.of("".join(map(cases_of, cased)))


def class_set(source: str, caseless: bool) -> CharSet | None:
    """The characters of a dot with its flags, an escape, or a class in brackets.

    None if regex-syntax closes the class sooner than fancy-regex did, as in `[+-[a]b]`.
    """
    return _class_set(source, caseless, in_force.room)


@lru_cache(maxsize=256)
def _class_set(source: str, caseless: bool, _room: object) -> CharSet | None:
    if source in _NOT_IN_DOT:
        return ~CharSet.of(_NOT_IN_DOT[source])
    members = (reader := ClassReader(source, caseless)).members()
    return None if reader.peek() else members


class ClassReader(Scanner):
    """Under `(?i)` each set is folded before it is negated, or meets an operator."""

    def __init__(self, source: str, caseless: bool) -> None:
        super().__init__(source)
        self.flags = {"u", "i"} if caseless else {"u"}

    def skip(self) -> None:
        """Step over white space and comments, under `(?x)`."""
        while "x" in self.flags and self.peek():
            if self.peek() in property_set("space"):
                self.at += 1
            elif not self.take_match("#[^\n]*"):
                break

    def members(self) -> CharSet:
        """Read a class in brackets, an escape or a character."""
        if self.take("["):
            return self._brackets(1)
        if isinstance(item := self._item(), str) and not item.isascii() and "u" not in self.flags:
            return CharSet.of(item)
        return self._set_of(item)

    def whole(self, members: CharSet) -> CharSet:
        """Under `(?-u)` a class holds bytes, and only those of ASCII are whole characters."""
        if "u" not in self.flags and members - ASCII:
            raise PatternInvalid("under (?-u), a class may match part of a character")
        return members

    def _folded(self, members: CharSet, negated: bool = False) -> CharSet:
        if "i" in self.flags:
            cased = _with_cases(members)
            members = cased if "u" in self.flags else members | cased & ASCII
        return self.whole(~members if negated else members)

    def _brackets(self, depth: int) -> CharSet:
        """After its bracket, read a class. The operators go from left to right."""
        self.skip()
        negated, opening = self.take("^"), ""
        self.skip()
        while self.take("-"):
            opening = "-"
            self.skip()
        members = self._union(CharSet.of(opening or self.take_run("]", 1)), depth)
        while operator := next(filter(self.take, _OPERATORS), ""):
            depth += 1
            members = _OPERATORS[operator](members, self._union(CharSet(), depth))
        self.take("]")
        return self.whole(~members if negated else members)

    def _union(self, members: CharSet, depth: int) -> CharSet:
        check_depth(depth, MAX_CLASS_DEPTH, "classes and their operators")
        self.skip()
        while not self.sees("]", *_OPERATORS):
            if self.sees("[:") and (posix := self.take_match(_POSIX)):
                name = posix[2].replace("punct", "posixpunct")
                members |= self._folded(property_set(name) & ASCII, bool(posix[1]))
            else:
                members |= self._brackets(depth + 1) if self.take("[") else self._range()
            self.skip()
        return members

    def _range(self) -> CharSet:
        first = self._item()
        self.skip()
        start, has_hyphen = self.at, self.take("-")
        self.skip()
        if not has_hyphen or self.sees("]", "-"):
            self.at = start
            return self._set_of(first)
        last = self._item()
        if isinstance(first, CharSet) or isinstance(last, CharSet) or last < first:
            raise PatternInvalid("a range in a class is reversed, or has a class at one end")
        return self._folded(CharSet((ord(first), ord(last) + 1)))

    def _set_of(self, item: str | CharSet) -> CharSet:
        return item if isinstance(item, CharSet) else self._folded(CharSet.of(item))

    def _item(self) -> str | CharSet:
        if (char := self.next("a class in brackets")) != "\\":
            return char
        match (letter := self.next("an escape")).lower():
            case "p" if "u" not in self.flags:
                raise PatternInvalid("a property stands under (?-u)")
            case "p":
                name = self.take_until("}", "a name") if self.take("{") else self.next("a name")
                return self._folded(_property(name), (letter == "P") != ("!=" in name))
            case "d" | "s" | "w" as lower:
                names = {"d": "digit", "s": "space"}
                members = property_set(names[lower]) if lower in names else word()
                members = members if "u" in self.flags else members & ASCII
                return members if letter == lower else self.whole(~members)
        return letter


def _property(name: str) -> CharSet:
    separator = next((each for each in ("!=", ":", "=") if each in name), "")
    *key, value = map(_loosely, name.split(separator, 1) if separator else [name])
    for each in [_KEYS.get(key[0], key[0])] if key else ["", "gc", "sc"]:
        with suppress(KeyError):
            if each or not key:
                return keyed_property(each, value)
    raise PatternInvalid(f"there is no property {name!r}")


def _loosely(name: str) -> str:
    """Case, separators, a leading "is" and all that is not ASCII count for nothing."""
    loose = re.sub(r"^[iI][sS]|[ _\-\x80-\U0010ffff]", "", name).lower()
    return "isc" if loose == "c" and name[:2].lower() == "is" else loose
