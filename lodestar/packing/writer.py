"""Appending documents to shards. Where the shards are cut does not depend on the batches."""

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodestar.packing import layout

_ROWS = 1 << 16
_BIN, _IDX, _MASK = range(3)


class ShardWriter:
    """Keeps `shards`, the manifest's list, in step with the files. Its last shard is still open.

    The open shard's .idx holds only lengths, so both its files grow at their ends alone, and
    cutting them back restores any earlier state. `open_tokens` counts the ids at the end of its
    .bin that belong to a document whose last part is still to come.
    """

    def __init__(
        self,
        folder: Path,
        dtype: str,
        shard_tokens: int,
        shards: list[dict[str, Any]],
        open_tokens: int = 0,
        has_masks: bool = False,
    ) -> None:
        self._folder = folder
        self._dtype = dtype
        self._width = np.dtype(dtype).itemsize
        self._shard_tokens = shard_tokens
        self._shards = shards
        self.open_tokens = open_tokens
        self._has_masks = has_masks
        self._touched: set[Path] = set()
        if shards:
            self._cut_back()
        else:
            self._begin()

    @property
    def is_settled(self) -> bool:
        """Whether all that is written stays where it is. An open document may outgrow its shard."""
        return not (self.open_tokens and self._shards[-1]["tokens"])

    def append(
        self,
        ids: NDArray[Any],
        bounds: NDArray[np.int64],
        continues: bool = False,
        unfinished: bool = False,
        mask: NDArray[Any] | None = None,
    ) -> None:
        """Add documents, of which the first and the last may be parts, as in a `Batch`.

        Documents with a `mask` are never in parts.
        """
        first, last = int(continues), len(bounds) - 1 - unfinished
        if continues:
            self._extend(ids[: bounds[1]])
        if continues and first <= last:
            self._close()
        self._append_whole(ids, bounds[first : last + 1], mask)
        if unfinished and first <= last:
            self._extend(ids[bounds[last] :])

    def seal(self) -> None:
        """Complete the open shard's index, a stretch at a time."""
        shard = self._shards[-1]
        sequences = layout.sequences_in(shard)
        path = self._open_paths()[_IDX]
        with path.open("rb") as lengths, path.open("r+b") as index:
            index.write(layout.index_header(self._dtype, sequences, shard["documents"]))
            index.seek(0, os.SEEK_END)
            lengths.seek(layout.HEADER_SIZE)
            offset = 0
            for row in range(0, sequences, _ROWS):
                stretch = lengths.read(min(_ROWS, sequences - row) * layout.LENGTH.itemsize)
                sizes = np.frombuffer(stretch, layout.LENGTH).astype(np.int64) * self._width
                ends = offset + sizes.cumsum()
                index.write((ends - sizes).astype(layout.OFFSET, copy=False).data)
                offset = int(ends[-1])
            for row in range(0, sequences + 1, _ROWS):
                numbers = np.arange(row, min(row + _ROWS, sequences + 1), dtype=layout.OFFSET)
                index.write(numbers[~np.isin(numbers, shard.get("continued", []))].data)

    def take_touched(self) -> set[Path]:
        """The files that were written since the last call."""
        touched, self._touched = self._touched, set()
        return touched

    def _open_paths(self) -> list[Path]:
        number = len(self._shards) - 1
        paths = [*layout.shard_paths(self._folder, number)]
        paths += [layout.mask_path(self._folder, number)] * self._has_masks
        self._touched.update(paths)
        return paths

    def _begin(self) -> None:
        name = layout.shard_name(len(self._shards))
        self._shards.append({"name": name, "documents": 0, "tokens": 0})
        for which, path in enumerate(self._open_paths()):
            path.write_bytes(bytes(layout.HEADER_SIZE if which == _IDX else 0))

    def _append_whole(
        self, ids: NDArray[Any], bounds: NDArray[np.int64], mask: NDArray[Any] | None
    ) -> None:
        """A document that is longer than a shard gets a shard to itself."""
        first = 0
        while first < len(bounds) - 1:
            used = self._shards[-1]["tokens"]
            end = min(int(bounds[first]) + self._shard_tokens - used, int(bounds[-1]))
            last = max(int(bounds.searchsorted(end, "right")) - 1, first + (not used))
            if last == first:
                self.seal()
                self._begin()
            else:
                self._write(_BIN, ids[bounds[first] : bounds[last]])
                if mask is not None:
                    self._write(_MASK, mask[bounds[first] : bounds[last]])
                self._index(np.diff(bounds[first : last + 1]))
            first = last

    def _extend(self, ids: NDArray[Any]) -> None:
        """Add to the open document, which moves to a new shard once it is too long for this one."""
        used = self._shards[-1]["tokens"]
        if used and used + self.open_tokens + len(ids) > self._shard_tokens:
            full = self._open_paths()[_BIN]
            self.seal()
            self._begin()
            with full.open("r+b") as old, self._open_paths()[_BIN].open("ab") as new:
                old.seek(used * self._width)
                shutil.copyfileobj(old, new)
                old.truncate(used * self._width)
        self._write(_BIN, ids)
        self.open_tokens += len(ids)

    def _close(self) -> None:
        self._index(np.array([self.open_tokens], np.int64))
        self.open_tokens = 0

    def _index(self, lengths: NDArray[np.int64]) -> None:
        """Enter documents whose ids are written."""
        shard, most = self._shards[-1], layout.LONGEST_SEQUENCE
        sequences = lengths
        if lengths.max() > most:
            before, divided = layout.sequences_in(shard), list[int]()
            for length in lengths.tolist():
                for start in range(0, length or 1, most):
                    if start:
                        shard.setdefault("continued", []).append(before + len(divided))
                    divided.append(min(most, length - start))
            sequences = np.array(divided)
        self._write(_IDX, sequences.astype(layout.LENGTH))
        shard["documents"] += len(lengths)
        shard["tokens"] += int(lengths.sum())

    def _write(self, which: int, column: NDArray[Any]) -> None:
        with self._open_paths()[which].open("ab") as file:
            file.write(column.data)

    def _cut_back(self) -> None:
        shard = self._shards[-1]
        index_size = layout.HEADER_SIZE + layout.sequences_in(shard) * layout.LENGTH.itemsize
        sizes = (shard["tokens"] + self.open_tokens) * self._width, index_size, shard["tokens"]
        for path, size in zip(self._open_paths(), sizes, strict=False):
            if not path.exists() or path.stat().st_size < size:
                raise ValueError(
                    f"{path} has lost data since the run stopped. Delete {self._folder} and "
                    "pack again"
                )
            os.truncate(path, size)
