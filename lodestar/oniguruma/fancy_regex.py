"""From Rust's fancy-regex, which tiktoken and tokenizers 1.0.0 run, to Oniguruma's dialect.

What the two read alike is left as it is written. What only Oniguruma reads is refused.
"""

import re

from lodestar.oniguruma.nodes import Chars, Choice, Concatenation, Node, Repeat, children
from lodestar.oniguruma.parser import parse
from lodestar.oniguruma.scanner import PatternInvalid, PatternUnsupported
from lodestar.oniguruma.terms import begins_long_fold

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP].|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_IN_BRACKETS = _ESCAPE + r"|\[:\^?[a-z]+:\]|\[\^?\]?|--|~~|."
_OUTSIDE = (
    _ESCAPE
    + r"|\[\^?\]?|\(\?P=\w+\)|\(\?[a-zA-Z-]+[:)]|\((?:\?(?:P?<\w+>|<?[=!]|[:>]))?"
    + r"|(?:[?*+]|\{(?:[0-9]+,?[0-9]*|,[0-9]*)\})\??\+?|."
)
_WORD = r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]"
_WORD_START, _WORD_END = f"(?<!{_WORD})(?={_WORD})", f"(?<={_WORD})(?!{_WORD})"
_ESCAPES = {
    r"\w": _WORD,
    r"\W": f"[^{_WORD[1:]}",
    r"\b": f"(?:{_WORD_START}|{_WORD_END})",
    r"\B": f"(?!{_WORD_START}|{_WORD_END})",
    r"\<": _WORD_START,
    r"\>": _WORD_END,
}
# The letters and digits that mean the same after a backslash.
_ESCAPED_IN_BRACKETS = "abdDefhHnrsStvwW"
_ESCAPED_OUTSIDE = _ESCAPED_IN_BRACKETS + "ABkNORz123456789"
# Properties that fancy-regex lacks, such as the blocks, or gives other members.
_OTHER_PROPERTIES = (
    "in(?!herited|itialpunctuation|scriptional(?:pahlavi|parthian)).*"
    "|graph|print|word|newline|posixpunct|surrogate|cs|unknown|xdigit|zzzz"
)
# fancy-regex stops at 10 MB of automaton, which about twice as many ranges make.
_MOST_RANGES = 70_000


def translate_fancy(source: str, *, as_oniguruma: bool = False) -> str:
    """A pattern that means to Oniguruma what `source` means to fancy-regex.

    `as_oniguruma` is the mode in which format 2.0 runs a pattern of the syntax `oniguruma`.
    Raises PatternUnsupported for what has no counterpart, and PatternInvalid for nonsense.
    """
    translated = _Translator(source, as_oniguruma).run()
    if _ranges(parse(translated)) > _MOST_RANGES:
        raise _unsupported("a class repeated this often")
    return translated


def _ranges(node: Node) -> int:
    """How many ranges of characters there are, once each counted repeat is written out."""
    if isinstance(node, Chars):
        return len(node.members.bounds) // 2
    rounds = max(node.high or node.low, 1) if isinstance(node, Repeat) else 1
    return rounds * sum(map(_ranges, children(node)))


def _unsupported(construct: str) -> PatternUnsupported:
    return PatternUnsupported(f"in fancy-regex, {construct} is not supported")


class _Translator:
    def __init__(self, source: str, as_oniguruma: bool) -> None:
        self._source = source
        self._as_oniguruma = as_oniguruma
        self._escapes = {} if as_oniguruma else _ESCAPES
        self._at = 0
        self._out: list[str] = []
        self._atom = 0  # where in `_out` the last thing that can be repeated starts
        self._flags = {"m"} if as_oniguruma else set()
        self._groups: list[tuple[int, set[str]]] = []
        self._bare: list[str] = [""]  # per open group, the bare flags now in force
        self._letter = ""  # the last literal character under `(?i)`

    def run(self) -> str:
        last = "("
        while token := self._next(_OUTSIDE):
            if _is_quantifier(token):
                self._check_repeat(last, token)
                self._quantifier(token)
            elif token[0] in "()|" and not token.startswith("(?P="):
                self._structure(token)
            else:
                self._atom = len(self._out)
                atom = self._brackets(token) if token[0] == "[" else self._plain(token)
                self._out.append(self._simply_folded(atom) if "i" in self._flags else atom)
            last = token
        return "".join(self._out) + self._end_bare()

    def _next(self, grammar: str) -> str:
        match = re.compile(grammar, re.DOTALL).match(self._source, self._at)
        token = match[0] if match else ""
        self._at += len(token)
        return token

    def _check_repeat(self, last: str, token: str) -> None:
        if last == "(" and token[0] == "?":
            raise _unsupported(f"a group that opens with (?{self._source[self._at : self._at + 1]}")
        if _is_quantifier(last) or (self._as_oniguruma and token[1:].endswith("?+")):
            raise _unsupported("a quantifier upon another")
        if (bounds := re.findall("[0-9]+", token))[1:] and float(bounds[0]) > float(bounds[1]):
            raise _unsupported(f"the reversed interval {token}")
        repeated = "".join(self._out[self._atom :])
        if re.fullmatch(r"(?:\(\?[a-z-]*:|[)^$]|\\[AzbB]|\(\?=\\n\*)+", repeated):
            raise _unsupported("a repeat of an anchor or of an empty group")

    def _quantifier(self, token: str) -> None:
        """To Oniguruma `{1,3}+` repeats the interval, `{2}?` makes it optional, `{,}` is text."""
        token = token.replace("{,}", "{0,}")
        if self._as_oniguruma and token.endswith("}+"):
            self._out.append(token)
        elif len(token) > 1 and token[-1] == "+" and token[-2] in "}?" and token != "?+":
            self._out.insert(self._atom, "(?>")
            self._quantifier(token[:-1])
            self._out.append(")")
        else:
            self._out.append(token if "," in token else token.replace("}?", "}"))

    def _structure(self, token: str) -> None:
        if token == "|":
            self._out.append(f"{self._end_bare()}|{self._bare[-1]}")
        elif token == ")":
            self._out.append(self._end_bare() + token)
            if self._groups:
                self._atom, self._flags = self._groups.pop()
                self._bare.pop()
        elif token[-1] == ")":  # Oniguruma's bare flag would swallow the later alternatives
            if self._groups and not self._out[self._groups[-1][0]].endswith(":"):
                raise _unsupported(f"{token} in a group that it would outlast")
            self._out.append(self._set_flags(token))
            self._bare[-1] += self._out[-1]
        else:
            self._groups.append((len(self._out), self._flags))
            self._bare.append("")
            has_flags = token[-1] == ":" and token != "(?:"
            self._out.append(self._set_flags(token) if has_flags else token.replace("?P<", "?<"))

    def _end_bare(self) -> str:
        return ")" * self._bare[-1].count("(")

    def _set_flags(self, token: str) -> str:
        """Note the flags, and open a group with Oniguruma's: its `m` is Rust's `s`."""
        on, _, off = token[2:-1].partition("-")
        if unknown := set(on) - set("imsu") or set(off) - set("ims"):
            raise _unsupported(f"the flag {min(unknown)!r}")
        self._flags = (self._flags | set(on)) - set(off)
        on, off = (re.sub("[mu]", "", flags).replace("s", "m") for flags in (on, off))
        return f"(?{on}-{off}:" if off else f"(?{on}:"

    def _plain(self, token: str) -> str:
        if token == "^" and "m" in self._flags:
            openers = (self._out[at] for at, _ in self._groups)
            if self._as_oniguruma and not {"(?<=", "(?<!"}.isdisjoint(openers):
                raise _unsupported("^ in a look-behind")
            return token if self._as_oniguruma else r"(?<![^\n])"
        if token == "^":
            return r"\A"
        if token == r"\Z":
            return r"(?=\n*\z)"
        if longer := re.match(r"\\b\{|\\[0-9]{2}", token + self._source[self._at : self._at + 1]):
            raise _unsupported(f"the escape {longer[0]}")
        if token == "$":
            return "$" if "m" in self._flags else r"\z"
        if token.startswith("(?P="):
            return rf"\k<{token[4:-1]}>"
        if token[:2] in (r"\p", r"\P") and "i" in self._flags:  # folded only inside brackets
            name = _escape(token, _ESCAPED_OUTSIDE)[3:]
            negated = (token[1] == "P") != name.startswith("^")
            return rf"[{'^' * negated}\p{{{name.removeprefix('^')}]"
        if "i" in self._flags and token in self._escapes:
            return f"(?-i:{self._escapes[token]})"
        return self._escapes.get(token) or _escape(token, _ESCAPED_OUTSIDE)

    def _simply_folded(self, atom: str) -> str:
        """Under `(?i)` Oniguruma lets ß and `ss` match each other, and fancy-regex does not."""
        if atom in "^$" or not (len(atom) == 1 or atom.startswith(("[", r"\x"))):
            return atom
        node = parse(f"(?i){atom}")
        if isinstance(node, Concatenation):
            (node,) = node.items
        if isinstance(node, Choice):
            members = next(one.members for one in node.branches if isinstance(one, Chars))
            ranges = (f"{_char(start)}-{_char(stop - 1)}" for start, stop in members.ranges())
            return f"(?-i:[{''.join(ranges)}])"
        if atom == "." or atom[0] == "[" or not isinstance(node, Chars):
            return atom
        before, self._letter = self._letter, next(iter(node.members.chars()))
        return f"[{atom}]" if begins_long_fold(before + self._letter) else atom

    def _brackets(self, opener: str) -> str:
        parts, depth = [opener], 1
        if self._as_oniguruma and "]" in opener and re.search(r"\\[wWbB]", self._source):
            raise _unsupported(r"a class that opens with ], in a pattern with \w or \b,")
        while depth and (token := self._next(_IN_BRACKETS)):
            if token in ("--", "~~"):
                raise _unsupported(f"the class operator {token}")
            if "i" in self._flags and token.startswith(("[^", "[:^", r"\P", r"\p{^")):
                raise _unsupported("a negation within a class under (?i)")  # It folds first.
            if token == parts[-1] == "&" and ("i" in self._flags or parts[-2] == "-"):
                raise _unsupported("&& under (?i) or after a hyphen")
            if token.endswith(":]"):  # POSIX classes are ASCII there
                token = f"[{'^' * ('^' in token)}{token.replace('^', '')}&&[:ascii:]]"
            else:
                depth += (token[0] == "[") - (token == "]")
            word = self._escapes.get(token) if token in (r"\w", r"\W") else None
            if word and re.match("-[^]]", self._source[self._at : self._at + 2]):
                raise PatternInvalid("a range starts with a class")
            parts.append(word or _escape(token, _ESCAPED_IN_BRACKETS))
        return "".join(parts)


def _is_quantifier(token: str) -> bool:
    return token[0] in "?*+" or (token[0] == "{" and len(token) > 1)


def _escape(token: str, alike: str) -> str:
    """Respell `\\pL`, `\\p{Script=Han}` and the escapes for code points."""
    if token[:2] in (r"\p", r"\P"):
        name = re.sub(r"(?i)^(?:gc|general_?category|sc|script)[=:]", "", token[2:].strip("{}"))
        if re.fullmatch(_OTHER_PROPERTIES, re.sub("[ ^_-]", "", name.lower())):
            raise _unsupported(f"the property {name!r}")
        return f"{token[:2]}{{{name}}}"
    if token[:2] in (r"\x", r"\u", r"\U") and len(token) > 2:
        digits = token[2:].strip("{}")
        if not re.fullmatch("(?!0*d[89a-f]..$)[0-9a-f]+", digits.lower()):
            raise PatternInvalid(f"{token} is no character")
        return rf"\x{{{digits}}}"
    if re.fullmatch(r"\\[0-9a-zA-Z]", token) and token[1] not in alike:
        raise _unsupported(f"the escape {token}")
    return token


def _char(code: int) -> str:
    """A letter as it is, which keeps a large class within the limit on a pattern's length."""
    return chr(code) if chr(code).isalpha() else rf"\x{{{code:X}}}"
