"""`trim_offsets`: leave the spaces at a token's ends out of its offsets."""

from functools import cache
from typing import NamedTuple

from lodestar.tokens import Span
from lodestar.unicode import charset


class Trim(NamedTuple):
    """One trimming of a run. `opens` says that the run's first token was first in its part."""

    add_prefix_space: bool
    opens: bool


@cache
def _spaces() -> str:
    """White space, and the byte alphabet's letter for the space."""
    return "Ġ" + "".join(charset("white_space").chars())


def trimmed(offsets: list[Span], tokens: list[str], trim: Trim) -> list[Span]:
    """The offsets without the spaces that each token's string begins and ends with."""
    spaces = _spaces()
    margins = {
        token: (len(token) - len(token.lstrip(spaces)), len(token) - len(token.rstrip(spaces)))
        for token in set(tokens)
    }
    result = list(offsets)
    for at, (leading, trailing) in enumerate(map(margins.__getitem__, tokens)):
        if not (leading or trailing):
            continue
        start, end = offsets[at]
        if leading:
            is_prefix = trim.add_prefix_space and (start == 0 or (at == 0 and trim.opens))
            start = min(start if is_prefix and leading == 1 else start + leading, end)
        if 0 < trailing <= end:
            end = max(end - trailing, start)
        result[at] = (start, end)
    return result
