"""Appending documents to shards. Where the shards are cut does not depend on the batches."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodestar.packing import layout

_ROWS = 1 << 16


class ShardWriter:
    """Keeps `shards`, the manifest's list, in step with the files. Its last shard is still open.

    The open shard's .idx holds only lengths, so both its files grow at their ends alone, and
    cutting them back restores any earlier state.
    """

    def __init__(
        self, folder: Path, dtype: str, shard_tokens: int, shards: list[dict[str, Any]]
    ) -> None:
        self._folder = folder
        self._dtype = dtype
        self._width = np.dtype(dtype).itemsize
        self._shard_tokens = shard_tokens
        self._shards = shards
        self._touched: set[Path] = set()
        if shards:
            self._cut_back()
        else:
            self._begin()

    def append(self, ids: NDArray[Any], bounds: NDArray[np.int64]) -> None:
        """Add whole documents. One that is longer than a shard gets a shard to itself."""
        first = 0
        while first < len(bounds) - 1:
            used = self._shards[-1]["tokens"]
            end = min(int(bounds[first]) + self._shard_tokens - used, int(bounds[-1]))
            last = max(int(bounds.searchsorted(end, "right")) - 1, first + (not used))
            if last == first:
                self.seal()
                self._begin()
            else:
                self._write(ids[bounds[first] : bounds[last]], np.diff(bounds[first : last + 1]))
            first = last

    def seal(self) -> None:
        """Complete the open shard's index, a stretch at a time."""
        documents = self._shards[-1]["documents"]
        _, path = self._open_paths()
        with path.open("rb") as lengths, path.open("r+b") as index:
            index.write(layout.index_header(self._dtype, documents))
            index.seek(0, os.SEEK_END)
            lengths.seek(layout.HEADER_SIZE)
            offset = 0
            for row in range(0, documents, _ROWS):
                stretch = lengths.read(min(_ROWS, documents - row) * layout.LENGTH.itemsize)
                sizes = np.frombuffer(stretch, layout.LENGTH).astype(np.int64) * self._width
                ends = offset + sizes.cumsum()
                index.write((ends - sizes).astype(layout.OFFSET, copy=False).data)
                offset = int(ends[-1])
            for row in range(0, documents + 1, _ROWS):
                stop = min(row + _ROWS, documents + 1)
                index.write(np.arange(row, stop, dtype=layout.OFFSET).data)

    def take_touched(self) -> set[Path]:
        """The files that were written since the last call."""
        touched, self._touched = self._touched, set()
        return touched

    def _open_paths(self) -> tuple[Path, Path]:
        paths = layout.shard_paths(self._folder, len(self._shards) - 1)
        self._touched.update(paths)
        return paths

    def _begin(self) -> None:
        name = layout.shard_name(len(self._shards))
        self._shards.append({"name": name, "documents": 0, "tokens": 0})
        data, index = self._open_paths()
        data.write_bytes(b"")
        index.write_bytes(bytes(layout.HEADER_SIZE))

    def _write(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        if lengths.max() > np.iinfo(layout.LENGTH).max:
            raise ValueError("a document has 2^31 tokens or more. Divide it")
        columns = ids, lengths.astype(layout.LENGTH)
        for path, column in zip(self._open_paths(), columns, strict=True):
            with path.open("ab") as file:
                file.write(column.data)
        self._shards[-1]["documents"] += len(lengths)
        self._shards[-1]["tokens"] += len(ids)

    def _cut_back(self) -> None:
        shard = self._shards[-1]
        index_size = layout.HEADER_SIZE + shard["documents"] * layout.LENGTH.itemsize
        sizes = shard["tokens"] * self._width, index_size
        for path, size in zip(self._open_paths(), sizes, strict=True):
            if not path.exists() or path.stat().st_size < size:
                raise ValueError(
                    f"{path} has lost data since the run stopped. Delete {self._folder} and "
                    "pack again"
                )
            os.truncate(path, size)
