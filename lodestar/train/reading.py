"""The options of a trainer that has a pipeline of its own, and so shares only how text is read."""

from typing import Any

from lodestar.train.options import Options

_READING = ("field", "format", "skip_bad", "threads", "cluster", "engine", "progress")


def reading_options(trainer: str, reading: dict[str, Any], **own: Any) -> Options:
    """The caller's other keywords, together with those that the trainer names itself."""
    for name in reading:
        if name not in _READING:
            raise TypeError(f"{trainer}() got an unexpected keyword argument {name!r}")
    return Options(**reading, **own)
