"""Terms of a branch while it is being read, before they settle into nodes.

The oracle joins neighbouring literals before it folds their case, even across `(?:...)`, so
`(?i)s(?:s)` matches ß. It also forbids repeating an anchor. Terms keep what both need to know.
"""

from itertools import groupby
from typing import NamedTuple

from lodestar.oniguruma.folding import fold_text
from lodestar.oniguruma.nodes import Node, sequence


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
