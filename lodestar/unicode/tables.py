"""The shipped tables, flat for the kernel and as sets and mappings for Python.

A set is an inversion list. A step map is `[start, value, ...]` from 0. A string map is
`[code point, n, c1..cn, ...]`. `composition` is `[first, second, composite, ...]`. Hangul is
in no decomposition or composition table: it is computed.

The oracle of format 2.0 has newer tables for some components. They are shipped where they differ.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from lodestar.releases import Version
from lodestar.unicode.archive import Archive
from lodestar.unicode.charset import END, CharSet


@cache
def archive(name: str) -> Archive:
    """A shipped archive: `pipeline` and `newer` for the components, the others for `\\p{...}`."""
    return Archive(Path(__file__).with_name(f"{name}.bin").read_bytes())


@cache
def table(name: str, version: Version = "1.0") -> "array[int]":
    """A flat table. It is shared between callers and must not be changed."""
    is_newer = version == "2.0" and name in archive("newer").names()
    return archive("newer" if is_newer else "pipeline").read(name)


@cache
def charset(name: str, version: Version = "1.0") -> CharSet:
    """A table that is a set."""
    return CharSet(tuple(table(name, version)))


@cache
def property_set(name: str) -> CharSet:
    """The members of `\\p{name}`, for a name in lower case without separators; else KeyError."""
    return CharSet(tuple(archive("properties").read(name)))


@cache
def keyed_property(key: str, value: str) -> CharSet:
    """The same for `\\p{key=value}` in format 2.0, where a property with no values has no key."""
    if key == "age":
        flat = archive("keyed").read(key)
        ages = {name: n for n in flat[1::2] if n for name in (f"v{n}", f"{n // 10}.{n % 10}")}
        runs = zip(pairwise([*flat[::2], END]), flat[1::2], strict=True)
        return CharSet.from_ranges([run for run, age in runs if ages[value] >= age > 0])
    changes = CharSet(tuple(archive("keyed").read(f"{key}:{value}")))
    with suppress(KeyError):
        return property_set(value) ^ changes if changes else property_set(value)
    return changes


@cache
def step_map(name: str, version: Version = "1.0") -> Callable[[str], int]:
    """A table that gives each character a number."""
    flat = table(name, version)
    starts, values = flat[::2].tolist(), [0, *flat[1::2]]
    return lambda char: values[bisect_right(starts, ord(char))]


@cache
def string_map(name: str, version: Version = "1.0") -> Mapping[str, str]:
    """A table that rewrites some characters; those absent from it stay as they are."""
    flat = "".join(map(chr, table(name, version)))
    mapping, at = {}, 0
    while at < len(flat):
        end = at + 2 + ord(flat[at + 1])
        mapping[flat[at]] = flat[at + 2 : end]
        at = end
    return mapping


@cache
def compositions(version: Version = "1.0") -> Mapping[str, str]:
    """The pairs of characters that NFC joins, and what each becomes."""
    flat = "".join(map(chr, table("composition", version)))
    return {flat[at : at + 2]: flat[at + 2] for at in range(0, len(flat), 3)}


@cache
def revised(name: str) -> list[str]:
    """The characters that a set, a string map or `combining_class` has otherwise in format 2.0."""
    if name == "combining_class":
        old, starts, values = step_map(name), table(name, "2.0")[::2], table(name, "2.0")[1::2]
        runs = (run for run, value in zip(pairwise(starts), values, strict=False) if value)
        return [char for char in CharSet.from_ranges(runs).chars() if not old(char)]
    if name in ("lowercase", "canonical", "compatible"):
        changed = string_map(name).items() ^ string_map(name, "2.0").items()
        return sorted({char for char, _ in changed})
    return (charset(name) ^ charset(name, "2.0")).chars()
