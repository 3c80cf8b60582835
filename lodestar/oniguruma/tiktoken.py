"""From tiktoken's dialect (Rust's fancy-regex) to the oracle's."""

import re

from lodestar.oniguruma.nodes import Chars, Choice, Concatenation
from lodestar.oniguruma.parser import parse
from lodestar.oniguruma.scanner import PatternUnsupported
from lodestar.oniguruma.terms import begins_long_fold

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP].|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_IN_BRACKETS = _ESCAPE + r"|\[:\^?[a-z]+:\]|\[\^?\]?|--|~~|."
_OUTSIDE = (
    _ESCAPE
    + r"|\[\^?\]?|\(\?P=\w+\)|\(\?[a-zA-Z-]+[:)]|\((?:\?(?:P?<\w+>|<?[=!]|[:>]))?"
    + r"|(?:[?*+]|\{(?:\d+,?\d*|,\d+)\})\??\+?|."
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
    r"\Z": r"(?=\n*\z)",
}


def translate_tiktoken(source: str) -> str:
    """A pattern that means to the oracle what `source` means to tiktoken.

    Raises PatternUnsupported for what has no counterpart, and PatternInvalid for nonsense.
    """
    translated = _Translator(source).run()
    parse(translated)
    return translated


class _Translator:
    def __init__(self, source: str) -> None:
        self._source = source
        self._at = 0
        self._out: list[str] = []
        self._atom = 0  # where in `_out` the last thing that can be repeated starts
        self._flags: set[str] = set()
        self._groups: list[tuple[int, set[str]]] = []
        self._bare: list[str] = [""]  # per open group, the bare flags now in force
        self._letter = ""  # the last literal character under `(?i)`

    def run(self) -> str:
        while token := self._next(_OUTSIDE):
            if token[0] in "?*+" or (token[0] == "{" and len(token) > 1):
                self._quantifier(token)
            elif token[0] in "()|" and not token.startswith("(?P="):
                self._structure(token)
            else:
                self._atom = len(self._out)
                atom = self._brackets(token) if token[0] == "[" else self._plain(token)
                self._out.append(self._simply_folded(atom) if "i" in self._flags else atom)
        return "".join(self._out) + self._end_bare()

    def _next(self, grammar: str) -> str:
        match = re.compile(grammar, re.DOTALL).match(self._source, self._at)
        token = match[0] if match else ""
        self._at += len(token)
        return token

    def _quantifier(self, token: str) -> None:
        """To the oracle `{1,3}+` repeats the interval, and `{2}?` makes it optional."""
        if len(token) > 1 and token[-1] == "+" and token[-2] in "}?" and token != "?+":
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
        elif token[-1] == ")":  # the oracle's bare flag would swallow the later alternatives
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
        """Note the flags, and open a group with the oracle's: its `m` is Rust's `s`."""
        on, _, off = token[2:-1].partition("-")
        if unknown := set(on) - set("imsu") or set(off) - set("ims"):
            raise PatternUnsupported(f"tiktoken's flag {min(unknown)!r} is not supported")
        self._flags = (self._flags | set(on)) - set(off)
        on, off = (re.sub("[mu]", "", flags).replace("s", "m") for flags in (on, off))
        return f"(?{on}-{off}:" if off else f"(?{on}:"

    def _plain(self, token: str) -> str:
        if token == "^":
            return r"(?<![^\n])" if "m" in self._flags else r"\A"
        if token == "$":
            return "$" if "m" in self._flags else r"\z"
        if token.startswith("(?P="):
            return rf"\k<{token[4:-1]}>"
        if token[:2] in (r"\p", r"\P") and "i" in self._flags:  # folded only inside brackets
            return f"[{_escape(token)}]"
        return _ESCAPES.get(token) or _escape(token)

    def _simply_folded(self, atom: str) -> str:
        """Under `(?i)` the oracle lets ß and `ss` match each other, and tiktoken does not."""
        if not (len(atom) == 1 or atom.startswith(("[", r"\x"))):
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
        while depth and (token := self._next(_IN_BRACKETS)):
            if token in ("--", "~~"):
                raise PatternUnsupported(f"tiktoken's class operator {token} is not supported")
            if token.startswith("[:"):  # POSIX classes are ASCII there
                token = f"[{'^' * ('^' in token)}{token.replace('^', '')}&&[:ascii:]]"
            else:
                depth += (token[0] == "[") - (token == "]")
            parts.append(_ESCAPES[token] if token in (r"\w", r"\W") else _escape(token))
        return "".join(parts)


def _escape(token: str) -> str:
    """Respell `\\pL`, `\\p{Script=Han}` and the escapes for code points."""
    if token[:2] in (r"\p", r"\P"):
        name = re.sub(r"(?i)^(?:gc|general_?category|sc|script)[=:]", "", token[2:].strip("{}"))
        return f"{token[:2]}{{{name}}}"
    if token[:2] in (r"\x", r"\u", r"\U") and len(token) > 2:
        return rf"\x{{{token[2:].strip('{}')}}}"
    return token


def _char(code: int) -> str:
    """A letter as it is, which keeps a large class within the limit on a pattern's length."""
    return chr(code) if chr(code).isalpha() else rf"\x{{{code:X}}}"
