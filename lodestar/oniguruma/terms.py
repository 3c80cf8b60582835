"""Terms of a branch while it is being read, before they settle into nodes.

The oracle joins neighbouring literals before it folds their case, even across `(?:...)`, so
`(?i)s(?:s)` matches ß. It also forbids repeating an anchor. Terms keep what both need to know.

Under `(?i)`, characters that match each other are of one kind, named by their common fold.
The fold of a few, such as ß, is two or three characters long, and those match it spelled out.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from lodestar.oniguruma.nodes import (
    ASCII,
    Chars,
    Choice,
    Concatenation,
    Folding,
    Node,
    literal,
    sequence,
)
from lodestar.unicode import CharSet, string_map


@cache
def fold_kinds() -> dict[str, str]:
    """The characters of each fold."""
    kinds: dict[str, str] = {}
    for char, fold in string_map("case_fold").items():
        kinds[fold] = kinds.get(fold, fold if len(fold) == 1 else "") + char
    return kinds


def _spelled_out(fold: str, form: Literal["class", "text"]) -> Node:
    kinds = (fold_kinds().get(char, char) for char in fold)
    return sequence(Chars(CharSet.of(kind), form if kind[1:] else "text") for kind in kinds)


def has_case(char: str) -> bool:
    """Whether another character or text matches this one under `(?i)`."""
    return string_map("case_fold").get(char, char) in fold_kinds()


def _folded(text: str, folding: Folding, keep_length: bool) -> Iterator[Node | str]:
    """The parts of literal text. Long folds are found from the left, longest first.

    So `sss` matches `ßs` but not `sß`. Inside a look-behind the oracle keeps the length.
    """
    folds = [string_map("case_fold").get(char, char) for char in text]
    lengths = () if keep_length or folding == "ascii" else (3, 2)
    at = 0
    while at < len(folds):
        run = next(filter(_is_long_fold, (folds[at : at + n] for n in lengths)), [folds[at]])
        fold = "".join(run)
        kind = fold_kinds().get(fold, fold)
        if folding == "ascii":
            kind = "".join(filter(str.isascii, kind)) if text[at].isascii() else text[at]
        if fold[1:] and lengths:
            yield Choice((_spelled_out(fold, "text"), Chars(CharSet.of(kind), "text", True)))
        else:
            yield Chars(CharSet.of(kind), folded=True) if kind[1:] else kind
        at += len(run)


def _fold_text(text: str, folding: Folding, keep_length: bool) -> Node:
    nodes: list[Node] = []
    for is_text, run in groupby(_folded(text, folding, keep_length), lambda p: isinstance(p, str)):
        parts = [Chars(CharSet.of(p), "text", True) if isinstance(p, str) else p for p in run]
        nodes += [Concatenation(tuple(parts), "text")] if is_text and parts[1:] else parts
    return sequence(nodes)


def _is_long_fold(run: list[str]) -> bool:
    fold = "".join(run)
    return len(fold) == len(run) > 1 and fold in fold_kinds()


@lru_cache(maxsize=256)
def fold_class(members: CharSet, folding: Folding) -> tuple[CharSet, list[Node]]:
    """A class with all cases of its members, and their long folds spelled out."""
    if folding == "ascii":
        return members | CharSet.of("".join((members & ASCII).chars()).swapcase()), []
    folds = [fold for fold, kind in fold_kinds().items() if any(char in members for char in kind)]
    members |= CharSet.of("".join(fold_kinds()[fold] for fold in folds))
    long = sorted((fold for fold in folds if len(fold) > 1), key=len)
    return members, [_spelled_out(fold, "class") for fold in long]


class Letters(NamedTuple):
    """Literal text. While it is `open`, more may join it.

    A quantifier takes its last character alone, unless it is `grouped`, and leaves it `split`.
    """

    text: str
    folding: Folding = ""
    keeps_length: bool = False
    state: Literal["open", "closed", "grouped", "split"] = "closed"


class Assertion(NamedTuple):
    """An anchor, a look-around, or a choice with one as a branch: it takes no quantifier."""

    node: Node


# A list is the only branch of a `(?:...)`.
Term = Node | Letters | Assertion | list["Term"]


def join(terms: list[Term]) -> Term:
    """The terms of a branch as one. Inner lists dissolve, but for a leading one."""
    if len(terms) <= 1:
        return terms[0] if terms else Letters("")
    first, *rest = terms
    if isinstance(first, Letters) and first.state == "split" and rest[1:]:
        first = [first, rest.pop(0)]
    joined: list[Term] = [settle(first) if isinstance(first, list) else first]
    for term in rest:
        joined += term if isinstance(term, list) else [term]
    return joined


def settle(term: Term) -> Node:
    """The node for a term that will get no more neighbours."""
    if isinstance(term, Assertion):
        return term.node
    if isinstance(term, Letters):
        return _fold_text(*term[:3]) if term.folding else literal(term.text)
    if not isinstance(term, list):
        return term
    merged: list[Term] = []
    for part in term:
        last = merged[-1] if merged else None
        if isinstance(part, Letters) and isinstance(last, Letters) and part.folding == last.folding:
            merged[-1] = last._replace(text=last.text + part.text)
        else:
            merged.append(part)
    return Concatenation(tuple(map(settle, merged)))
