"""The oracle's character classes, in the forms that Python's strings and `re` take."""

from functools import cache

from lodestar.unicode import CharSet, charset


def bracket(chars: CharSet) -> str:
    """A class for `re` that lists its members, so that Python's own tables play no part."""
    ranges = chars.ranges()
    return "[" + "".join(rf"\U{start:08x}-\U{end - 1:08x}" for start, end in ranges) + "]"


@cache
def white_space() -> str:
    """Every White_Space character."""
    return "".join(charset("white_space").chars())
