"""The parser for Oniguruma's default syntax. It keeps its own stack, so any depth is safe."""

from functools import lru_cache

from lodestar.oniguruma.captures import Captures
from lodestar.oniguruma.nodes import (
    ANY,
    EMPTY,
    LAST_LINE_END,
    LINE_BREAK,
    LINE_END,
    LINE_START,
    NOT_NEWLINE,
    RESET,
    SEARCH_START,
    TEXT_END,
    TEXT_START,
    Atomic,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Repeat,
    choice,
    one_of,
    walk,
    word_boundary,
)
from lodestar.oniguruma.repeats import Quantifier, read_quantifier, repeat
from lodestar.oniguruma.scanner import (
    ASCII_FLAGS,
    OnigurumaForbids,
    PatternUnsupported,
    Scanner,
    char_escape,
    class_escape,
    read_brackets,
)
from lodestar.oniguruma.segments import segment, within_segment
from lodestar.oniguruma.terms import Assertion, Caseless, Term, fold_class, join, settle
from lodestar.oniguruma.unsupported import (
    MAX_HEIGHT,
    height,
    is_hollow_look_behind,
    unsupported_constructs,
)

# Opens a translation whose look-behinds hold what Oniguruma forbids there. It rejects this too.
FREE_BEHIND = "(?<>)"
_ORACLE_MAX_DEPTH = 2047
_LOOKS = ("=", "!", "<=", "<!")
_OTHER_FLAGS = "CIL"
_OTHER_GROUPS = {"~|": "an absent expression (?~|...)", "{": "a callout"}
_MOST_BORROWED_PARTS = 10_000
_FIXED_ESCAPES: dict[str, Term] = {
    "A": Assertion(TEXT_START),
    "z": Assertion(TEXT_END),
    "Z": Assertion(LAST_LINE_END),
    "G": Assertion(SEARCH_START),
    "K": Assertion(RESET),
    "R": LINE_BREAK,
    "N": NOT_NEWLINE,
    "O": ANY,
}


@lru_cache(maxsize=256)
def parse(source: str) -> Node:
    """The tree of a pattern. Raises PatternInvalid or PatternUnsupported."""
    node = _PatternParser(source).read()
    for construct in unsupported_constructs(node):
        raise PatternUnsupported(f"{construct} is not supported")
    return node


class _Frame:
    """A group that is still open.

    `kind` is what follows its `(?`, or "capture", "flags" for `(?i:...)`, or "rest" for a bare
    `(?i)`, which runs to the end of the group around it, or "if" for the pattern that a conditional
    tests. `within` holds the enclosing kinds too.
    """

    def __init__(self, kind: str, flags: set[str], within: set[str], index: int = 0) -> None:
        self.kind, self.flags, self.index = kind, flags, index
        self.within = within | {kind}
        self.behind = not self.within.isdisjoint(("<=", "<!"))
        self.branches: list[list[Term]] = [[]]
        self.condition: Node = EMPTY

    def term(self) -> Term:
        """What the group is, once it has ended."""
        branches = [join(terms) for terms in self.branches]
        if self.kind == "(":
            then, *others = map(settle, branches)
            unless = (Look(self.condition, negated=True), choice(others or [EMPTY]))
            return Choice((Concatenation((Atomic(self.condition), then)), Concatenation(unless)))
        body = branches[0]
        if len(branches) > 1:
            body = Choice(tuple(map(settle, branches)))
            if any(isinstance(branch, Assertion) for branch in branches):
                body = Assertion(body)
        match self.kind:
            case ":":
                return body
            case ">":
                return Atomic(settle(body))
            case "if":
                return settle(body)
            case "~":
                return Repeat(Concatenation((Look(settle(body), negated=True), ANY)), 0, None)
            case "capture":
                return Group(settle(body), self.index)
            case "flags" | "rest":
                return Concatenation((settle(body),))  # a quantifier does not see through flags
        return Assertion(Look(settle(body), behind="<" in self.kind, negated="!" in self.kind))


class _PatternParser:
    def __init__(self, source: str) -> None:
        self.scanner = Scanner(source)
        self.is_strict = not self.scanner.take(FREE_BEHIND)
        self.captures = Captures(self.scanner)
        self.frames = [_Frame(":", set(), set())]
        self.borrowed = 0

    def read(self) -> Node:
        while self._skip_comments():
            self._step()
        self._close_bare_flags()
        if len(self.frames) > 1:
            raise self.scanner.invalid("a group is never closed")
        self.captures.check()
        if self.scanner.unsupported:
            raise self.scanner.unsupported
        return settle(self.frames[0].term())

    def _skip_comments(self) -> bool:
        """Step over what means nothing, and say whether anything is left."""
        scanner, spaced = self.scanner, "x" in self.frames[-1].flags
        while True:
            if scanner.take("(?#"):
                while (char := scanner.next("a comment")) != ")":
                    scanner.at += char == "\\"
            elif spaced and scanner.take("#"):
                scanner.at = (scanner.source + "\n").index("\n", scanner.at)
            elif not (spaced and scanner.take_run(" \t\n\r\f")):
                return bool(scanner.peek())

    def _step(self) -> None:
        frame = self.frames[-1]
        self.scanner.in_ascii = [name for flag in frame.flags for name in ASCII_FLAGS.get(flag, ())]
        if self.scanner.sees("?", "*", "+", "{") and (found := read_quantifier(self.scanner)):
            self._quantify(frame.branches[-1], found)
            return
        match char := self.scanner.next("the pattern"):
            case "|":
                frame.branches.append([])
            case "(":
                self._open()
            case ")":
                self._close_bare_flags()
                self._close()
            case _:
                frame.branches[-1].append(self._atom(char, frame))

    def _quantify(self, terms: list[Term], quantifier: Quantifier) -> None:
        if not terms:
            raise self.scanner.invalid("a quantifier has nothing to repeat")
        if isinstance(terms[-1], Assertion):
            raise self.scanner.invalid("an anchor or look-around cannot be repeated")
        if quantifier.possessive or (quantifier.low, quantifier.high) != (1, 1):
            terms[-1] = self._bounded(repeat(settle(terms[-1]), quantifier))

    def _bounded(self, term: Term) -> Term:
        """Cut off a tree too high for the recursive passes over it."""
        if height(settle(term)) <= MAX_HEIGHT:
            return term
        self.scanner.refuse(f"nesting more than {MAX_HEIGHT} levels deep")
        return EMPTY

    def _atom(self, char: str, frame: _Frame) -> Term:
        match char:
            case ".":
                return ANY if "m" in frame.flags else NOT_NEWLINE
            case "^":
                return Assertion(LINE_START)
            case "$":
                return Assertion(LINE_END)
            case "[":
                members, negated = read_brackets(self.scanner, caseless="i" in frame.flags)
                if "i" in frame.flags:
                    return fold_class(members, negated)
                return Chars(~members if negated else members)
            case "\\":
                if (term := self._escape(frame)) is not None:
                    return term
                char = char_escape(self.scanner, in_brackets=False)
        return Caseless(char, frame.behind) if "i" in frame.flags else one_of(char)

    def _escape(self, frame: _Frame) -> Term | None:
        """After a backslash, read anything but an escape for one character."""
        scanner = self.scanner
        if (members := class_escape(scanner, in_brackets=False)) is not None:
            return Chars(members)
        if reference := self.captures.read_reference():
            if "i" in frame.flags:
                scanner.refuse("a back-reference under (?i)")
            return reference
        if scanner.sees("g<", "g'"):
            if frame.behind:
                raise scanner.refuse("a call in a look-behind")
            scanner.take("g")
            return Concatenation((self._borrow(self.captures.read_call()),))
        if not (letter := scanner.take_run("AzZRNObBXGKyY", 1)):
            return None
        if letter in "zZ" and frame.behind and self.is_strict:
            raise scanner.invalid(f"a look-behind holds \\{letter}", OnigurumaForbids)
        if letter in "bB":
            return Assertion(
                word_boundary(negated=letter == "B", in_ascii="word" in scanner.in_ascii)
            )
        if letter in _FIXED_ESCAPES:
            return _FIXED_ESCAPES[letter]
        if letter == "X":
            return self._borrow(segment())
        return Assertion(Look(self._borrow(within_segment()), negated=letter == "y"))

    def _borrow(self, node: Node) -> Node:
        """Count the parts of a tree that a few characters stand for."""
        self.borrowed += sum(1 for _ in walk(node))
        if self.borrowed > _MOST_BORROWED_PARTS:
            raise self.scanner.refuse(f"calling more than {_MOST_BORROWED_PARTS:,} parts")
        return node

    def _open(self) -> None:
        scanner, outer = self.scanner, self.frames[-1]
        if len(self.frames) > _ORACLE_MAX_DEPTH:
            raise scanner.invalid(f"groups nest more than {_ORACLE_MAX_DEPTH:,} deep")
        if scanner.take("*FAIL)"):
            outer.branches[-1].append(Assertion(Look(EMPTY, negated=True)))
            return
        if scanner.take("*"):
            raise self._callout()
        if construct := next((v for k, v in _OTHER_GROUPS.items() if scanner.sees(f"?{k}")), ""):
            raise scanner.refuse(construct)
        kind, flags, index = "capture", outer.flags, 0
        if not (marked := scanner.take("?")) or self._sees_name():
            index = self.captures.open(
                named=marked, forbidden=self.is_strict and "<!" in outer.within
            )
        elif not (kind := next(filter(scanner.take, (":", ">", "~", "(", *_LOOKS)), "")):
            kind, flags = self._flags(outer.flags)
        is_misplaced = outer.behind if kind in ("=", "!") else kind == "<!" and "<=" in outer.within
        if is_misplaced and self.is_strict:
            raise scanner.invalid(f"a look-behind holds (?{kind}...)", OnigurumaForbids)
        if kind in ("~", "(") and outer.behind:
            raise scanner.refuse("a conditional or (?~...) in a look-behind")
        self.frames.append(frame := _Frame(kind, flags, outer.within, index))
        if kind == "(":
            self._read_condition(frame)

    def _read_condition(self, frame: _Frame) -> None:
        if self.scanner.sees("?{", "*"):
            raise self.scanner.refuse("a callout")
        if captured := self.captures.read_condition():
            frame.condition = captured
        else:
            self.frames.append(_Frame("if", frame.flags, frame.within))

    def _sees_name(self) -> bool:
        return self.scanner.sees("<", "'") and not self.scanner.sees("<=", "<!")

    def _callout(self) -> ValueError:
        names = ("FAIL", "MISMATCH", "SKIP", "ERROR", "MAX", "COUNT", "TOTAL_COUNT", "CMP")
        if self.scanner.sees(*names):
            return self.scanner.refuse("a callout (*...)")
        return self.scanner.invalid("a quantifier has nothing to repeat")

    def _flags(self, flags: set[str]) -> tuple[str, set[str]]:
        """Read `i-x:` or `i-x)`: the kind of the frame, and the flags inside it."""
        scanner = self.scanner
        letters = scanner.take_run("imx-" + "".join(ASCII_FLAGS) + _OTHER_FLAGS)
        if scanner.take("y{"):
            raise scanner.refuse("the flag (?y{...})")
        for other in filter(_OTHER_FLAGS.__contains__, letters):
            scanner.refuse(f"the flag (?{other})")
        if not letters or not (closer := scanner.take_run(":)", 1)):
            raise scanner.invalid(f"{letters + scanner.next('a group')!r} cannot follow (?")
        on, _, off = letters.partition("-")
        return "flags" if closer == ":" else "rest", (flags | set(on)) - set(off)

    def _close_bare_flags(self) -> None:
        while self.frames[-1].kind == "rest":
            self._close()

    def _close(self) -> None:
        if len(self.frames) == 1:
            raise self.scanner.invalid("a parenthesis closes no group")
        frame = self.frames.pop()
        term = self._bounded(frame.term())
        if frame.kind == "capture":
            self.captures.close(term if isinstance(term, Group) else Group(EMPTY, frame.index))
        if frame.kind == "if":
            if self.scanner.sees(")"):
                raise self.scanner.invalid("a conditional has no branch")
            self.frames[-1].condition = settle(term)
            return
        if isinstance(term, Assertion) and is_hollow_look_behind(term.node):
            raise self.scanner.invalid(
                "a branch of a look-behind is all optional parts", OnigurumaForbids
            )
        self.frames[-1].branches[-1].append(term)
