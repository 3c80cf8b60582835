"""A plain tree as a pattern for Oniguruma, spelt as nearly as can be like the one it came from.

Nothing is taken on trust: a spelling counts only if Oniguruma's parser makes the same tree of it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from lodestar.limits import Limits
from lodestar.oniguruma.fancy.reader import SIGN_OF
from lodestar.oniguruma.nodes import (
    Anchor,
    Atomic,
    Backreference,
    Chars,
    Choice,
    Concatenation,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
    children,
    choice,
    rebuilt,
    referenced,
    sequence,
)
from lodestar.oniguruma.parser import parse
from lodestar.unicode import CharSet

_LONGEST = 200_000
_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}"


def bare(node: Node, keeps_groups: bool) -> Node:
    """A tree with only what bears on its matches."""
    node = rebuilt(node, partial(bare, keeps_groups=keeps_groups))
    match node:
        case Anchor():
            return _bare_anchor(node)
        case Group(body) if not keeps_groups:
            return body
        case Concatenation(parts) | Choice(parts):
            flat = (n for p in parts for n in (children(p) if type(p) is type(node) else [p]))
            return choice(flat) if isinstance(node, Choice) else sequence(flat)
        case Repeat(body, low, high, lazy):
            return body if low == high == 1 else Repeat(body, low, high, lazy and low != high)
        case Look(body, behind, negated):
            return Look(body, behind, negated)
    return node


@cache
def _bare_anchor(anchor: Anchor) -> Node:
    return bare(anchor.meaning, False)


def in_oniguruma(tree: Node, source: str, spellings: list[tuple[Node, str]]) -> str | None:
    """The source itself if it means this tree, or else another pattern that does, if any."""
    writer = _Writer(tree, spellings)
    return next((text for text in writer.drafts(source) if writer.means(text, writer.tree)), None)


class _Writer:
    def __init__(self, tree: Node, spellings: list[tuple[Node, str]]) -> None:
        self._bare = partial(bare, keeps_groups=bool(referenced(tree)))
        self.tree, self._given = self._bare(tree), spellings
        self._spellings: dict[Node, list[str]] = {}
        self._chars = cache(self._class)

    def means(self, text: str, node: Node) -> bool:
        with suppress(ValueError):
            return len(text) <= _LONGEST and self._bare(parse(text, Limits())) == node
        return False

    def drafts(self, source: str) -> Iterator[str]:
        yield source
        known = [(parse(text), text) for text in (r"\A", r"\z", "^", "$", r"\R", r"\b", r"\B")]
        for node, text in known + self._given:
            if text and not re.search(r"\(\?[a-zA-Z-]+\)", text):  # such a flag would run on
                self._spellings.setdefault(self._bare(node), []).append(text)
        yield self._write(self.tree)
        # A spelling may mean more among its neighbours, as a brace or a named group does.
        classes = (node for node in self._spellings if isinstance(node, Chars))
        self._spellings = {node: self._spellings[node] for node in classes if len(node.members) > 1}
        self._chars.cache_clear()
        yield self._write(self.tree)

    def _write(self, node: Node) -> str:
        if isinstance(node, Chars):
            return self._chars(node)
        for text in self._spellings.get(node, ())[:2]:
            if self.means(text, node):
                return text
        match node:
            case Concatenation(items):
                texts = ((self._write(item), isinstance(item, Choice)) for item in items)
                return "".join(f"(?:{text})" if is_choice else text for text, is_choice in texts)
            case Choice(branches):
                return "|".join(map(self._write, branches))
            case Backreference((index,)):
                return rf"\k<{index}>"
            case Repeat(body, low, high, lazy):
                # Oniguruma merges repeats, and repeats no anchor, unless flags come between.
                flags = "-x" * (isinstance(body, Repeat) or can_be_empty(body))
                text = self._write(body)
                count = f"{low}" if low == high else f"{low},{'' if high is None else high}"
                sign = SIGN_OF.get((low, high), f"{{{count}}}") + "?" * lazy
                return (text if isinstance(body, Chars) else f"(?{flags}:{text})") + sign
            case Look(body, behind, negated):
                return f"(?{'<' * behind}{'!' if negated else '='}{self._write(body)})"
        assert isinstance(node, Atomic | Group)
        return f"({'?>' * isinstance(node, Atomic)}{self._write(node.body)})"

    def _class(self, node: Chars) -> str:
        for source in self._spellings.get(node, [r"\w"])[:2]:
            text = re.sub(r"(\\[pP])(\w)", r"\1{\2}", source)
            text = text.replace(r"\w", f"[{_WORD}]").replace(r"\W", f"[^{_WORD}]")
            for each in source, text, f"(?i:{text})":
                if self.means(f"{each}{{2}}", Repeat(node, 2, 2)):
                    return each
        return _listing(node.members)


def _listing(members: CharSet) -> str:
    if not members or not ~members:
        return r"[\s\S]" if members else r"[^\s\S]"
    is_negated = "\U0010ffff" in members
    runs = ((_char(a), _char(b - 1)) for a, b in (~members if is_negated else members).ranges())
    inside = "".join(first if first == last else f"{first}-{last}" for first, last in runs)
    return inside if len(members) == 1 and not is_negated else f"[{'^' * is_negated}{inside}]"


def _char(code: int) -> str:
    """A letter as it is, which keeps a large class within the limit on a pattern's length."""
    return chr(code) if chr(code).isalnum() else rf"\x{{{code:X}}}"
