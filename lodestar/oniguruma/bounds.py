"""Our own bounds on a pattern's depth and size, which grow in step with two fields of `Limits`.

The passes over a tree recurse, and by default the bounds keep them within Python's stack.
"""

import sys
import threading
from collections.abc import Callable
from math import inf
from typing import NamedTuple, TypeVar

from lodestar.limits import Limits

MAX_HEIGHT, MAX_CLASS_DEPTH, MAX_PARTS = 100, 64, 250_000
_STACK_BYTES, _STACK_FRAMES = 2**28, 100_000

_T = TypeVar("_T")


class PatternTooBig(ValueError):
    """The oracle may compile the pattern, but it is past one of our bounds."""


class PatternTooDeep(PatternTooBig):
    """It nests too deep."""


class PatternTooLarge(PatternTooBig):
    """It stands for too many parts."""


class Room(NamedTuple):
    """How many times as deep, and as large, as by default a pattern may be."""

    depth: float = 1
    size: float = 1

    @classmethod
    def of(cls, limits: Limits | None) -> "Room":
        """A lowered limit takes none away. With no limits there is no bound."""
        if limits is None:
            return cls(inf, inf)
        depth = limits.max_nesting / Limits.max_nesting
        return cls(max(depth, 1), max(limits.max_pattern_length / Limits.max_pattern_length, 1))


class _InForce(threading.local):
    room = Room()


in_force = _InForce()
_stack_settings = threading.Lock()


def check_depth(depth: int, most: int, what: str) -> None:
    """Raise PatternTooDeep past `most`, as the room in force scales it."""
    if depth > (scaled := most * in_force.room.depth):
        raise PatternTooDeep(f"{what} nest more than {int(scaled):,} deep")


def check_size(size: int, most: int, what: str) -> None:
    """Raise PatternTooLarge past `most`, as the room in force scales it."""
    if size > (scaled := most * in_force.room.size):
        raise PatternTooLarge(f"it stands for more than {int(scaled):,} {what}")


def within(room: Room, work: Callable[[], _T]) -> _T:
    """Do the work with this room in force, in a thread that has the stack for it."""
    from concurrent.futures import ThreadPoolExecutor

    def widened() -> _T:
        in_force.room = room
        return work()

    with _stack_settings:
        frames, size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
        sys.setrecursionlimit(max(frames, _STACK_FRAMES))
        try:
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(widened).result()
        except RecursionError:
            raise PatternTooDeep("its parts nest deeper than this Python can follow") from None
        finally:
            sys.setrecursionlimit(frames)
            threading.stack_size(size)
