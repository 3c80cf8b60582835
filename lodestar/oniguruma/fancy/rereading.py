"""What regex-syntax reads where fancy-regex hands it text, if that is not what was meant.

A class is handed over as text, and one such as `[+-[a]*]` closes early, so that the rest of it is
read as a pattern. A look-behind of variable length is all handed over as text, in which
`(?(DEFINE)...)` is left out. So is any stretch with a class that is no pattern on its own.
"""

from contextlib import suppress
from itertools import count

from lodestar.oniguruma.bounds import MAX_HEIGHT, check_depth
from lodestar.oniguruma.fancy.analysis import analyse
from lodestar.oniguruma.fancy.classes import ClassReader, escaped
from lodestar.oniguruma.fancy.reader import SIGN_OF, SIGNS, Part, joined
from lodestar.oniguruma.scanner import PatternInvalid
from lodestar.unicode import CharSet

UNREAD = -1
"""The index of a group that fancy-regex knows nothing of."""

_MOST_ROUNDS = 2**32 - 1
_SPELLINGS = {
    r"\A": "^", r"\z": "$", "^": "(?m:^)", "$": "(?m:$)", "^R": "(?Rm:^)", "$R": "(?Rm:$)",
    ".s": "(?s:.)", ".sR": "(?s:.)", ".R": "(?R-s:.)",
}  # fmt: skip


def closes_early(part: Part) -> bool:
    """Whether this is a class that regex-syntax ends before fancy-regex does."""
    return part.kind == "class" and part.members is None


def is_misread(parts: list[Part], *, is_behind: bool = False) -> bool:
    """Whether `reread` may give other parts than these."""
    pending = list(parts)
    while pending:
        if (part := pending.pop()).kind == "define":
            if is_behind or any(each.holds("group") for each in parts):
                return True
        elif closes_early(part):
            return True
        else:
            pending += part.parts
    return False


def reread(parts: list[Part], *, is_behind: bool = False, is_root: bool = False) -> list[Part]:
    """The stretch as regex-automata gets it. Its groups take the numbers of those written."""
    if not is_misread(parts, is_behind=is_behind):
        return parts
    whole, read = Part("sequence", *parts), None
    if not is_behind:
        with suppress(PatternInvalid):
            read = _part_by_part(whole, count(1))
    read = read or _Reader("".join(_text(part, int(not is_root)) for part in parts)).pattern()
    check_depth(read.height(), MAX_HEIGHT, "groups and repeats")
    written = dict(enumerate((part.index for part in whole.walk() if part.kind == "group"), 1))
    for group in (part for part in read.walk() if part.kind == "group"):
        group.index = written.get(group.index, UNREAD)
    analyse(read)
    return [read]


def _part_by_part(part: Part, numbers: "count[int]") -> Part:
    """Each class numbers its own groups from 1."""
    if part.kind == "define":
        return Part("sequence")
    if closes_early(part):
        return _Reader(_text(part, 0)).pattern()
    if not part.parts:
        return part
    index = next(numbers) if part.kind == "group" else 0
    inner = (_part_by_part(each, numbers) for each in part.parts)
    return Part(part.kind, *inner, index=index, rounds=part.rounds, lazy=part.lazy)


def _text(part: Part, binding: int) -> str:
    """`binding` is 1 in a choice, 2 in a sequence and 3 in a repeat."""
    match part.kind:
        case "define":
            return ""
        case "anchor":
            return _SPELLINGS[part.text.rstrip("O")]
        case "literal" | "class":
            text = part.text
            text = escaped(text) if part.kind == "literal" else _SPELLINGS.get(text, text)
            return f"(?i:{text})" if part.caseless else text
        case "group":
            return f"({_text(part.parts[0], 0)})"
        case "choice":
            text, own = "|".join(_text(each, 1) for each in part.parts), 0
        case "sequence":
            text, own = "".join(_text(each, 2) for each in part.parts), 1 if part.parts else 3
        case _:
            low, high = part.rounds
            sign = SIGN_OF.get(part.rounds) or f"{{{low},{'' if high is None else high}}}"
            text, own = _text(part.parts[0], 3) + sign + "?" * part.lazy, 2
    return f"(?:{text})" if binding > own else text


class _Reader(ClassReader):
    """regex-syntax's own grammar, but for the escapes that fancy-regex has already resolved."""

    def __init__(self, source: str) -> None:
        super().__init__(source, False)
        self._groups, self._names = count(1), set[str]()

    def pattern(self) -> Part:
        root = self._choice(1)
        if self.peek():
            raise self._misread("a parenthesis closes no group")
        return root

    def _misread(self, fault: str) -> PatternInvalid:
        return PatternInvalid(f"a part of it is read as {self.source!r}, in which {fault}")

    def _choice(self, depth: int) -> Part:
        check_depth(depth, MAX_HEIGHT, "groups")
        branches = [self._sequence(depth)]
        while self.take("|"):
            branches.append(self._sequence(depth))
        return joined("choice", branches)

    def _sequence(self, depth: int) -> Part:
        items: list[Part | None] = [None]  # None: a place where nothing can be repeated
        self.skip()
        while self.peek() and not self.sees("|", ")"):
            if not self.sees(*"?*+{"):
                items.append(self._group(depth) if self.take("(") else self._atom())
            elif body := items.pop():
                rounds = SIGNS.get(self.next("a repeat")) or self._interval()
                lazy = self.take("?") != ("U" in self.flags)
                items.append(Part("repeat", body, rounds=rounds, lazy=lazy))
            else:
                raise self._misread("a quantifier has nothing to repeat")
            self.skip()
        return joined("sequence", filter(None, items))

    def _interval(self) -> tuple[int, int | None]:
        """After a brace. White space may stand around a count, and under `(?x)` anywhere."""
        inside = ""
        self.skip()
        while (char := self.next("an interval")) != "}":
            inside += char
            self.skip()
        self.skip()
        first, comma, last = inside.partition(",")
        counts = [each.strip() for each in (first, last) if each or each is first]
        if not all(each.isascii() and each.isdigit() for each in counts):
            raise self._misread("a brace opens no interval")
        low, high = float(counts[0]), float(counts[-1])
        if not low <= high <= _MOST_ROUNDS:
            raise self._misread("an interval is reversed, or too large")
        return int(low), None if comma and not last else int(high)

    def _atom(self) -> Part:
        in_crlf = "R" in self.flags
        if sign := self.take_run("^$", 1):
            of_text = r"\A" if sign == "^" else r"\z"
            return Part("anchor", text=sign + "R" * in_crlf if "m" in self.flags else of_text)
        part = Part("class")
        if self.take("."):
            part.members = self.whole(
                ~CharSet.of(("\n" + "\r" * in_crlf) * ("s" not in self.flags))
            )
        else:
            part.members = self.members()
        return part

    def _group(self, depth: int) -> Part | None:
        """After a parenthesis. Bare flags give no part, and hold until their group ends."""
        self.skip()
        outer, index = self.flags, 0
        if named := self.take_match(r"\?P?<([^\W\d][\w.\[\]]*)>"):
            if named[1] in self._names:
                raise self._misread("two groups have one name")
            self._names.add(named[1])
        if named or not self.take("?"):
            index = next(self._groups)
        else:
            found = self.take_match(r"(?!\))([imsxRUu]*)(?:-([imsxRUu]+))?([:)])")
            if not found or len({*found[0]}) < len(found[0]):
                raise self._misread("a group opens with what are no flags")
            self.flags = (outer | {*found[1]}) - {*(found[2] or "")}
            if found[3] == ")":
                return None
        body, self.flags = self._choice(depth + 1), outer
        if not self.take(")"):
            raise self._misread("a group is never closed")
        return Part("group", body, index=index) if index else body
