"""Terms of a branch while it is being read, before they settle into nodes.

The oracle joins neighbouring literals before it folds their case, even across `(?:...)`, so
`(?i)s(?:s)` matches ß. It also forbids repeating an anchor. Terms keep what both need to know.

Under `(?i)`, characters that match each other are of one kind, named by their common fold.
The fold of a few, such as ß, is two or three characters long, and those match it spelled out.
"""

from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from lodestar.oniguruma.nodes import Chars, Node, choice, one_of, sequence
from lodestar.unicode import CharSet, string_map


@cache
def _kinds() -> dict[str, str]:
    """The characters of each fold."""
    kinds: dict[str, str] = {}
    for char, fold in string_map("case_fold").items():
        kinds[fold] = kinds.get(fold, fold if len(fold) == 1 else "") + char
    return kinds


def _kind(fold: str) -> Chars:
    return one_of(_kinds().get(fold, fold))


def _spelled_out(fold: str) -> Node:
    return sequence(map(_kind, fold))


def fold_text(text: str, *, keep_length: bool) -> list[Node]:
    """The nodes for literal text. Long folds are found from the left, longest first.

    So `sss` matches `ßs` but not `sß`. Inside a look-behind the oracle keeps the length.
    """
    folds = [string_map("case_fold").get(char, char) for char in text]
    if keep_length:
        return [_kind(fold) for fold in folds]
    nodes: list[Node] = []
    at = 0
    while at < len(folds):
        runs = (folds[at : at + length] for length in (3, 2))
        run = next(filter(_is_long_fold, runs), folds[at : at + 1])
        fold = "".join(run)
        nodes.append(_kind(fold) if len(fold) == 1 else choice([_spelled_out(fold), _kind(fold)]))
        at += len(run)
    return nodes


def begins_long_fold(letters: str) -> bool:
    """Whether two characters, side by side, spell the start of another one's fold."""
    start = "".join(string_map("case_fold").get(char, char) for char in letters)
    return len(start) == 2 and any(fold.startswith(start) for fold in _kinds())


def _is_long_fold(run: list[str]) -> bool:
    fold = "".join(run)
    return len(fold) == len(run) > 1 and fold in _kinds()


@lru_cache(maxsize=256)
def fold_class(members: CharSet, negated: bool) -> Node:
    """The node for a class in brackets. Unless negated, it also takes long folds spelled out."""
    folds = [fold for fold, kind in _kinds().items() if any(char in members for char in kind)]
    members |= CharSet.of("".join(_kinds()[fold] for fold in folds))
    if negated:
        return Chars(~members)
    long = sorted((fold for fold in folds if len(fold) > 1), key=len)
    return choice([Chars(members), *map(_spelled_out, long)])


class Caseless(NamedTuple):
    """A literal character under `(?i)`."""

    char: str
    behind: bool


class Assertion(NamedTuple):
    """An anchor, a look-around, or a choice with one as a branch: it takes no quantifier."""

    node: Node


# A list is the only branch of a `(?:...)`.
Term = Node | Caseless | Assertion | list["Term"]


def join(terms: list[Term]) -> Term:
    """The terms of a branch as one. Inner lists dissolve, but for a leading one that is mixed."""
    if len(terms) == 1:
        return terms[0]
    joined: list[Term] = []
    for at, term in enumerate(terms):
        if isinstance(term, list) and term and (at or all(isinstance(t, Caseless) for t in term)):
            joined += term
        else:
            joined.append(settle(term) if isinstance(term, list) else term)
    return joined


def settle(term: Term) -> Node:
    """The node for a term that will get no more neighbours."""
    if isinstance(term, Assertion):
        return term.node
    if not isinstance(term, list | Caseless):
        return term
    nodes: list[Node] = []
    for kind, group in groupby(term if isinstance(term, list) else [term], type):
        run = list(group)
        if kind is Caseless:
            letters = [part for part in run if isinstance(part, Caseless)]
            text = "".join(letter.char for letter in letters)
            nodes += fold_text(text, keep_length=letters[0].behind)
        else:
            nodes += map(settle, run)
    return sequence(nodes)
