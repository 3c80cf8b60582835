"""The time that a backtracker may take: one allowance for all the patterns and pieces of a call."""

import threading
from collections.abc import Callable
from time import thread_time
from typing import TypeVar

BASE_SECONDS = 2.0
SECONDS_PER_CHARACTER = 50e-6
# What a search that does not backtrack may need, so that no number of them runs out of time.
_SECONDS_PER_SEARCH = 50e-6
_SECONDS_PER_CHARACTER_SEARCHED = 5e-6

_T = TypeVar("_T")


class _Allowance(threading.local):
    left: float | None = None


_allowance = _Allowance()


def seconds_for(characters: int) -> float:
    """The processor time allowed for an input of this length."""
    return BASE_SECONDS + SECONDS_PER_CHARACTER * characters


class shared_deadline:
    """Within it, this thread's searches share the time for an input of so many characters."""

    def __init__(self, characters: int) -> None:
        self._characters = characters

    def __enter__(self) -> None:
        self._is_outermost = _allowance.left is None
        if self._is_outermost:
            _allowance.left = seconds_for(self._characters)

    def __exit__(self, *_: object) -> None:
        if self._is_outermost:
            _allowance.left = None


def timed(search: Callable[[str, float], _T], text: str) -> _T:
    """Run a search, which raises TimeoutError past the seconds that it is given."""
    if _allowance.left is None:
        return search(text, seconds_for(len(text)))
    left = _allowance.left + _SECONDS_PER_SEARCH + _SECONDS_PER_CHARACTER_SEARCHED * len(text)
    if left <= 0:
        raise TimeoutError
    began = thread_time()
    try:
        return search(text, left)
    finally:
        _allowance.left = left - (thread_time() - began)
