"""The parser for Oniguruma's default syntax. It keeps its own stack, so any depth is safe."""

import re
from functools import lru_cache

from lodestar._util.frozen import replace
from lodestar.limits import Limits
from lodestar.oniguruma.actions import Callouts, absent, without
from lodestar.oniguruma.bounds import (
    MAX_HEIGHT,
    MAX_PARTS,
    PatternTooBig,
    Room,
    check_depth,
    check_size,
    within,
)
from lodestar.oniguruma.brackets import read_class
from lodestar.oniguruma.captures import Captures
from lodestar.oniguruma.nodes import (
    ANY,
    LAST_LINE_END,
    LINE_BREAK,
    LINE_END,
    LINE_START,
    NOT_NEWLINE,
    RESET,
    SEARCH_START,
    TEXT_END,
    TEXT_START,
    Action,
    Atomic,
    Backreference,
    Call,
    Captured,
    Choice,
    Concatenation,
    Conditional,
    Folding,
    Group,
    Look,
    Node,
    Search,
    bodies_of,
    choice,
    height,
    walk,
    word_boundary,
)
from lodestar.oniguruma.plain import inlined, is_plain
from lodestar.oniguruma.program import Machine
from lodestar.oniguruma.repeats import Quantifier, read_quantifier, repeat
from lodestar.oniguruma.scanner import ASCII_FLAGS, Scanner, class_escape, read_bytes, read_code
from lodestar.oniguruma.segments import segment, segment_boundary
from lodestar.oniguruma.terms import Assertion, Letters, Term, has_case, join, settle
from lodestar.oniguruma.tuning import tuned
from lodestar.unicode.charset import END

# Opens a pattern of fancy-regex that has no counterpart here. Neither engine would compile it.
FANCY_MARK = "(?<>)"
TIKTOKEN_MARK = f"{FANCY_MARK}T"  # A letter follows for the way in which the engine reads it.
_MAX_HEIGHT_THROUGH_CALLS = 250
_ORACLE_MAX_DEPTH = 2047
_ORACLE_MAX_CALLS = 20
_MAX_CODE = 0x13FFFF
_NO_CHARACTER = "\ud800"
_LOOKS = ("=", "!", "<=", "<!")
_WHOLE_FLAGS = frozenset("CIL")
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
def parse(source: str, limits: Limits | None = None) -> Node:
    """The tree of a pattern: a `Search`, unless it is plain.

    Raises PatternInvalid, or PatternTooBig past the `limits`. Give them when a pattern is first
    read, which is before anything else asks for its tree.
    """
    try:
        return _tree(source)
    except PatternTooBig:
        if (room := Room.of(limits)) == Room():
            raise
    return within(room, lambda: _sealed(source))


def _sealed(source: str) -> Search:
    """A tree with its machine already built, which leaves no later pass anything to recurse in."""
    if source.startswith(FANCY_MARK):
        from lodestar.oniguruma.fancy import emulated

        tree = emulated(source)
    else:
        tree = tuned(read(source))
    return replace(tree, body=Action(), machine=Machine(tree))


@lru_cache(maxsize=256)
def _tree(source: str) -> Node:
    if source.startswith(FANCY_MARK):
        from lodestar.oniguruma.fancy import parse_marked

        return parse_marked(source)
    written = read(source)
    plain = inlined(written.body)
    if written.longest or height(plain) > MAX_HEIGHT or not is_plain(plain):
        return tuned(written)
    if any(isinstance(part, Look) and part.behind for part in walk(plain)):
        tuned(written)  # it finds the look-behinds that the oracle rejects
    return plain


def read(source: str) -> Search:
    """The tree as it is written, which the machine can run once it is `tuned`."""
    root = (parser := _PatternParser(source, "unicode")).read()
    if "I" in parser.whole_flags:  # it holds for literal text before it too
        root = (parser := _PatternParser(source, "ascii")).read()
    check_size(sum(1 for _ in walk(root)), MAX_PARTS, "parts")
    check_depth(_height_through_calls(root), _MAX_HEIGHT_THROUGH_CALLS, "calls and references")
    return Search(root, "L" in parser.whole_flags, True, _ORACLE_MAX_CALLS)


def _height_through_calls(root: Node) -> int:
    """A bound on the depth of a pass that enters each group at most once on its way."""

    def targets(node: Node) -> set[int]:
        parts = [part for part in walk(node) if isinstance(part, Call | Backreference)]
        return {i for n in parts for i in ((n.index,) if isinstance(n, Call) else n.indices)}

    groups = bodies_of(root)
    entered = [groups[index] for index in targets(root)]
    onward = sum(1 + height(group) for group in entered if targets(group))
    return height(root) + onward + max(map(height, entered), default=0)


class _Frame:
    """A group that is still open.

    `kind` is what follows its `(?`, or "capture", "flags" for `(?i:...)`, or "rest" for a bare
    `(?i)`, which runs to the end of the group around it, or "if" for the pattern that a conditional
    tests. `within` holds the enclosing kinds too. `number` is a capture's, or the group's place.
    """

    def __init__(self, kind: str, flags: set[str], within: set[str], number: int) -> None:
        self.kind, self.flags, self.number = kind, flags, number
        self.within = within | {kind}
        self.behind = not self.within.isdisjoint(("<=", "<!"))
        self.branches: list[list[Term]] = [[]]
        self.condition: Node = ANY
        self.may_hold_whole_flags = kind == "flags"
        self.wrapper: list[Term] = []

    def add_group(self, term: Term, kind: str) -> None:
        """The oracle wraps a `(?:...)` that opens a conditional or an absent function."""
        leads = self.branches == [[]] or (self.kind == "(" and self.branches == [[], []])
        if kind == ":" and leads and self.kind in ("(", "~", "~|"):
            term = self.wrapper = [term]
        self.branches[-1].append(term)

    def term(self) -> Term:
        """What the group is, once it has ended."""
        branches = [join(terms) for terms in self.branches]
        if self.kind in ("(", "~|"):
            return self._of_two_parts(list(map(settle, branches)))
        body = branches[0]
        if len(branches) > 1:
            body = Choice(tuple(map(settle, branches)))
            if any(isinstance(branch, Assertion) for branch in branches):
                body = Assertion(body)
        match self.kind:
            case ":":
                return body._replace(state="grouped") if isinstance(body, Letters) else body
            case ">":
                return Atomic(settle(body))
            case "if":
                return settle(body)
            case "~":
                return [*without(settle(body), self.number)]
            case "capture":
                return Group(settle(body), self.number)
            case "flags" | "rest":
                return Concatenation((settle(body),), "flags")
        return Assertion(Look(settle(body), behind="<" in self.kind, negated="!" in self.kind))

    def _of_two_parts(self, branches: list[Node]) -> Term:
        """The oracle parts any choice that is not in a group, even a class with long folds."""
        if isinstance(branches[0], Choice) and not branches[1:]:
            branches = list(branches[0].branches)
        first, rest = branches[0], choice(branches[1:]) if branches[1:] else None
        if self.kind == "(":
            return Conditional(self.condition, first, rest)
        return [*absent(first, rest, self.number)]


class _PatternParser:
    def __init__(self, source: str, text_folding: Folding) -> None:
        self.scanner = Scanner(source)
        self.captures, self.callouts = Captures(self.scanner), Callouts(self.scanner)
        self.frames = [_Frame(":", set(), set(), 0)]
        self.text_folding = text_folding
        self.whole_flags: set[str] = set()
        self.whole_groups: list[Term] = []

    def read(self) -> Node:
        while self._skip_comments():
            self._step()
        self._close_bare_flags()
        if len(self.frames) > 1:
            raise self.scanner.invalid("a group is never closed")
        root = settle(self.frames[0].term())
        if self.whole_flags and not any(root is group for group in self.whole_groups):
            raise self.scanner.invalid("the flags C, I and L must hold for the whole pattern")
        self.callouts.check()
        return self.captures.resolved(root)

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
        terms = frame.branches[-1]
        if self.scanner.sees("?", "*", "+", "{") and (found := read_quantifier(self.scanner)):
            self._quantify(frame, found)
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
                match terms[-1:], self._atom(char, frame):
                    case [Letters(state="open") as last], Letters(text, state="open"):
                        terms[-1] = last._replace(text=last.text + text)
                    case _, term:
                        terms.append(term)

    def _quantify(self, frame: _Frame, quantifier: Quantifier) -> None:
        if not (terms := frame.branches[-1]):
            raise self.scanner.invalid("a quantifier has nothing to repeat")
        if isinstance(last := terms[-1], Assertion):
            raise self.scanner.invalid("an anchor or look-around cannot be repeated")
        if last is frame.wrapper:
            last = terms[-1] = frame.wrapper[0]
        if quantifier.low == quantifier.high == 1:
            terms[-1] = last._replace(state="closed") if isinstance(last, Letters) else last
            return
        if isinstance(last, Letters) and last.text[1:] and last.state != "grouped":
            head = last._replace(text=last.text[:-1], state="split")
            terms[-1:] = head, last._replace(text=last.text[-1])
        terms[-1] = _bounded(repeat(settle(terms[-1]), quantifier))

    def _atom(self, char: str, frame: _Frame) -> Term:
        folding = self.text_folding if "i" in frame.flags else ""
        match char:
            case ".":
                return ANY if "m" in frame.flags else NOT_NEWLINE
            case "^":
                return Assertion(LINE_START)
            case "$":
                return Assertion(LINE_END)
            case "[":
                is_early = folding and "I" not in self.whole_flags
                return read_class(self.scanner, "unicode" if is_early else folding)
            case "\\":
                if (term := self._escape(frame, folding)) is not None:
                    return term
                start, char = self.scanner.at, self._escaped_char(folding)
                if self.scanner.source[start : self.scanner.at] != char:
                    return Letters(char, folding, frame.behind)
        return Letters(char, folding, frame.behind, "open")

    def _escaped_char(self, folding: Folding) -> str:
        """Bytes that are not UTF-8 match nothing, unless `(?i)` finds cases for their code."""
        spelled = read_bytes(self.scanner, in_brackets=False)
        if (code := spelled[0] if spelled else read_code(self.scanner)) > _MAX_CODE:
            raise self.scanner.invalid(f"there is no code point {code:#x}")
        char = chr(code) if code < END else _NO_CHARACTER
        if spelled and len(char.encode(errors="surrogatepass")) != spelled[1]:
            is_folded = folding == "unicode" or (folding and char.isascii())
            return char if is_folded and has_case(char) else _NO_CHARACTER
        return char

    def _escape(self, frame: _Frame, folding: Folding) -> Term | None:
        """After a backslash, read anything but an escape for one character."""
        scanner = self.scanner
        if named := class_escape(scanner, in_brackets=False):
            return named
        if reference := self.captures.read_reference(folding):
            return reference
        if scanner.take_match("g(?=[<'])"):
            return self.captures.read_call()
        if not (letter := scanner.take_run("AzZRNObBXGKyY", 1)):
            return None
        if letter in "zZ" and frame.behind:
            raise scanner.invalid(f"a look-behind holds \\{letter}")
        if letter in "bB":
            in_ascii = "word" in scanner.in_ascii
            return Assertion(word_boundary(negated=letter == "B", in_ascii=in_ascii))
        if letter in _FIXED_ESCAPES:
            return _FIXED_ESCAPES[letter]
        if letter == "X":
            return segment(of_words="w" in frame.flags)
        return Assertion(segment_boundary(negated=letter == "Y", of_words="w" in frame.flags))

    def _open(self) -> None:
        scanner, outer = self.scanner, self.frames[-1]
        if len(self.frames) > _ORACLE_MAX_DEPTH:
            raise scanner.invalid(f"groups nest more than {_ORACLE_MAX_DEPTH:,} deep")
        if callout := self.callouts.read():
            outer.branches[-1].append(Assertion(callout))
            return
        if scanner.take("?~|)"):
            outer.branches[-1].append([*absent(None, None, scanner.at)])
            return
        kind, flags, number, had_whole = "capture", outer.flags, scanner.at, bool(self.whole_flags)
        if not (marked := scanner.take("?")) and "C" in flags:
            kind = ":"
        elif not marked or self._sees_name():
            number = self.captures.open(named=marked, forbidden="<!" in outer.within)
        elif not (kind := next(filter(scanner.take, (":", ">", "~|", "~", "(", *_LOOKS)), "")):
            kind, flags = self._flags(outer.flags)
        is_misplaced = outer.behind if kind in ("=", "!") else kind == "<!" and "<=" in outer.within
        if is_misplaced:
            raise scanner.invalid(f"a look-behind holds (?{kind}...)")
        self.frames.append(frame := _Frame(kind, flags, outer.within, number))
        frame.may_hold_whole_flags |= bool(self.whole_flags) != had_whole
        if kind == "(":
            if condition := self.captures.read_condition() or self.callouts.read():
                self._set_condition(condition)
            else:
                self.frames.append(_Frame("if", flags, frame.within, 0))

    def _set_condition(self, condition: Node) -> None:
        """With no branch, a conditional on a group is just that test."""
        self.frames[-1].condition = condition
        if self.scanner.take(")"):
            if not isinstance(condition, Captured):
                raise self.scanner.invalid("a conditional has no branch")
            self.frames.pop()
            self.frames[-1].branches[-1].append(condition)

    def _sees_name(self) -> bool:
        return self.scanner.sees("<", "'") and not self.scanner.sees("<=", "<!")

    def _flags(self, flags: set[str]) -> tuple[str, set[str]]:
        """Read `i-x:` or `i-x)`: the kind of the frame, and the flags inside it."""
        scanner = self.scanner
        found = scanner.take_match(r"(?![:)])((?:[imxWDSPCIL]|y\{[gw]\})*)(-[imxWDSP-]*)?([:)])")
        if not found:
            raise scanner.invalid(f"{scanner.next('a group')!r} opens no flags or group after (?")
        on, off = set(found[1]) - {"w"}, set(found[2] or "")
        if segments := re.findall("[gw]", found[1]):
            flags = flags - {"w"} | {segments[-1]}
        if on & _WHOLE_FLAGS:
            if self.whole_flags:
                raise scanner.invalid("the flags C, I and L stand in more than one group")
            self.whole_flags = on & _WHOLE_FLAGS
        return "flags" if found[3] == ":" else "rest", (flags | on) - off

    def _close_bare_flags(self) -> None:
        while self.frames[-1].kind == "rest":
            self._close()

    def _close(self) -> None:
        if len(self.frames) == 1:
            raise self.scanner.invalid("a parenthesis closes no group")
        frame = self.frames.pop()
        term = _bounded(frame.term())
        if frame.kind == "capture":
            self.captures.close(frame.number)
        if frame.may_hold_whole_flags:
            self.whole_groups.append(term)
        if frame.kind == "if":
            self._set_condition(
                Concatenation((term,)) if isinstance(term, Captured) else settle(term)
            )
        else:
            self.frames[-1].add_group(term, frame.kind)


def _bounded(term: Term) -> Term:
    """Refuse a tree too high for the recursive passes over it."""
    check_depth(height(settle(term)), MAX_HEIGHT, "groups and repeats")
    return term
