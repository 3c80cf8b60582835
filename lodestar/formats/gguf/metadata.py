"""The metadata of a GGUF file: a header, then keys with typed values. Tensors are never parsed."""

import io
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import IO, Any

from lodestar.errors import Refusal
from lodestar.formats.entry_limits import check_count
from lodestar.formats.refusals import past_limit
from lodestar.limits import Limits

PREFIX = "tokenizer.ggml."
_UINT32, _STRING, _ARRAY = 4, 8, 9
# The other types of value, by number, as `struct` writes them.
_SCALARS = dict(zip((*range(8), 10, 11, 12), "BbHhIif?Qqd", strict=True))
_VERSIONS = (2, 3)
_CUT_SHORT = "its metadata run past its end"
_ITEMS_PER_KEY = 64  # by the time that each takes to read
_FIRST_READ = 2**20
_TABLES = {f"{PREFIX}tokens": "/model/vocab", f"{PREFIX}merges": "/model/merges"}
_ROLES = """
    bos eos eot eom unknown seperator padding mask
    fim_pre fim_suf fim_mid fim_pad fim_rep fim_sep prefix suffix middle
"""
# llama.cpp loads no file that has one of these in another type.
_UNSIGNED = {f"{PREFIX}token_type_count", *(f"{PREFIX}{role}_token_id" for role in _ROLES.split())}


class _Parsed(bytes):
    """Metadata with their values, since finding their end has taken a parse."""

    values: dict[str, Any]


def metadata_bytes(file: IO[bytes], limits: Limits) -> bytes:
    """The start of an open GGUF file, up to the end of its metadata."""
    return _Parser(file, limits).metadata()


def metadata_within(start: bytes, limits: Limits) -> bytes | None:
    """The same of a file's first bytes. None if the metadata go on past them."""
    try:
        return metadata_bytes(io.BytesIO(start), limits)
    except Refusal as refusal:
        if refusal.reason != invalid(_CUT_SHORT).reason:
            raise
        return None


def read_metadata(data: bytes, limits: Limits) -> dict[str, Any]:
    """Each key's value. Text is left as bytes; an array is `Numbers` or `Strings`."""
    parsed = data if isinstance(data, _Parsed) else _Parser(io.BytesIO(data), limits).metadata()
    return parsed.values


def invalid(fault: str) -> Refusal:
    """The refusal for a damaged file."""
    advice = "The file may be cut short or damaged: download it again."
    return Refusal("gguf-invalid", "", f"not a usable GGUF file: {fault}. {advice}")


class Numbers(list[Any]):
    """An array of numbers. `code` is their type, as `struct` writes it."""

    def __init__(self, items: Iterable[Any], code: str) -> None:
        super().__init__(items)
        self.code = code

    def taken_for(self, code: str) -> list[Any]:
        """The same bytes, as numbers of another type of four bytes."""
        data = struct.pack(f"<{len(self)}{self.code}", *self)
        return list(struct.unpack_from(f"<{len(data) // 4}{code}", data))


class Strings(Sequence[bytes]):
    """An array of strings as the file has it: each after eight bytes that tell its length."""

    def __init__(self, data: bytes, bounds: list[int], is_little_endian: bool) -> None:
        self.data, self._bounds, self.is_little_endian = data, bounds, is_little_endian

    def __getitem__(self, at: Any) -> Any:
        start = self._bounds[0]
        return self.data[self._bounds[at] - start + 8 : self._bounds[at + 1] - start]

    def __len__(self) -> int:
        return len(self._bounds) - 1


class _Parser:
    """Checks each count and length against the file and the limits before it reads so much."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._size = file.seek(0, io.SEEK_END)
        self._at = file.seek(0)
        self._data, self._order = b"", "<"
        self._items_left = limits.max_merges + 4 * limits.max_vocab_size + 2**20

    def metadata(self) -> _Parsed:
        if self._take(4) != b"GGUF":
            raise invalid("it does not begin with GGUF")
        version = self._take(4)
        if int.from_bytes(version, "big") in _VERSIONS:
            self._order = ">"
        elif (number := int.from_bytes(version, "little")) not in _VERSIONS:
            raise invalid(f"its version is {number}, and those that are read are {_VERSIONS}")
        _, count = self._numbers("QQ")
        self._reach(self._at + count)
        self._count_items(_ITEMS_PER_KEY * count)
        values: dict[str, Any] = {}
        for _ in range(count):
            if (key := self._strings(1)[0].decode(errors="replace")) in values:
                raise invalid(f"it has the key {key[:80]!r} twice")
            (kind,) = self._numbers("I")
            if kind != _UINT32 and key in _UNSIGNED:
                reason = f"{key} is not a uint32, so llama.cpp rejects the file. Write it as one."
                raise Refusal("gguf-invalid", "", reason)
            values[key] = self._array(key) if kind == _ARRAY else self._values(kind, 1)[0]
        parsed = _Parsed(memoryview(self._data)[: self._at])
        parsed.values = values
        return parsed

    def _array(self, key: str) -> Sequence[Any]:
        kind, count = self._numbers("IQ")
        self._reach(self._at + count)
        if key in _TABLES:
            check_count(_TABLES[key], count, self._limits)
        self._count_items(count)
        return self._values(kind, count)

    def _count_items(self, count: int) -> None:
        self._items_left -= count
        if self._items_left < 0:
            reason = "it has more keys and items than max_vocab_size and max_merges leave room for."
            raise Refusal("too-many-tokens", "", f"{reason} If you trust the file, raise those.")

    def _values(self, kind: int, count: int) -> Sequence[Any]:
        if kind == _STRING:
            return self._strings(count)
        if kind not in _SCALARS:
            raise invalid(f"a value, or an item of an array, has the type {kind}")
        return Numbers(self._numbers(f"{count}{_SCALARS[kind]}"), _SCALARS[kind])

    def _strings(self, count: int) -> Strings:
        length, bounds = struct.Struct(f"{self._order}Q").unpack_from, [at := self._at]
        while len(bounds) <= count:
            data = self._reach(at + 8)
            with suppress(struct.error, OverflowError):  # at the end of what has been read
                for _ in range(count + 1 - len(bounds)):
                    at += 8 + length(data, at)[0]
                    bounds.append(at)
        return Strings(self._take(at - self._at), bounds, self._order == "<")

    def _numbers(self, shape: str) -> tuple[Any, ...]:
        layout = struct.Struct(self._order + shape)
        return layout.unpack(self._take(layout.size))

    def _take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        return self._reach(self._at)[start : self._at]

    def _reach(self, end: int) -> bytes:
        """The file's start, to this place at least."""
        if end > self._size:
            raise invalid(_CUT_SHORT)
        if end > (limit := self._limits.max_file_bytes):
            found = f"its metadata have at least {end:,} bytes"
            raise past_limit("file-too-large", "", found, "max_file_bytes", limit)
        if end > (held := len(self._data)):
            self._data += self._file.read(min(max(end, 2 * held, _FIRST_READ), limit) - held)
        if end > len(self._data):  # The file has shrunk.
            raise invalid(_CUT_SHORT)
        return self._data
