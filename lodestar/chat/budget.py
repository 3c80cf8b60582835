"""What a template may spend, and the errors of a chat."""

import sys
import time
from contextvars import ContextVar
from itertools import chain
from typing import Any, TypeVar

SECONDS = 2
CHARACTERS = 2**22
# What the caller's data adds to these, so that no conversation is too long.
_SECONDS_PER_STRING = 0.005
_SECONDS_PER_CHARACTER = 1e-6
_GROWTH = 16

ITEM = 16  # An item of a list, or a number, weighs as much as this many characters.
CONTAINERS: Any = (list, tuple, dict, *map(type, ({}.keys(), {}.values(), {}.items())))
_VALUES_HELD = 4
LARGE = 2048  # A shorter string is counted for good, which costs less than watching it.
_STEPS_BETWEEN_CHECKS = 64

T = TypeVar("T")


class ChatError(ValueError):
    """A conversation that its template refuses or fails on, or whose handling is not followed."""


class OverBudget(ChatError):
    """A template passed its limit of time, memory or output."""


class Budget:
    """Bounds the renderings of one conversation.

    No value may outweigh `largest`, which keeps every single operation short, so the clock can be
    read between operations.
    """

    def __init__(self, characters: int, strings: int) -> None:
        self.largest = CHARACTERS + _GROWTH * characters
        self._seconds = (
            SECONDS + _SECONDS_PER_STRING * strings + _SECONDS_PER_CHARACTER * characters
        )
        self._deadline = time.thread_time() + self._seconds
        self._steps = _STEPS_BETWEEN_CHECKS
        self.start_rendering()

    def start_rendering(self) -> None:
        """Forget the values of the rendering before. Its time stays spent."""
        self._room = _VALUES_HELD * self.largest
        self._held: dict[int, tuple[Any, int, int]] = {}  # By id: the value, its cost, its weight.

    def step(self) -> None:
        """Count one operation."""
        self._steps -= 1
        if self._steps < 0:
            self.check()

    def allow(self, size: int, what: str = "memory for one value") -> None:
        """Raise unless a value of this size may be made."""
        if size > self.largest:
            raise OverBudget(f"it passes the limit on {what}, {self.largest:,} characters")

    def spend(self, size: int) -> None:
        """Count one operation, and memory that is never given back."""
        self._steps -= 1
        self._room -= size
        if self._steps < 0 or self._room < 0:
            self.check()

    def made(self, value: T) -> T:
        """Count a new value."""
        if not isinstance(value, str):
            self.weigh(value)
            self.step()
        elif len(value) < LARGE:
            self.spend(len(value))
        else:
            self.hold(value, len(value), len(value))
        return value

    def weigh(self, value: Any) -> int:
        """About how long a value is in print, where a list that it holds twice counts twice."""
        if isinstance(value, str):
            return len(value) + ITEM
        if isinstance(value, int):
            return value.bit_length() + ITEM
        if value is None or not isinstance(value, CONTAINERS):
            return ITEM
        if (known := self._held.get(id(value))) and known[2]:
            return known[2]
        items = chain(value, value.values()) if isinstance(value, dict) else value
        weight = ITEM + sum(map(self.weigh, items))
        self.hold(value, ITEM * len(value), weight)
        return weight

    def hold(self, value: object, cost: int, weight: int = 0) -> None:
        """Count memory for as long as the value lives. A weight of 0 is one not yet known."""
        self.allow(weight)
        if known := self._held.get(id(value)):
            self._room += known[1]
        self._held[id(value)] = (value, cost, weight)
        self._steps -= cost // LARGE
        self.spend(cost)

    def check(self) -> None:
        """Raise if time or memory is spent. An operation that may be slow calls this itself."""
        self._steps = _STEPS_BETWEEN_CHECKS
        if time.thread_time() > self._deadline:
            raise OverBudget(f"it runs past its time limit of {self._seconds:.0f} seconds")
        if self._room < 0:
            self._reclaim()

    def _reclaim(self) -> None:
        """Let go of what the template has dropped, as it does each time that it extends a text."""
        for key in reversed(list(self._held)):
            if sys.getrefcount(self._held[key][0]) <= 2:  # The table's, and the argument's.
                self._room += self._held.pop(key)[1]
        if self._room < self.largest // 2:
            most = _VALUES_HELD * self.largest
            raise OverBudget(f"it passes the limit on memory in all, {most:,} characters")


def stepped(value: T) -> T:
    """The value, once an operation is counted. Loops call this, so it spares a second call."""
    budget = BUDGET.get()
    budget._steps -= 1
    if budget._steps < 0:
        budget.check()
    return value


# The budget of the rendering under way. Outside one, every operation of a template fails at once,
# which is what keeps Jinja from working out constants while it compiles.
BUDGET: ContextVar[Budget] = ContextVar("budget")
