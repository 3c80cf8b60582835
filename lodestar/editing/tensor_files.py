"""safetensors files and their index, read and written a piece at a time.

The safetensors library gives numpy no bfloat16, and writes only what is all in memory.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from lodestar._util.failed_downloads import failed_download
from lodestar._util.printable import quoted
from lodestar.checkpoint.directory import Directory

SUFFIX = ".safetensors"
WHOLE, INDEX = f"model{SUFFIX}", f"model{SUFFIX}.index.json"
CHUNK_BYTES = 1 << 23

_METADATA = "__metadata__"
_LARGEST_HEADER = 100_000_000  # the format's own limit


class Tensor(NamedTuple):
    """`start` and `end` are places in the file."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int
    end: int

    def __str__(self) -> str:
        return f"{quoted(self.name, 120)} {list(self.shape)}"


class Replacement(NamedTuple):
    """A tensor's new shape, and its bytes, which are made as they are read."""

    shape: tuple[int, ...]
    size: int
    chunks: Iterator[bytes]


@dataclass(frozen=True)
class TensorFile:
    """A file's header, with the tensors in the order of their bytes."""

    path: Path
    metadata: object
    tensors: tuple[Tensor, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises ValueError unless the tensors fill the file."""
        with path.open("rb") as file:
            if cause := failed_download(file.read(64)):
                raise ValueError(f"{path}: {cause}")
            try:
                return cls(path, *_header(file, path.stat().st_size))
            except ValueError as error:
                raise ValueError(f"{path} is no whole safetensors file: {error}") from None

    def rewritten(self, changes: Mapping[str, Replacement]) -> Iterator[bytes]:
        """The file's bytes with these tensors replaced."""
        header, at = {} if self.metadata is None else {_METADATA: self.metadata}, 0
        for name, dtype, shape, start, end in self.tensors:
            shape, size = changes[name][:2] if name in changes else (shape, end - start)
            header[name] = {"dtype": dtype, "shape": shape, "data_offsets": (at, at + size)}
            at += size
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        yield len(text).to_bytes(8, "little") + text
        for tensor in self.tensors:
            change = changes.get(tensor.name)
            yield from change.chunks if change else chunks_of(self.path, tensor.start, tensor.end)


def _header(file: BinaryIO, size: int) -> tuple[object, tuple[Tensor, ...]]:
    file.seek(0)
    length = int.from_bytes(file.read(8), "little")
    if length > min(size - 8, _LARGEST_HEADER):
        raise ValueError("its header is missing or cut short")
    try:
        entries = dict(json.loads(file.read(length)).items())
    except (ValueError, AttributeError, RecursionError):
        raise ValueError("its header is no JSON object") from None
    metadata = entries.pop(_METADATA, None)
    listed = (_tensor(name, entry, 8 + length) for name, entry in entries.items())
    tensors = tuple(sorted(listed, key=lambda tensor: (tensor.start, tensor.end)))
    ends = [8 + length, *(tensor.end for tensor in tensors)]
    if ends[-1] != size:
        raise ValueError(f"it has {size:,} bytes where its header says {ends[-1]:,}")
    for tensor, (start, end) in zip(tensors, pairwise(ends), strict=True):
        if not tensor.start == start <= end:
            raise ValueError(f"{tensor} does not start where the tensor before it ends")
    return metadata, tensors


def _tensor(name: str, entry: Any, first: int) -> Tensor:
    try:
        dtype, shape, (start, end) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
    except (ValueError, TypeError, LookupError):
        raise ValueError(f"its header gives {quoted(name)} no type, shape or place") from None
    if not all(type(number) is int and number >= 0 for number in (*shape, start, end)):
        raise ValueError(f"the shape or the place of {quoted(name)} is not in whole numbers")
    return Tensor(name, str(dtype), shape, first + start, first + end)


def chunks_of(path: Path, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """A file's bytes between two places."""
    left = (path.stat().st_size if end is None else end) - start
    with path.open("rb") as file:
        file.seek(start)
        while left:
            if not (chunk := file.read(min(left, CHUNK_BYTES))):
                raise cut_short(path)
            left -= len(chunk)
            yield chunk


def cut_short(path: Path) -> ValueError:
    return ValueError(f"{path} was cut short while it was read")


@dataclass(frozen=True)
class Shards:
    """A model's files of tensors by name, and their index if they have one."""

    files: Mapping[str, TensorFile]
    index: dict[str, Any] | None = None

    @classmethod
    def of(cls, directory: Directory) -> Self | None:
        """Those that transformers would load, if there are any."""
        if path := directory.large(WHOLE):
            return cls({WHOLE: TensorFile.read(path)})
        if not (path := directory.large(INDEX)):
            return None
        try:
            index = json.loads(path.read_bytes())
            names = sorted({name.strip() for name in index["weight_map"].values()})
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise ValueError(f"{path} is no JSON object with a weight_map of file names") from None
        files = {}
        for name in names:
            is_shard = name.endswith(SUFFIX) and Path(name).name == name
            if not (shard := directory.large(name) if is_shard else None):
                raise FileNotFoundError(f"{path} lists {quoted(name)}, which is no shard beside it")
            files[name] = TensorFile.read(shard)
        return cls(files, index)

    @property
    def names(self) -> list[str]:
        return [*self.files, *([] if self.index is None else [INDEX])]

    @property
    def tensors(self) -> Sequence[Tensor]:
        return [tensor for file in self.files.values() for tensor in file.tensors]

    def rewritten(
        self, changes: Mapping[str, Mapping[str, Replacement]]
    ) -> dict[str, bytes | Iterator[bytes]]:
        """The files by name. `changes` go by file and then by tensor."""
        files: dict[str, bytes | Iterator[bytes]] = {}
        growth = {"total_size": 0, "total_parameters": 0}
        for name, file in self.files.items():
            files[name] = file.rewritten(changes[name]) if changes[name] else chunks_of(file.path)
            for old in file.tensors:
                if new := changes[name].get(old.name):
                    growth["total_size"] += new.size - (old.end - old.start)
                    growth["total_parameters"] += math.prod(new.shape) - math.prod(old.shape)
        if self.index is not None:
            index = dict(self.index)
            if isinstance(totals := index.get("metadata"), dict):
                index["metadata"] = totals | {
                    key: totals[key] + more
                    for key, more in growth.items()
                    if isinstance(totals.get(key), int | float)
                }
            files[INDEX] = json.dumps(index, indent=2).encode() + b"\n"
        return files
