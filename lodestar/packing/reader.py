"""Reading a pack through memory maps."""

import operator
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from lodestar._util.files import PathLike
from lodestar.chat.encoding import IGNORED_LABEL
from lodestar.packing import layout

# Each map holds a file open.
_OPEN_SHARDS = 64


class Pack:
    """The documents of a folder that `pack` wrote: `len(pack)`, and `pack[i]` for one's ids.

    `manifest` is the content of manifest.json. A pickle holds only the folder's path.
    """

    def __init__(self, folder: PathLike, /) -> None:
        self._folder = Path(folder).expanduser().absolute()
        path = self._folder / layout.MANIFEST
        if not path.exists():
            raise FileNotFoundError(
                f"{folder} has no {layout.MANIFEST}: it is no pack, or the run that writes it "
                "has not finished"
            )
        self.manifest = layout.read_record(path)
        try:
            self._dtype = layout.stored_type(self.manifest["dtype"])
            self._has_masks = "chat" in self.manifest.get("options", ())
            self._sizes = [
                (shard["documents"], layout.sequences_in(shard), operator.index(shard["tokens"]))
                for shard in self.manifest["shards"]
            ]
        except (KeyError, TypeError) as error:
            raise layout.FORMAT.damaged(path, repr(error)) from None
        self._firsts = list(accumulate((sizes[0] for sizes in self._sizes), initial=0))
        self._mapped = lru_cache(_OPEN_SHARDS)(self._map)
        self._masks = lru_cache(_OPEN_SHARDS)(self._map_mask)
        for number in range(len(self._sizes)):
            self._check(number)

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: SupportsIndex) -> NDArray[Any]:
        number, stretch = self._place(index)
        return self._mapped(number)[0][stretch]

    def labels(self, index: SupportsIndex, /) -> NDArray[np.int64]:
        """A document's ids as the targets of training: in a chat, -100 outside the mask."""
        number, stretch = self._place(index)
        labels = self._mapped(number)[0][stretch].astype(np.int64)
        if self._has_masks:
            labels[self._masks(number)[stretch] == 0] = IGNORED_LABEL
        return labels

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.__getitem__, range(len(self)))

    def tokens(self, shard: int, /) -> NDArray[Any]:
        """All the ids of one shard, end to end."""
        return self._mapped(range(len(self._sizes))[shard])[0]

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self._folder,)

    def __repr__(self) -> str:
        return f"<Pack: {len(self):,} documents in {str(self._folder)!r}>"

    def _place(self, index: SupportsIndex) -> tuple[int, slice]:
        """A document's shard, and where in it its ids are."""
        at = operator.index(index)
        if not -len(self) <= at < len(self):
            raise IndexError(f"there is no document {at} in a pack of {len(self):,}")
        at %= len(self)
        number = bisect_right(self._firsts, at) - 1
        ids, lengths, offsets, firsts = self._mapped(number)
        at -= self._firsts[number]
        last = firsts[at + 1] - 1
        start, last_start = offsets[firsts[at]] // ids.itemsize, offsets[last] // ids.itemsize
        return number, slice(start, last_start + lengths[last])

    def _check(self, number: int) -> None:
        documents, sequences, tokens = self._sizes[number]
        sizes = tokens * self._dtype.itemsize, layout.index_size(sequences, documents)
        files = list(zip(layout.shard_paths(self._folder, number), sizes, strict=True))
        files += [(layout.mask_path(self._folder, number), tokens)] * self._has_masks
        for path, size in files:
            if (found := path.stat().st_size) != size:
                raise ValueError(
                    f"{path} has {found:,} bytes, and the manifest says {size:,}. "
                    "Copy it again, or pack again"
                )

    def _map_mask(self, number: int) -> NDArray[Any]:
        path, tokens = layout.mask_path(self._folder, number), self._sizes[number][2]
        return np.memmap(path, layout.MASK, "r") if tokens else np.empty(0, layout.MASK)

    def _map(self, number: int) -> tuple[NDArray[Any], ...]:
        _, sequences, tokens = self._sizes[number]
        data, index = layout.shard_paths(self._folder, number)
        # An empty file cannot be mapped.
        ids = np.memmap(data, self._dtype, "r") if tokens else np.empty(0, self._dtype)
        columns = np.memmap(index, mode="r", offset=layout.HEADER_SIZE).data
        lengths = np.frombuffer(columns, layout.LENGTH, sequences)
        numbers = np.frombuffer(columns, layout.OFFSET, offset=lengths.nbytes)
        return np.asarray(ids), lengths, numbers[:sequences], numbers[sequences:]
