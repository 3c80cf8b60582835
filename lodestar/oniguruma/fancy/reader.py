"""Reading fancy-regex's syntax into parts, nested as that engine nests them.

What it does with a pattern depends on that nesting and on how a class is spelt, so neither is
resolved here. A fault in a class counts only if the class is compiled.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal

from lodestar.oniguruma.fancy.classes import cases_of, class_set, escaped, property_source
from lodestar.oniguruma.scanner import PatternInvalid, Scanner
from lodestar.unicode import CharSet
from lodestar.unicode.tables import property_set

Kind = Literal[
    "literal", "class", "anchor", "line break", "sequence", "choice", "repeat", "atomic", "group",
    "look", "reference", "call", "captured", "if", "absent", "define", "cursor", "fail", "lacking",
]  # fmt: skip

_MAX_DEPTH, _MOST_STACKED, _NO_BOUND = 63, 4, 2**64 - 1
SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
SIGN_OF = {rounds: sign for sign, rounds in SIGNS.items()}
_CONTROLS = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v", strict=True))
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_CLOSERS = {"<": ">", "'": "'"}


class Part:
    """A piece of a pattern. `text` is a character, a class, an anchor or what opens a group."""

    source = ""
    # What `analysis` adds: the fewest characters, whether they are also the most, whether the
    # engine's backtracker is needed, and whether no text or group must come before.
    least, is_fixed, is_hard, leads = 0, True, False, False

    def __init__(
        self,
        kind: Kind,
        *parts: "Part",
        text: str = "",
        caseless: bool = False,
        index: int = 0,
        rounds: tuple[int, int | None] = (1, 1),
        lazy: bool = False,
    ) -> None:
        self.kind, self.parts, self.text, self.caseless = kind, list(parts), text, caseless
        self.index, self.rounds, self.lazy = index, rounds, lazy

    def walk(self) -> Iterator["Part"]:
        """This part and all within it, in the order of the pattern."""
        pending = [self]
        while pending:
            yield (part := pending.pop())
            pending += reversed(part.parts)

    @cached_property
    def members(self) -> CharSet | None:
        """The characters of a literal or a class, unless it is one that closes early."""
        if self.kind == "class":
            return class_set(self.text, self.caseless)
        return CharSet.of(cases_of(self.text) if self.caseless else self.text)

    def height(self) -> int:
        """The number of levels, counted without recursion."""
        levels, level = 0, [self]
        while level:
            levels, level = levels + 1, [inner for part in level for inner in part.parts]
        return levels

    def holds(self, *kinds: Kind) -> bool:
        """Whether this part, or one within it, is of one of these kinds."""
        return any(part.kind in kinds for part in self.walk())

    @property
    def is_empty(self) -> bool:
        """Whether nothing is written here."""
        return self.kind == "sequence" and not self.parts


def joined(kind: Kind, parts: Iterable[Part]) -> Part:
    """A sequence or a choice, or its only part."""
    whole = Part(kind, *parts)
    return whole.parts[0] if len(whole.parts) == 1 else whole


def read(source: str, as_oniguruma: bool) -> Part:
    """The parts of a pattern, in which references and calls have the numbers of their groups."""
    return _Reader(source, as_oniguruma).pattern()


class _Reader(Scanner):
    def __init__(self, source: str, as_oniguruma: bool) -> None:
        super().__init__(source)
        self._as_oniguruma = as_oniguruma
        self._flags = {"m"} if as_oniguruma else set()
        self._depth = self._groups = 0
        self._names: dict[str, int] = {}
        self._named: list[tuple[Part, str, int]] = []

    def pattern(self) -> Part:
        root = self._choice()
        if self.peek():
            raise self.invalid("a parenthesis closes no group")
        for part, name, opened in self._named:
            part.index = self._names.get(name, 0)
            if not part.index or (part.kind == "reference" and part.index > opened):
                raise PatternInvalid(f"no group is named {name!r} where that name is used")
        for part in root.walk():
            if part.kind == "reference" and not 0 < part.index <= self._groups:
                raise PatternInvalid(f"a back-reference names the absent group {part.index}")
        return root

    def _match(self, grammar: str) -> list[str]:
        """Step over a match, and give it and its groups. `~` stands for what means nothing."""
        spaces = r"|[ \t\r\n]|#[^\n]*+" if "x" in self._flags else ""
        grammar = grammar.replace("~", rf"(?:\(\?#(?:\\.|[^\\)])*+\){spaces})*+")
        return [found[0], *found.groups("")] if (found := self.take_match(grammar)) else []

    def _skip(self) -> None:
        if "x" in self._flags or self.sees("(?#"):
            self._match("~")

    def _choice(self) -> Part:
        branches = [self._sequence()]
        while self.take("|"):
            branches.append(self._sequence())
        return joined("choice", branches)

    def _sequence(self) -> Part:
        start, items = self.at, []
        while self.peek() and not self.sees("|", ")"):
            items.append(self._piece())
        return self._spelt(joined("sequence", (i for i in items if not i.is_empty)), start)

    def _spelt(self, part: Part, start: int) -> Part:
        part.source = self.source[start : self.at]
        return part

    def _piece(self) -> Part:
        start = self.at
        self._skip()
        part = self._quantified(self._spelt(self._atom(), start), start)
        stacked = 0
        while self._as_oniguruma:
            before = self.at
            part = self._quantified(part, before)
            if self.at == before:
                break
            if (stacked := stacked + 1) > min(_MOST_STACKED, _MAX_DEPTH - self._depth):
                raise self.invalid("too many quantifiers follow each other")
        return self._spelt(part, start)

    def _quantified(self, part: Part, start: int) -> Part:
        self._skip()
        is_absorbed = part.is_empty and self._as_oniguruma and (self.at > start or self.sees("{"))
        sign = self.take_run("?*+", 1)
        if not (rounds := SIGNS[sign] if sign else self._interval()):
            return part
        is_test = part.kind in ("look", "cursor", "fail") or part.text == "verb"
        if is_test or (part.is_empty and not is_absorbed):
            raise self.invalid("a quantifier has nothing to repeat")
        if part.kind == "anchor" and self._as_oniguruma:
            raise self.invalid("an anchor cannot be repeated")
        self._skip()
        lazy, (low, high) = self.take("?") != ("U" in self._flags), rounds
        if self._as_oniguruma and high is not None and high < low:
            rounds, possessive = (high, low), True
        else:
            possessive = bool(sign or not self._as_oniguruma) and self.take("+")
        if is_absorbed:
            return part
        repeat = Part("repeat", part, rounds=rounds, lazy=lazy)
        return Part("atomic", repeat) if possessive else repeat

    def _interval(self) -> tuple[int, int | None] | None:
        """A brace that opens none is a plain character."""
        start, count = self.at, "0*([0-9]{1,20})~"
        if self.sees("{") and (found := self._match(rf"\{{~(?:{count}|(?=,))(,~(?:{count})?)?\}}")):
            low = int(found[1] or 0)
            high = int(found[3] or _NO_BOUND) if found[2] else low
            if max(low, high) <= _NO_BOUND:
                return low, None if high == _NO_BOUND else high
        self.at = start
        return None

    def _atom(self) -> Part:
        match char := "" if self.peek() in "?*+|)" else self.next("the pattern"):
            case "":
                return Part("sequence")
            case ".":
                return self._dot("s" in self._flags, "R" in self._flags)
            case "^" | "$" if "m" not in self._flags:
                return Part("anchor", text=r"\A" if char == "^" else r"\z")
            case "^" | "$":
                mode = "O" * (char == "^" and self._as_oniguruma)
                return Part("anchor", text=char + "R" * ("R" in self._flags) + mode)
            case "(":
                self._depth += 1
                if self._depth > _MAX_DEPTH:
                    raise self.invalid(f"groups nest more than {_MAX_DEPTH} deep")
                part = self._group()
                self._depth -= 1
                return part
            case "[":
                return self._cased("class", self._brackets())
            case "\\":
                return self._escape()
        return self._cased("literal", char)

    def _cased(self, kind: Kind, text: str) -> Part:
        return Part(kind, text=text, caseless="i" in self._flags)

    def _dot(self, takes_all: bool, in_crlf: bool) -> Part:
        return Part("class", text="." + "s" * takes_all + "R" * in_crlf)

    def _escape(self) -> Part:
        if digits := self.take_run("0123456789"):
            return self._target("reference", digits)
        match letter := self.take_run("AzZbB<>GKRONkg", 1):
            case "":
                return self._character(in_brackets=False)
            case "b" | "B" if self._match(r"(?=~\{~(?![0-9,]))"):
                return self._half_boundary(letter)
            case "<" | ">" if self._as_oniguruma:
                return Part("literal", text=letter)
            case "G" | "K":
                return Part("cursor", text=f"\\{letter}")
            case "R":
                return Part("line break")
            case "O" | "N":
                return self._dot(letter == "O", letter == "O")
            case "k":
                return self._target("reference", self._name(self.take_run("<'", 1)))
            case "g":
                name = self.take_run("0123456789") or self._name(self.take_run("<'", 1))
                return self._target("call", name)
        return Part("anchor", text=f"\\{letter}" + "R" * (letter == "Z" and "R" in self._flags))

    def _half_boundary(self, letter: str) -> Part:
        names = {"start": r"\<", "end": r"\>", "start-half": "start", "end-half": "end"}
        self._match(r"~\{")
        if letter == "B" or (name := self._up_to_brace()) not in names:
            raise self.invalid("there is no such boundary")
        return Part("anchor", text=names[name])

    def _up_to_brace(self) -> str:
        chars = []
        while self._match("~") and (char := self.next("braces")) != "}":
            chars.append(char)
        return "".join(chars)

    def _character(self, *, in_brackets: bool) -> Part:
        """After a backslash, read what stands for one character, or for one of a class."""
        letter = self.next("an escape")
        if letter in "dDsSwW":
            return self._cased("class", f"\\{letter}")
        if letter in "hH":
            return Part("class", text=f"[{'^' * (letter == 'H')}0-9A-Fa-f]")
        if letter in "pP":
            name = self.next("a property")
            if name != "{":
                return self._cased("class", f"\\{letter}{name}")
            name = self.take_until("}", "a property")
            return self._cased("class", property_source(name, letter == "P", in_brackets))
        if letter in _HEX_DIGITS:
            return self._cased("literal", self._code_point(_HEX_DIGITS[letter]))
        if letter.isascii() and letter.isalnum() and letter not in (*_CONTROLS, *"kAzBKGR"):
            raise self.invalid(f"there is no escape \\{letter}")
        return Part("literal", text=_CONTROLS.get(letter, letter))

    def _code_point(self, width: int) -> str:
        found = self._match(rf"~(?:([0-9a-fA-F]{{{width}}})|\{{)")
        digits = (found[1] or self._up_to_brace()) if found else ""
        code = int(digits, 16) if re.fullmatch("[0-9a-fA-F]{1,8}", digits) else -1
        if not (0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF):
            raise self.invalid("an escape stands for no character")
        return chr(code)

    def _brackets(self) -> str:
        """The class as regex-syntax is given it. Each negated alias after the first intersects."""
        text, depth, has_negated = "[" + self._match(r"\^?\]?")[0], 1, False
        while depth:
            if (char := self.next("a class in brackets")) != "\\":
                depth += (char == "[") - (char == "]")
                text += char + (self._match(r"\^?\]?")[0] if char == "[" else "")
            elif (member := self._character(in_brackets=True)).kind == "literal":
                text += escaped(member.text)
            else:
                is_negated = member.text.startswith("[^") and r"\p{" in member.text
                text += "&&" * (is_negated and has_negated) + member.text
                has_negated |= is_negated
        return text

    def _name(self, opener: str, closer: str = "") -> str:
        if not (closer := closer or _CLOSERS.get(opener, "")):
            raise self.invalid("a group's name is missing")
        if not (name := self.take_until(closer, "a group's name")):
            raise self.invalid("a group's name is empty")
        return name

    def _target(self, kind: Kind, name: str, *, may_be_relative: bool = True) -> Part:
        """What names a group: by its number, by its distance, or by its name."""
        part = Part(kind, caseless=kind == "reference" and "i" in self._flags)
        if number := re.fullmatch("([+-]?)0*([0-9]{1,19})", name):
            part.index = int(number[1] + number[2])
            if number[1] and (not part.index or (kind == "reference" and not may_be_relative)):
                raise self.invalid(f"{name!r} names no group")
            if number[1] and may_be_relative:
                part.index += self._groups + (part.index < 0)
            if part.index < 0:
                raise self.invalid(f"{name!r} names no group")
            part.text = "whole" if kind == "call" and number[0].strip("0") == "" else ""
        elif kind == "call" or all(map(_is_in_name, name)):
            self._named.append((part, name, self._groups))
        else:
            raise self.invalid(f"{name!r} names no group, or has a level of recursion")
        return part

    def _group(self) -> Part:
        self._skip()
        if self.take("*"):
            return self._verb()
        if not self.take("?"):
            return self._capture("")
        openers = (
            "=",
            "!",
            "<=",
            "<!",
            "<",
            "'",
            "P<",
            "P=",
            "P>",
            ">",
            "~|",
            "~",
            "(DEFINE)",
            "(",
        )
        match opener := next(filter(self.take, openers), ""):
            case "":
                return self._flagged()
            case "<" | "'" | "P<":
                return self._capture(self._name(opener[-1]))
            case "P=" | "P>":
                kind: Kind = "reference" if opener == "P=" else "call"
                return self._target(kind, self._name("", ")"), may_be_relative=False)
            case "(":
                return self._conditional()
            case "~|":
                parts = [self._sequence(), *([self._sequence()] if self.take("|") else [])]
                return self._closed(Part("lacking", *parts, text="(?~|...)"))
        kinds: dict[str, Kind] = {">": "atomic", "~": "absent", "(DEFINE)": "define"}
        body = self._closed(self._choice())
        return Part(kinds[opener], body) if opener in kinds else Part("look", body, text=opener)

    def _closed(self, part: Part) -> Part:
        if not self.take(")"):
            raise self.invalid("a group is never closed")
        return part

    def _capture(self, name: str) -> Part:
        self._groups = self._names[name] = index = self._groups + 1
        return Part("group", self._closed(self._choice()), index=index)

    def _verb(self) -> Part:
        if not (found := self._match(r"(?:(F|FAIL)|ACCEPT|COMMIT|SKIP|PRUNE)\)")):
            raise self.invalid("a quantifier has nothing to repeat")
        return Part("fail") if found[1] else Part("lacking", text="verb")

    def _flagged(self) -> Part:
        """A bare flag outlasts any group but one of this kind."""
        start, before, is_off = self.at, self._flags, False
        while self._match("~") and (char := self.next("a group")) not in ":)":
            if char not in ("imsxRU" if is_off else "imsxRUu-"):
                raise self.invalid(f"{char!r} is no flag")
            is_off |= char == "-"
            self._flags = self._flags - {char} if is_off else self._flags | {char}
        if self.source[start : self.at] in (")", "-)", "-:"):
            raise self.invalid("a flag is missing")
        if self.source[self.at - 1] == ")":
            return Part("sequence")
        body, self._flags = self._closed(self._choice()), before
        return body

    def _conditional(self) -> Part:
        if opener := self.take_run("<'", 1):
            test = self._closed(self._target("captured", self._name(opener)))
        elif self.sees(*"+-0123456789"):
            test = self._target("captured", self._name("", ")"))
        else:
            test = self._verb() if self.take("*") else self._closed(self._choice())
        if self.sees(")") and test.kind != "captured":
            raise self.invalid("a conditional has no branch")
        body = self._closed(self._choice())
        then, *others = body.parts if body.kind == "choice" else (body, Part("sequence"))
        otherwise = joined("choice", others)
        return test if then.is_empty and otherwise.is_empty else Part("if", test, then, otherwise)


def _is_in_name(char: str) -> bool:
    return char == "_" or char in property_set("alphabetic") or char in property_set("n")
