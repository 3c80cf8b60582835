"""fancy-regex's escapes for characters, and its classes, in Oniguruma's dialect."""

import re
from collections.abc import Callable
from operator import and_

from lodestar.oniguruma.nodes import Chars, walk
from lodestar.oniguruma.parser import parse
from lodestar.oniguruma.scanner import MAX_CLASS_DEPTH, PatternInvalid, PatternUnsupported
from lodestar.unicode import CharSet
from lodestar.unicode.tables import keyed_property

ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP].|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
WORD = r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]"
WORD_ESCAPES = {r"\w": WORD, r"\W": f"[^{WORD[1:]}"}
# The letters that mean the same after a backslash.
ESCAPED_ALIKE = "abdDefhHnrsStvwW"

_TOKEN = ESCAPE + r"|\[:\^?[a-z]+:\]|\[\^?\]?|--|~~|&&|."
_OPERATORS: dict[str, Callable[[CharSet, CharSet], CharSet]] = {
    "&&": and_,
    "--": lambda left, right: left & ~right,
    "~~": lambda left, right: (left | right) & ~(left & right),
}
_LONGEST_TRANSLATION = 200_000
_OWN_PROPERTIES = {"word": WORD, "graph": r"[^\s\p{C}]", "print": r"[^\p{C}]"}
# Oniguruma's properties that fancy-regex lacks, such as the blocks.
_ABSENT_PROPERTIES = (
    "in(?!herited|itialpunctuation|scriptional(?:pahlavi|parthian)).*"
    "|newline|posixpunct|surrogate|unknown|xdigit|zzzz"
)


def unsupported(construct: str) -> PatternUnsupported:
    """The error for what is not translated."""
    return PatternUnsupported(f"in fancy-regex, {construct} is not supported")


def check_length(written: int) -> None:
    """Classes may be written out in full, and bare flags again in each branch."""
    if written > _LONGEST_TRANSLATION:
        raise unsupported("a pattern that is this long in Oniguruma's dialect")


def respelt(token: str, alike: str, *, caseless: bool) -> str:
    """Respell `\\pL`, `\\p{Script=Han}` and the escapes for code points."""
    if token[:2] in (r"\p", r"\P"):
        return _property(token, caseless)
    if token[:2] in (r"\x", r"\u", r"\U") and len(token) > 2:
        digits = token[2:].strip("{}")
        if not re.fullmatch("(?!0*d[89a-f]..$)0*(?:10|[0-9a-f])?[0-9a-f]{1,4}", digits.lower()):
            raise PatternInvalid(f"{token} is no character")
        return rf"\x{{{digits}}}"
    if re.fullmatch(r"\\[0-9a-zA-Z]", token) and token[1] not in alike:
        raise PatternInvalid(f"there is no escape {token}")
    return token


def _property(token: str, caseless: bool) -> str:
    name = token[2:].strip("{}")
    negated = (token[1] == "P") ^ name.startswith("^") ^ ("!=" in name)
    if extended := re.fullmatch(r"(?i)\^?(?:scx|script[ _-]?extensions)(?:!?=|:)(.*)", name):
        return _class(listing(_extended_script(extended[1])), negated, caseless)
    name = re.sub(r"(?i)^\^?(?:(?:gc|general_?category|sc|script)(?:!?=|:))?(?:is)?", "", name)
    if re.search("[=:]", name):
        raise unsupported(f"the property {name!r}")
    if re.fullmatch(_ABSENT_PROPERTIES, key := re.sub("[ _-]", "", name.lower())):
        raise PatternInvalid(f"there is no property {name!r}")
    if caseless or key in _OWN_PROPERTIES:
        return _class(_OWN_PROPERTIES.get(key, rf"\p{{{name}}}"), negated, caseless)
    return rf"\{'P' if negated else 'p'}{{{name}}}"


def _extended_script(name: str) -> CharSet:
    try:
        return keyed_property("scx", re.sub("^is|[ _-]", "", name.lower()))
    except KeyError:
        raise PatternInvalid(f"there is no script {name!r}") from None


def read_class(
    opener: str, take: Callable[[str], str], words: dict[str, str], caseless: bool, depth: int = 1
) -> str:
    """After its opener, read a class. `take` steps over what a regular expression matches.

    `words` has the classes that `\\w` and `\\W` stand for. Operators go from left to right, and
    under `(?i)` each part is folded before it is used.
    """
    if depth > MAX_CLASS_DEPTH:
        raise unsupported(f"nesting classes more than {MAX_CLASS_DEPTH} deep")
    sides, operators = [opener.lstrip("[^") + take("-*" if "]" not in opener else "")], []
    while (token := take(_TOKEN)) != "]":
        if not token:
            raise PatternInvalid("the pattern ends inside a class in brackets")
        check_length(sum(map(len, sides)))
        if token in _OPERATORS:
            if re.search(r"[^\\\]]-$", sides[-1]):
                raise unsupported(f"a range that ends in {token}")
            operators.append(token)
            sides.append("")
        elif token.endswith(":]"):  # POSIX classes are ASCII there
            sides[-1] += _class(f"{token.replace('^', '')}&&[:ascii:]", "^" in token, caseless)
        elif token[0] == "[":
            sides[-1] += read_class(token, take, words, caseless, depth + 1)
        elif (token[:2] in (r"\p", r"\P") or (words is WORD_ESCAPES and token in words)) and take(
            "-[^]-]"
        ):
            raise PatternInvalid("a range starts with a class")
        else:
            sides[-1] += words.get(token) or _member(token, caseless)
    if not operators:
        return _class(sides[0], "^" in opener, caseless and depth > 1)
    members, *others = (folded(_bracketed(side), caseless) if side else CharSet() for side in sides)
    for operator, other in zip(operators, others, strict=True):
        members = _OPERATORS[operator](members, other)
    return listing(~members if "^" in opener else members)


def _member(token: str, caseless: bool) -> str:
    is_letter = token in (r"\A", r"\z", r"\B", r"\G", r"\K", r"\k", r"\R")
    return token[1] if is_letter else respelt(token, ESCAPED_ALIKE, caseless=caseless)


def _bracketed(inside: str) -> str:
    return f"[\\{inside}]" if inside.startswith("^") else f"[{inside}]"


def _class(inside: str, negated: bool, caseless: bool) -> str:
    if negated and caseless:
        return listing(~folded(_bracketed(inside), caseless))
    return f"[^{inside}]" if negated else _bracketed(inside)


def folded(atom: str, caseless: bool = True) -> CharSet:
    """The single characters that a class or a literal matches."""
    nodes = walk(parse(f"(?i){atom}" if caseless else atom))
    return next(node.members for node in nodes if isinstance(node, Chars))


def listing(members: CharSet) -> str:
    """The class of just these characters."""
    ranges = "".join(f"{_char(start)}-{_char(stop - 1)}" for start, stop in members.ranges())
    return f"[{ranges}]" if ranges else r"[^\s\S]"


def _char(code: int) -> str:
    """A letter as it is, which keeps a large class within the limit on a pattern's length."""
    return chr(code) if chr(code).isalpha() else rf"\x{{{code:X}}}"
