"""Writes a tree in the syntax of the `regex` package, with no flag and no named class."""

from collections.abc import Callable

from lodestar.oniguruma.nodes import (
    Atomic,
    Backreference,
    Chars,
    Choice,
    Group,
    Look,
    Node,
    Repeat,
    Sequence,
    referenced,
)
from lodestar.unicode import CharSet


def emit(root: Node, recode: Callable[[CharSet], CharSet]) -> str:
    """The source for a tree, in which each set stands as `recode` gives it."""
    captured = referenced(root)

    def write(node: Node) -> str:
        match node:
            case Chars(members):
                return _brackets(recode(members))
            case Sequence(items):
                return "".join(map(write, items))
            case Choice(branches):
                return f"(?:{'|'.join(map(write, branches))})"
            case Repeat(body, low, high, lazy):
                return f"(?:{write(body)}){{{low},{'' if high is None else high}}}{'?' * lazy}"
            case Atomic(body):
                return f"(?>{write(body)})"
            case Group(body, index):
                return f"(?P<g{index}>{write(body)})" if index in captured else write(body)
            case Backreference(index):
                return f"(?P=g{index})"
            case Look(body, behind, negated):
                return f"(?{'<' * behind}{'!' if negated else '='}{write(body)})"

    return write(root)


def _brackets(members: CharSet) -> str:
    ranges = (
        _escape(start) if stop == start + 1 else f"{_escape(start)}-{_escape(stop - 1)}"
        for start, stop in members.ranges()
    )
    return f"[{''.join(ranges)}]" if members else r"[^\x00-\U0010ffff]"


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x80 else chr(code)
