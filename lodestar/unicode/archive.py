"""The file format of the shipped tables.

A line with the format's name and version; a line of `name=offset,size` entries; then each
table as zlib-compressed little-endian 32-bit words. Equal tables are stored once.
"""

import sys
import zlib
from array import array
from collections.abc import Iterable, Mapping

_MAGIC = b"lodestar-unicode"
VERSION = 1


class Archive:
    """Named tables, each unpacked only when it is asked for."""

    def __init__(self, data: bytes) -> None:
        header, index, self._body = data.split(b"\n", 2)
        if header != b"%b %d" % (_MAGIC, VERSION):
            raise ValueError(f"Unicode tables headed {header!r} are not of version {VERSION}")
        self._index = dict(entry.split("=") for entry in index.decode().split())

    def names(self) -> list[str]:
        """The names of all tables."""
        return list(self._index)

    def read(self, name: str) -> "array[int]":
        """One table. Raises KeyError if there is none of that name."""
        offset, size = map(int, self._index[name].split(","))
        return _little_endian(array("I", zlib.decompress(self._body[offset : offset + size])))


def pack(tables: Mapping[str, Iterable[int]]) -> bytes:
    """The bytes of an archive that holds these tables."""
    body = bytearray()
    places: dict[bytes, str] = {}
    index = []
    for name in sorted(tables):
        packed = zlib.compress(_little_endian(array("I", tables[name])).tobytes(), 9)
        if packed not in places:
            places[packed] = f"{len(body)},{len(packed)}"
            body += packed
        index.append(f"{name}={places[packed]}")
    return b"%b %d\n%b\n%b" % (_MAGIC, VERSION, " ".join(index).encode(), bytes(body))


def _little_endian(words: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        words.byteswap()
    return words
