"""How a long job reports its stages."""

from collections.abc import Callable

# Given the stage, how much of it is done, and its total if that is known.
Progress = Callable[[str, int, int | None], object]


def quiet(stage: str, done: int, total: int | None) -> None:
    """The progress callback that shows nothing."""
