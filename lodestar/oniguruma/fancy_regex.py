"""From Rust's fancy-regex, which tiktoken and tokenizers 1.0.0 run, to Oniguruma's dialect.

What the two read alike is left as it is written. What only Oniguruma reads is refused.
"""

import re
from collections.abc import Iterator

from lodestar.oniguruma.fancy_classes import (
    ESCAPE,
    ESCAPED_ALIKE,
    WORD,
    WORD_ESCAPES,
    check_length,
    listing,
    read_class,
    respelt,
    unsupported,
)
from lodestar.oniguruma.nodes import (
    RESET,
    SEARCH_START,
    Anchor,
    Atomic,
    Call,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Repeat,
    Search,
    can_be_empty,
    children,
    walk,
)
from lodestar.oniguruma.parser import FREE_BEHIND, parse, parse_both
from lodestar.oniguruma.scanner import OnigurumaForbids, PatternInvalid
from lodestar.oniguruma.terms import begins_long_fold

_COMMENT = r"\(\?#(?:\\.|[^\\)])*\)"
_ATOM = (
    r"\\b\{[a-z-]+\}|\\[kg](?:<[^>]*>|'[^']*')|\\[0-9]+|" + ESCAPE + r"|\[\^?\]?|\(\?P[=>]\w+\)|."
)
# In these two, `~` stands wherever there may be comments, and white space under `(?x)`.
_OPENER = (
    r"\(~(?:\?(?:P?<\w+>|'\w+'|<?[=!]|[:>\x7e]|\((?:[0-9]+|<\w+>|'\w+')\)|(?:~[a-zA-Z-])+~[:)]))?"
)
_QUANTIFIER = r"[?*+]|\{~(?:[0-9]+~(?:,~[0-9]*~)?|,~[0-9]*~)\}"

_WORD_START, _WORD_END = f"(?<!{WORD})(?={WORD})", f"(?<={WORD})(?!{WORD})"
_ESCAPES = WORD_ESCAPES | {
    r"\b": f"(?:{_WORD_START}|{_WORD_END})",
    r"\B": f"(?!{_WORD_START}|{_WORD_END})",
    r"\<": _WORD_START,
    r"\>": _WORD_END,
    r"\b{start}": _WORD_START,
    r"\b{end}": _WORD_END,
    r"\b{start-half}": f"(?<!{WORD})",
    r"\b{end-half}": f"(?!{WORD})",
}
# Under `(?R)`, CR ends a line too, and nothing lies between it and an LF.
_NOT_IN_CRLF = r"(?:(?<!\r)|(?!\n))"
_EDGES = ("^", "$", r"\A", r"\z", r"\Z")
_LOOKS = ("(?=", "(?!", "(?<=", "(?<!")
# fancy-regex stops at 10 MB of automaton, which about twice as many ranges make.
_MOST_RANGES = 70_000


def translate_fancy(source: str, *, as_oniguruma: bool = False, portable: bool = True) -> str:
    """A pattern that means to Oniguruma what `source` means to fancy-regex.

    `as_oniguruma` is the mode in which format 2.0 runs a pattern of the syntax `oniguruma`.
    Unless it must be `portable`, the result may open with `FREE_BEHIND`, which only we read.
    Raises PatternUnsupported for what has no counterpart, and PatternInvalid for nonsense.
    """
    translated = _Translator(source, as_oniguruma).run()
    try:
        if not portable and _is_forbidden(translated):
            translated = FREE_BEHIND + translated
        tree = parse(translated)
    except OnigurumaForbids as error:
        raise unsupported(f"a pattern in which {error}") from None
    if translated.startswith(FREE_BEHIND) or isinstance(tree, Search):
        looks = (
            node.body
            for node in walk(parse_both(translated)[0])
            if isinstance(node, Look) and node.behind
        )
        for body in looks:
            parts = list(walk(body))
            if any(isinstance(n, Repeat | Atomic) for n in parts) and any(
                isinstance(n, Look | Anchor | Atomic | Group) for n in parts
            ):
                raise unsupported("a test or a group in a look-behind of variable length")
    for construct in _run_otherwise(tree):
        raise unsupported(construct)
    return translated


def _is_forbidden(source: str) -> bool:
    try:
        parse(source)
    except OnigurumaForbids:
        return True
    return False


def _run_otherwise(tree: Node) -> Iterator[str]:
    """Name what the two engines read alike, and do not run alike."""
    if any(isinstance(node, Call) for node in walk(tree)):
        yield "recursion"
    if _ranges(tree) > _MOST_RANGES:
        yield "a class repeated this often"
    nodes = list(walk(tree))
    if any(isinstance(n, Repeat) and n.high is None and _may_skip_text(n.body) for n in nodes):
        yield "an endless repeat of something that may prefer to match nothing"
    followed = sum(
        item == RESET and not all(map(can_be_empty, node.items[at:]))
        for node in nodes
        if isinstance(node, Concatenation)
        for at, item in enumerate(node.items)
    )
    if followed < nodes.count(RESET) or (SEARCH_START in nodes and can_be_empty(tree)):
        yield r"\G or \K in a pattern whose match may be empty"


def _may_skip_text(node: Node) -> bool:
    """Whether the node may try to match nothing before it tries to match some text."""
    if isinstance(node, Look | Anchor | Atomic) or not can_be_empty(node):
        return False
    if isinstance(node, Choice) and any(map(can_be_empty, node.branches[:-1])):
        return True
    is_lazy = isinstance(node, Repeat) and node.lazy
    return is_lazy or any(map(_may_skip_text, children(node)))


def _ranges(node: Node) -> int:
    """How many ranges of characters there are, once each counted repeat is written out."""
    if isinstance(node, Chars):
        return len(node.members.bounds) // 2
    rounds = max(node.high or node.low, 1) if isinstance(node, Repeat) else 1
    return rounds * sum(map(_ranges, children(node)))


class _Group:
    """An open group: where it starts in the output, and the flags before it."""

    def __init__(self, opener: str, start: int, flags: set[str]) -> None:
        self.opener, self.start, self.flags = opener, start, flags
        self.bare = ""  # the openers that stand for the bare flags in force
        self.terms: list[str] = []  # each term's first token, which says if it can be repeated


class _Translator:
    def __init__(self, source: str, as_oniguruma: bool) -> None:
        self._source = source
        self._as_oniguruma = as_oniguruma
        self._escapes = {} if as_oniguruma else _ESCAPES
        self._at = self._written = 0
        self._out: list[str] = []
        self._flags = {"m"} if as_oniguruma else set()
        self._groups = [_Group("", 0, set())]
        self._letter = ""  # the last literal character under `(?i)`

    def run(self) -> str:
        while self._skip():
            if self._take(r"\|"):
                self._write(f"{self._end_bare()}|{self._groups[-1].bare}")
                self._groups[-1].terms += ["|", "|"]
            elif self._take(r"\)"):
                self._close()
            elif self._take(r"\(\*(?:FAIL|F)\)"):
                self._term("(?!", "(?!)")
            elif opener := self._spaced(r"(?!\(\?P[=>])" + _OPENER):
                self._open(opener)
            else:
                self._atom(self._take(r"\\b(?=\{)" * self._as_oniguruma) or self._take(_ATOM))
        return "".join(self._out) + self._end_bare()

    def _write(self, text: str) -> None:
        self._written += len(text)
        check_length(self._written)
        self._out.append(text)

    def _take(self, grammar: str) -> str:
        match = re.compile(grammar, re.DOTALL).match(self._source, self._at)
        token = match[0] if match else ""
        self._at += len(token)
        return token

    def _gap(self) -> str:
        spaces = r"|[ \t\r\n]|#[^\n]*+" if "x" in self._flags else ""
        return f"(?:{_COMMENT}{spaces})*+"

    def _skip(self) -> bool:
        """Step over what means nothing, and say whether anything is left."""
        self._take(self._gap())
        return self._at < len(self._source)

    def _spaced(self, grammar: str) -> str:
        return re.sub(self._gap(), "", self._take(grammar.replace("~", self._gap())), flags=re.S)

    def _atom(self, token: str) -> None:
        if token in ("?", "*", "+"):
            if self._source[self._at - 2 : self._at + 1] == "(?(":
                raise unsupported("a conditional on a pattern")
            raise PatternInvalid(f"a quantifier has nothing to repeat (at character {self._at})")
        caseless = "i" in self._flags
        atom = self._class(token, caseless) if token[0] == "[" else self._plain(token)
        self._term(token, self._simply_folded(atom) if caseless else atom)

    def _class(self, opener: str, caseless: bool) -> str:
        if not self._as_oniguruma:
            return read_class(opener, self._take, WORD_ESCAPES, caseless)
        if "]" in opener and re.search(r"\\[wWbB]", self._source):
            raise unsupported(r"a class that opens with ], in a pattern with \w or \b,")
        return read_class(opener, self._take, {r"\w": r"[\w]", r"\W": r"[\W]"}, caseless)

    def _term(self, token: str, text: str) -> None:
        self._write(text)
        self._repeat(token, len(self._out) - 1)

    def _repeat(self, token: str, start: int) -> None:
        """Read the quantifiers of the term that begins at `start` of the output."""
        if quantifier := self._quantifier():
            if token in (*_LOOKS, r"\G", r"\K", *(_EDGES if self._as_oniguruma else [""])):
                raise PatternInvalid("an anchor, a look-around or nothing cannot be repeated")
            term = "".join(self._out[start:])
            is_boundary = token in self._escapes and token not in WORD_ESCAPES
            if is_boundary or _takes_no_quantifier(term):
                term = f"(?-x:{term})"  # Oniguruma does not look into a group with flags
            term = self._quantified(term, quantifier)
            while self._as_oniguruma and (quantifier := self._quantifier()):
                if not token:
                    raise unsupported("one quantifier upon another, on an empty group,")
                term = self._quantified(f"(?:{term})", quantifier)
            self._out[start:], token = [term], "("
        self._groups[-1].terms.append(token)

    def _quantifier(self) -> str:
        self._skip()
        return self._spaced(_QUANTIFIER)

    def _quantified(self, term: str, quantifier: str) -> str:
        """To Oniguruma `{1,3}+` repeats the interval, `{2}?` makes it optional, `{,}` is text."""
        self._skip()
        lazy = bool(self._take(r"\?")) != ("U" in self._flags)
        is_interval = quantifier[0] == "{"
        possessive = not (is_interval and self._as_oniguruma) and bool(self._take(r"\+"))
        low, high = [*re.findall("[0-9]+", quantifier), "", ""][:2]
        if high and float(low) > float(high):
            if not self._as_oniguruma:
                raise unsupported(f"the reversed interval {quantifier}")
            quantifier, possessive = f"{{{high},{low}}}", True
        is_exact = is_interval and "," not in quantifier
        term += quantifier.replace("{,}", "{0,}") + "?" * (lazy and not is_exact)
        if not possessive:
            return term
        return f"(?>{term})" if lazy or is_interval else f"{term}+"

    def _open(self, opener: str) -> None:
        flags = self._flags
        has_flags = bool(re.fullmatch(r"\(\?[a-zA-Z-]+[:)]", opener))
        text = self._set_flags(opener) if has_flags else opener.replace("?P<", "?<")
        if has_flags and opener[-1] == ")":  # Oniguruma's would swallow the later alternatives
            self._groups[-1].bare += text
            self._write(text)
            self._term("", "")
            self._groups[-1].terms.pop()
        else:
            self._groups.append(_Group(opener, len(self._out), flags))
            self._write(text)

    def _close(self) -> None:
        """A bare flag outlasts any group but a plain one."""
        if len(self._groups) == 1:
            raise PatternInvalid(f"a parenthesis closes no group (at character {self._at})")
        self._write(self._end_bare() + ")")
        group = self._groups.pop()
        if not group.opener.endswith(":"):
            self._repeat(group.opener, group.start)
            self._groups[-1].bare += group.bare
            self._write(group.bare)
            return
        self._flags = group.flags
        self._repeat("(" if group.terms[1:] else "".join(group.terms), group.start)

    def _end_bare(self) -> str:
        return ")" * self._groups[-1].bare.count("(")

    def _set_flags(self, token: str) -> str:
        """Note the flags, and open a group with Oniguruma's: its `m` is Rust's `s`."""
        on, _, off = token[2:-1].partition("-")
        if set(on) - set("imsxRUu") or set(off) - set("imsxRU") or not on + off:
            raise PatternInvalid(f"{token} does not name flags")
        self._flags = (self._flags | set(on)) - set(off)
        on, off = (re.sub("[^is]", "", flags).replace("s", "m") for flags in (on, off))
        return f"(?{on}-{off}:" if off else f"(?{on}:"

    def _plain(self, token: str) -> str:
        if token in ("^", "$", r"\Z"):
            return self._line_edge(token)
        if token == "." and "R" in self._flags and "s" not in self._flags:
            return r"[^\r\n]"
        if token == "{":
            return r"\{" if "}" in self._source[self._at :] else token
        if token[:3] in (r"\k<", r"\k'", r"\g<", r"\g'"):
            return token
        if token.startswith("(?P"):
            return rf"\{'k' if token[3] == '=' else 'g'}<{token[4:-1]}>"
        if token[1:].isdecimal() and (token[2:] or self._take(self._gap())):
            return rf"\k<{token[1:]}>"
        if token in self._escapes:
            return f"(?-i:{self._escapes[token]})" if "i" in self._flags else self._escapes[token]
        if token.startswith(r"\b{"):
            raise PatternInvalid(f"there is no boundary {token}")
        text = respelt(token, ESCAPED_ALIKE + "ABGKNORz123456789", caseless=False)
        if "i" in self._flags and text[:2] in (r"\p", r"\P"):  # folded only inside brackets
            return rf"[{'^' * (text[1] == 'P')}\p{text[2:]}]"
        return text

    def _line_edge(self, token: str) -> str:
        breaks, whole = (r"\r\n", _NOT_IN_CRLF) if "R" in self._flags else (r"\n", "")
        if token == r"\Z":
            return rf"(?=[{breaks}]*\z)"
        if "m" not in self._flags:
            return r"\A" if token == "^" else r"\z"
        if token == "$":
            return f"(?![^{breaks}]){whole}" if whole else "$"
        if not self._as_oniguruma or any(group.opener in _LOOKS[2:] for group in self._groups):
            return f"(?<![^{breaks}]){whole}" if whole else r"(?:\A|(?<=\n))"
        return rf"(?:\A|(?<=[{breaks}]){whole}(?!\z))" if whole else "^"

    def _simply_folded(self, atom: str) -> str:
        """Under `(?i)` Oniguruma lets ß and `ss` match each other, and fancy-regex does not."""
        if atom in "^$" or not (len(atom) == 1 or atom.startswith(("[", r"\x"))):
            return atom
        node = parse(f"(?i){atom}")
        if isinstance(node, Concatenation):
            (node,) = node.items
        if isinstance(node, Choice):
            members = next(one.members for one in node.branches if isinstance(one, Chars))
            return f"(?-i:{listing(members)})"
        if atom == "." or atom[0] == "[" or not isinstance(node, Chars):
            return atom
        before, self._letter = self._letter, next(iter(node.members.chars()))
        return f"[{atom}]" if begins_long_fold(before + self._letter) else atom


def _takes_no_quantifier(term: str) -> bool:
    """Whether Oniguruma would find nothing to repeat, or an anchor as a whole branch."""
    return bool(re.search(r"(?:^|\||\(\?:)(?:$|[$^]|\\[AzbBGK]|\(\?<?[=!])", term))
