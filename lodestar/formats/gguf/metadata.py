"""The metadata of a GGUF file, through the gguf package's reader. Tensors are never read."""

import os
import struct
import tempfile
from functools import cache
from typing import IO, Any

from lodestar.errors import Refusal, import_extra
from lodestar.formats.counts import check_count
from lodestar.formats.faults import past_limit
from lodestar.limits import Limits

_STRING, _ARRAY = 8, 9
_MOST_KEYS = 2**12
_TABLES = {b"tokenizer.ggml.tokens": "/model/vocab", b"tokenizer.ggml.merges": "/model/merges"}


def metadata_bytes(file: IO[bytes], limits: Limits) -> bytes:
    """The start of an open GGUF file, up to the end of its metadata."""
    size = _read(file, limits).metadata_end
    file.seek(0)
    return file.read(size)


def read_metadata(data: bytes, limits: Limits) -> dict[str, Any]:
    """Each key's value. Text is left as bytes; an array is a list."""
    with tempfile.TemporaryFile() as file:  # the package reads only what it can map
        file.write(data)
        file.flush()
        return {key: _value(field) for key, field in _read(file, limits).fields.items()}


def invalid(fault: str) -> Refusal:
    """The refusal for a damaged file."""
    advice = "The file may be cut short or damaged: download it again."
    return Refusal("gguf-invalid", "", f"not a usable GGUF file: {fault}. {advice}")


def _value(field: Any) -> Any:
    last = field.parts[-1]
    if field.types[0] == _ARRAY:
        return last if isinstance(last, list) else last.tolist()
    return last.tobytes() if field.types[0] == _STRING else last.item()


def _read(file: IO[bytes], limits: Limits) -> Any:
    reader = _reader_class()
    if not os.fstat(file.fileno()).st_size:
        raise invalid("it is empty")
    try:
        return reader(file, limits)
    except Refusal:
        raise
    except (KeyError, ValueError) as error:
        raise invalid(ascii(str(error))[1:-1][:200]) from None


@cache
def _reader_class() -> type:
    return type("Reader", (_Bounded, import_extra("gguf", "convert").GGUFReader), {})


class _Bounded:
    """Overrides for GGUFReader, which trusts every count and makes arrays of each array item."""

    data: Any
    byte_order: str

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        self._limits = limits
        self._items_left = limits.max_merges + 4 * limits.max_vocab_size + 2**20
        self._package: Any = super()
        self._package.__init__(file)  # type: ignore[misc]

    def _check_end(self, end: int) -> None:
        if end > len(self.data):
            raise invalid("its metadata run past its end")
        if end > (limit := self._limits.max_file_bytes):
            found = f"its metadata have at least {end:,} bytes"
            raise past_limit("file-too-large", "", found, "max_file_bytes", limit)

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        self._check_end(offset + int(count) * dtype().itemsize)
        return self._package._get(offset, dtype, count, override_order)

    def _build_fields(self, offs: int, count: int) -> int:
        if count > _MOST_KEYS:
            raise invalid(f"it claims {count:,} keys, and at most {_MOST_KEYS:,} are read")
        self.metadata_end = int(self._package._build_fields(offs, count))
        return self.metadata_end

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type != _ARRAY:
            return self._package._get_field_parts(orig_offs, raw_type)
        order = ">" if self.byte_order == "S" else "<"
        self._check_end(start := orig_offs + 12)
        kind, count = struct.unpack_from(f"{order}IQ", self.data, orig_offs)
        self._check_end(start + count)
        key = self.data[max(orig_offs - 64, 0) : orig_offs - 4].tobytes()
        for name, where in _TABLES.items():
            if key.endswith(name):
                check_count(where, count, self._limits)
        self._items_left -= count
        if self._items_left < 0:
            reason = "its arrays have more items than max_vocab_size and max_merges leave room for."
            raise Refusal("too-many-tokens", "", f"{reason} If you trust the file, raise those.")
        if kind == _STRING:
            items, end = self._strings(start, count, struct.Struct(f"{order}Q"))
        elif scalar := self._package.gguf_scalar_to_np.get(kind):
            items = self._get(start, scalar, count)
            end = start + int(items.nbytes)
        else:
            raise invalid(f"an array has items of type {kind}")
        return end - orig_offs, [items], [0], [_ARRAY]

    def _strings(self, at: int, count: int, length: struct.Struct) -> tuple[list[bytes], int]:
        view, items = memoryview(self.data)[: self._limits.max_file_bytes], []
        for _ in range(count):
            start = at + 8
            at = start + length.unpack_from(view, at)[0] if start <= len(view) else start
            if at > len(view):
                self._check_end(at)
            items.append(view[start:at].tobytes())
        return items, at

    def _build_tensor_info(self, offs: int, count: int) -> tuple[int, list[Any]]:
        return offs, []
