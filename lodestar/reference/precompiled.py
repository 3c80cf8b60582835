"""SentencePiece's table of replacements, applied in the oracle's way."""

import struct
from collections.abc import Iterator
from functools import lru_cache

from lodestar.reference.growth import check_growth
from lodestar.reference.piece import Edit, Piece
from lodestar.unicode import graphemes

_WHOLE_CLUSTER_BELOW = 6  # UTF-8 bytes


class Charsmap:
    """A trie's size in bytes, a double-array trie of keys, and replacements that end in NUL."""

    def __init__(self, data: bytes) -> None:
        count = int.from_bytes(data[:4], "little") // 4
        if len(data) < 4 + 4 * count:
            raise _damaged("is cut short")
        self._units: tuple[int, ...] = struct.unpack_from(f"<{count}I", data, 4)
        self._replacements = data[4 + 4 * count :]
        self._lookup = lru_cache(maxsize=2**14)(self._search)

    def apply(self, piece: Piece, limit: int) -> Piece:
        """Output characters take the input's one for one; the last takes what is left over."""
        replaced, size = [], 0
        for old, new in self._replaced(piece.text):
            size += len(new)
            check_growth(size, limit)
            replaced.append((old, new))
        if piece.spans is None:
            return Piece("".join([new for _, new in replaced]))
        edits: list[Edit] = []
        for old, new in replaced:
            edits += [(char, int(at < len(old))) for at, char in enumerate(new)]
            # A deletion at the very start is lost, so the spans after it shift left.
            if len(new) < len(old) and edits:
                char, takes = edits[-1]
                edits[-1] = char, takes + len(old) - len(new)
        return piece.rewrite(edits)

    def _replaced(self, text: str) -> Iterator[tuple[str, str]]:
        for cluster in graphemes(text):
            is_short = len(cluster.encode()) < _WHOLE_CLUSTER_BELOW
            if is_short and (new := self._lookup(cluster)) is not None:
                yield cluster, new
                continue
            for char in cluster:
                new = self._lookup(char)
                yield char, char if new is None else new

    def _search(self, text: str) -> str | None:
        """The replacement of the shortest key that begins the text."""
        starts = []
        at = _offset(self._unit(0))
        for byte in text.encode().partition(b"\0")[0]:
            at ^= byte
            unit = self._unit(at)
            if unit & 0x800000FF != byte:
                break
            at ^= _offset(unit)
            if unit & 0x100:
                starts.append(self._unit(at) & 0x7FFFFFFF)
        return self._replacement(starts[0]) if starts else None

    def _unit(self, at: int) -> int:
        if at >= len(self._units):
            raise _damaged("points outside its trie")
        return self._units[at]

    def _replacement(self, start: int) -> str:
        if start > len(self._replacements):
            raise _damaged("points outside its replacements")
        end = self._replacements.find(0, start)
        try:
            return self._replacements[start : end if end >= 0 else None].decode()
        except UnicodeDecodeError:
            raise _damaged("points into the middle of a character") from None


def _offset(unit: int) -> int:
    return (unit >> 10) << (8 if unit & 0x200 else 0)


def _damaged(fault: str) -> ValueError:
    return ValueError(f"the normalizer's precompiled_charsmap is damaged: it {fault}")
