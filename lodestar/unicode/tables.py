"""The shipped tables, flat for the kernel and as sets and mappings for Python.

A set is an inversion list. A step map is `[start, value, ...]` from 0. A string map is
`[code point, n, c1..cn, ...]`. `composition` is `[first, second, composite, ...]`. Hangul is
in no decomposition or composition table: it is computed.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from lodestar.unicode.archive import Archive
from lodestar.unicode.charset import CharSet


@cache
def archive(name: str) -> Archive:
    """A shipped archive: `pipeline` for the components, `properties` for `\\p{...}`."""
    return Archive(Path(__file__).with_name(f"{name}.bin").read_bytes())


@cache
def table(name: str) -> "array[int]":
    """A flat table. It is shared between callers and must not be changed."""
    return archive("pipeline").read(name)


@cache
def charset(name: str) -> CharSet:
    """A table that is a set."""
    return CharSet(tuple(table(name)))


@cache
def property_set(name: str) -> CharSet:
    """The members of `\\p{name}`, for a name in lower case without separators; else KeyError."""
    return CharSet(tuple(archive("properties").read(name)))


@cache
def step_map(name: str) -> Callable[[str], int]:
    """A table that gives each character a number."""
    starts, values = table(name)[::2].tolist(), [0, *table(name)[1::2]]
    return lambda char: values[bisect_right(starts, ord(char))]


@cache
def string_map(name: str) -> Mapping[str, str]:
    """A table that rewrites some characters; those absent from it stay as they are."""
    flat = "".join(map(chr, table(name)))
    mapping, at = {}, 0
    while at < len(flat):
        end = at + 2 + ord(flat[at + 1])
        mapping[flat[at]] = flat[at + 2 : end]
        at = end
    return mapping


@cache
def compositions() -> Mapping[str, str]:
    """The pairs of characters that NFC joins, and what each becomes."""
    flat = "".join(map(chr, table("composition")))
    return {flat[at : at + 2]: flat[at + 2] for at in range(0, len(flat), 3)}
