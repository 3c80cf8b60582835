"""The patterns of Rust's fancy-regex, which tokenizers 1.0.0 and tiktoken run.

A pattern is held in Oniguruma's dialect if that can say the same, as it can for every published
one. Any other is held as it is written, after a mark by which `parse` hands it to this package.
"""

import re
from contextlib import suppress
from functools import lru_cache
from time import thread_time

from lodestar.oniguruma.dfa import to_dfa
from lodestar.oniguruma.fancy.analysis import analyse
from lodestar.oniguruma.fancy.emulation import Emulation
from lodestar.oniguruma.fancy.lowering import Lowering, NotPlain
from lodestar.oniguruma.fancy.reader import Part, read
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
from lodestar.oniguruma.parser import FANCY_MARK, MAX_HEIGHT, parse
from lodestar.oniguruma.plain import is_plain
from lodestar.oniguruma.program import Machine
from lodestar.oniguruma.scanner import PatternTooDeep, PatternUnsupported

# What tokenizers 1.0.0 writes in the place of Oniguruma's escapes, outside brackets and inside.
_WORD = r"\w\x{B2}\x{B3}\x{B9}\x{BC}-\x{BE}&&[^\x{200C}\x{200D}]"
_OUTSIDE = {
    r"\w": f"[{_WORD}]",
    r"\W": f"[^{_WORD}]",
    r"\b": f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))",
    r"\B": f"(?:(?<=[{_WORD}])(?=[{_WORD}])|(?<![{_WORD}])(?![{_WORD}]))",
}
_INSIDE = {r"\w": r"[\w&&[^\x{200C}\x{200D}]]", r"\W": r"[^\w&&[^\x{200C}\x{200D}]]"}


def translate_fancy(source: str, *, as_oniguruma: bool = False) -> str:
    """The text that `parse` reads as fancy-regex reads `source`.

    `as_oniguruma` is the mode in which format 2.0 runs a pattern of the syntax `oniguruma`.
    Raises PatternInvalid or PatternUnsupported.
    """
    tree, spellings, is_merged = _compiled(source, as_oniguruma)
    if is_merged and (dfa := to_dfa(tree)):
        with suppress(ValueError):
            if dfa == to_dfa(parse(source)):
                return source
    text = None if isinstance(tree, Search) else in_oniguruma(tree, source, spellings)
    return f"{FANCY_MARK}{'O' if as_oniguruma else 'F'}{source}" if text is None else text


def translate_tiktoken(source: str) -> str:
    """The same for tiktoken 0.14, whose older fancy-regex rewrites a few patterns in other ways."""
    held, (root, _) = translate_fancy(source), _parts(source, False, as_tiktoken=True)
    analyse(root)
    if not lift_prefixes(root) and shape(root) == shape(_parts(source, False)[0]):
        return held
    analyse(root := _parts(source, False, as_tiktoken=True)[0])
    with suppress(NotPlain):
        tree = (lowering := Lowering(root, as_tiktoken=True)).tree()
        if (dfa := to_dfa(tree)) and dfa == to_dfa(parse(held)):
            return held
        if is_plain(tree) and (text := in_oniguruma(tree, source, lowering.spellings)) is not None:
            return text
    raise PatternUnsupported("tiktoken rewrites its repeats in a way that no tokenizer.json does")


def parse_marked(text: str) -> Node:
    """The tree of a pattern that `translate_fancy` has marked."""
    text = text.removeprefix(FANCY_MARK)
    return _compiled(text[1:], text[:1] == "O")[0]


def matches_empty_text(source: str, *, as_oniguruma: bool) -> bool:
    """Whether the pattern matches in a text of no characters, which `finder` does not search."""
    if not can_be_empty(_compiled(source, as_oniguruma)[0]):
        return False
    root = _parts(source, as_oniguruma)[0]
    machine = Machine(Emulation(root, analyse(root)).tree())
    try:
        return bool(machine.driven("", thread_time() + BASE_SECONDS))
    except (TimeoutError, CannotMatch):
        raise PatternUnsupported("it backtracks past the limit in an empty text") from None


@lru_cache(maxsize=64)
def _compiled(source: str, as_oniguruma: bool) -> tuple[Node, list[tuple[Node, str]], bool]:
    """The tree, how the source spells its nodes, and whether the engine has merged any repeats."""
    root, is_merged = _parts(source, as_oniguruma)
    groups, lowering = analyse(root), Lowering(root)
    with suppress(NotPlain):
        if is_plain(tree := lowering.tree()):
            return tree, lowering.spellings, is_merged
    return Emulation(root, groups).tree(), [], False


def _parts(source: str, as_oniguruma: bool, *, as_tiktoken: bool = False) -> tuple[Part, bool]:
    root = with_match_as_group(read(_with_words(source) if as_oniguruma else source, as_oniguruma))
    if root.height() > MAX_HEIGHT:
        raise PatternTooDeep(f"groups and repeats nest more than {MAX_HEIGHT} deep")
    before, root = shape(root), with_repeats_merged(root, as_tiktoken=as_tiktoken)
    return root, shape(root) != before


def _with_words(source: str) -> str:
    """The oracle counts brackets wherever they stand, in a comment or as a class's first member."""
    depth = 0

    def respelt(token: re.Match[str]) -> str:
        nonlocal depth
        depth = max(depth + (token[0] == "[") - (token[0] == "]"), 0)
        return (_INSIDE if depth else _OUTSIDE).get(token[0], token[0])

    return re.sub(r"(?s)\\.|[][]", respelt, source)
