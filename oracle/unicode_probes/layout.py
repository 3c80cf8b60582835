"""All scalar values, and the flat layouts that `lodestar.unicode.tables` reads."""

from collections.abc import Iterable, Mapping

import numpy as np

from lodestar.unicode.charset import END

SCALARS = "".join(map(chr, [*range(0xD800), *range(0xE000, END)]))


def as_set(chars: Iterable[str]) -> list[int]:
    """The inversion list of these characters."""
    text = chars if isinstance(chars, str) else "".join(chars)
    member = np.zeros(END + 2, dtype=bool)
    member[np.frombuffer(text.encode("utf-32-le"), dtype="<u4") + 1] = True
    return [int(bound) for bound in np.flatnonzero(member[1:] != member[:-1])]


def as_steps(values: Mapping[str, int]) -> list[int]:
    """The step map of these values, 0 for every other character."""
    dense = np.zeros(END, dtype=np.int64)
    dense[[ord(char) for char in values]] = list(values.values())
    starts = np.flatnonzero(np.diff(dense, prepend=-1))
    return [int(word) for start in starts for word in (start, dense[start])]


def as_strings(images: Mapping[str, str]) -> list[int]:
    """The string map of these rewrites."""
    rows = ([ord(char), len(image), *map(ord, image)] for char, image in sorted(images.items()))
    return [word for row in rows for word in row]
