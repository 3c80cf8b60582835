"""The patterns of Rust's fancy-regex, which tokenizers 1.0.0 and tiktoken run.

A pattern is held in Oniguruma's dialect if that can say the same, as it can for every published
one. Any other is held as it is written, after a mark by which `parse` hands it to this package.
"""

import re
from contextlib import suppress
from functools import lru_cache
from time import thread_time

from lodestar.limits import Limits
from lodestar.oniguruma.bounds import MAX_HEIGHT, PatternTooBig, check_depth
from lodestar.oniguruma.dfa import to_dfa
from lodestar.oniguruma.fancy.analysis import analyse
from lodestar.oniguruma.fancy.emulation import Emulation
from lodestar.oniguruma.fancy.lowering import Lowering, NotPlain
from lodestar.oniguruma.fancy.reader import Part, read
from lodestar.oniguruma.fancy.rereading import closes_early
from lodestar.oniguruma.fancy.rewriting import (
    lift_prefixes,
    shape,
    with_match_as_group,
    with_repeats_merged,
)
from lodestar.oniguruma.fancy.writing import in_oniguruma
from lodestar.oniguruma.machine import CannotMatch
from lodestar.oniguruma.matching import BASE_SECONDS
from lodestar.oniguruma.nodes import Node, Search, can_be_empty
from lodestar.oniguruma.parser import FANCY_MARK, TIKTOKEN_MARK, parse
from lodestar.oniguruma.plain import is_plain
from lodestar.oniguruma.program import Machine
from lodestar.oniguruma.scanner import PatternInvalid

# What tokenizers 1.0.0 writes in the place of Oniguruma's escapes, outside brackets and inside.
_WORD = r"\w\x{B2}\x{B3}\x{B9}\x{BC}-\x{BE}&&[^\x{200C}\x{200D}]"
_OUTSIDE = {
    r"\w": f"[{_WORD}]",
    r"\W": f"[^{_WORD}]",
    r"\b": f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))",
    r"\B": f"(?:(?<=[{_WORD}])(?=[{_WORD}])|(?<![{_WORD}])(?![{_WORD}]))",
}
_INSIDE = {r"\w": r"[\w&&[^\x{200C}\x{200D}]]", r"\W": r"[^\w&&[^\x{200C}\x{200D}]]"}


def translate_fancy(
    source: str, limits: Limits | None = None, *, as_oniguruma: bool = False
) -> str:
    """The text that `parse` reads as fancy-regex reads `source`. It raises what `parse` does.

    `as_oniguruma` is the mode in which format 2.0 runs a pattern of the syntax `oniguruma`.
    """
    if isinstance(parse(marked := _marked(source, as_oniguruma), limits), Search):
        return marked
    tree, spellings, is_merged = _compiled(marked)
    if is_merged and (dfa := to_dfa(tree)):
        with suppress(ValueError):
            if dfa == to_dfa(parse(source, Limits())):
                return source
    text = in_oniguruma(tree, source, spellings)
    return marked if text is None else text


def translate_tiktoken(source: str, limits: Limits | None = None) -> str:
    """The same for tiktoken 0.14, whose older fancy-regex rewrites a few patterns in other ways."""
    held, marked = translate_fancy(source, limits), TIKTOKEN_MARK + source
    with suppress(PatternTooBig, PatternInvalid):
        analyse(root := _parts(marked)[0])
        may_differ = lift_prefixes(root) or any(map(closes_early, root.walk()))
        if not may_differ and shape(root) == shape(_parts(_marked(source, False))[0]):
            return held
    if isinstance(tree := parse(marked, limits), Search):
        return marked
    if (dfa := to_dfa(tree)) and dfa == to_dfa(parse(held)):
        return held
    text = in_oniguruma(tree, source, _compiled(marked)[1])
    return marked if text is None else text


def parse_marked(marked: str) -> Node:
    """The tree of a pattern that has been marked here."""
    return _compiled(marked)[0]


def emulated(marked: str) -> Search:
    """The same, for the machine even if the pattern is plain."""
    root = _parts(marked)[0]
    return Emulation(root, analyse(root), as_tiktoken=marked.startswith(TIKTOKEN_MARK)).tree()


@lru_cache(maxsize=64)
def matches_empty_text(source: str, *, as_oniguruma: bool) -> bool:
    """Whether the pattern matches in a text of no characters, which `finder` does not search."""
    if not can_be_empty(tree := parse(marked := _marked(source, as_oniguruma))):
        return False
    tree = tree if isinstance(tree, Search) else emulated(marked)
    try:
        return bool((tree.machine or Machine(tree)).driven("", thread_time() + BASE_SECONDS))
    except (TimeoutError, CannotMatch):
        raise ValueError(f"the pattern {source!r} cannot be matched in an empty text") from None


@lru_cache(maxsize=64)
def _compiled(marked: str) -> tuple[Node, list[tuple[Node, str]], bool]:
    """The tree, how the source spells its nodes, and whether the engine has merged any repeats."""
    root, is_merged = _parts(marked)
    analyse(root)
    lowering = Lowering(root, as_tiktoken=marked.startswith(TIKTOKEN_MARK))
    with suppress(NotPlain):
        if is_plain(tree := lowering.tree()):
            return tree, lowering.spellings, is_merged
    return emulated(marked), [], False


def _parts(marked: str) -> tuple[Part, bool]:
    mode, source = marked[len(FANCY_MARK) :][:1], marked[len(FANCY_MARK) + 1 :]
    root = with_match_as_group(read(_with_words(source) if mode == "O" else source, mode == "O"))
    check_depth(root.height(), MAX_HEIGHT, "groups and repeats")
    before, root = shape(root), with_repeats_merged(root, as_tiktoken=mode == "T")
    return root, shape(root) != before


def _marked(source: str, as_oniguruma: bool) -> str:
    return f"{FANCY_MARK}{'O' if as_oniguruma else 'F'}{source}"


def _with_words(source: str) -> str:
    """The oracle counts brackets wherever they stand, in a comment or as a class's first member."""
    depth = 0

    def respelt(token: re.Match[str]) -> str:
        nonlocal depth
        depth = max(depth + (token[0] == "[") - (token[0] == "]"), 0)
        return (_INSIDE if depth else _OUTSIDE).get(token[0], token[0])

    return re.sub(r"(?s)\\.|[][]", respelt, source)
