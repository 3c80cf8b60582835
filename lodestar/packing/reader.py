"""Reading a pack: by document, or in rows of one length. Files on a disk are memory-mapped."""

import operator
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from lodestar._util.files import PathLike
from lodestar.chat.encoding import IGNORED_LABEL
from lodestar.packing import layout
from lodestar.packing.store import RemoteArray, store_at
from lodestar.tokenizer.arguments import whole_number

Column = NDArray[Any] | RemoteArray

# Each map holds a file open.
_OPEN_SHARDS = 32


class _Shard(NamedTuple):
    ids: Column
    mask: Column | None
    offsets: Column
    firsts: Column
    """The number of each document's first sequence, and then their count."""


class Pack:
    """The documents of a folder that `pack` wrote: `len(pack)`, and `pack[i]` for one's ids.

    `manifest` is the content of manifest.json. A pickle holds only the folder's path or URL.
    """

    def __init__(self, folder: PathLike, /) -> None:
        self._store = store_at(folder)
        place, found = self._store.place, self._store.sizes()
        if layout.MANIFEST not in found:
            raise FileNotFoundError(
                f"{place} has no {layout.MANIFEST}: it is no pack, or the run that writes it "
                "has not finished"
            )
        path = f"{place}/{layout.MANIFEST}"
        self.manifest = layout.FORMAT.parse(self._store.read(layout.MANIFEST), path)
        try:
            sizes = layout.file_sizes(self.manifest)
        except (KeyError, TypeError) as error:
            raise layout.FORMAT.damaged(path, repr(error)) from None
        for name, size in sizes.items():
            if name not in found:
                raise FileNotFoundError(f"{place}/{name} is missing. Copy it again, or pack again")
            if found[name] != size:
                raise ValueError(
                    f"{place}/{name} has {found[name]:,} bytes, and the manifest says {size:,}. "
                    "Copy it again, or pack again"
                )
        shards, self._dtype = self.manifest["shards"], layout.stored_type(self.manifest["dtype"])
        self._firsts = list(accumulate((shard["documents"] for shard in shards), initial=0))
        self._starts = list(accumulate((shard["tokens"] for shard in shards), initial=0))
        self._sequences = list(map(layout.sequences_in, shards))
        self._has_masks = layout.has_masks(self.manifest)
        self._shard = lru_cache(_OPEN_SHARDS)(self._open)

    def __len__(self) -> int:
        return self._firsts[-1]

    @overload
    def __getitem__(self, index: SupportsIndex) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        shard, stretch = self._place(index)
        return shard.ids[stretch]

    def labels(self, index: SupportsIndex, /) -> NDArray[np.int64]:
        """A document's ids as the targets of training: in a chat, -100 outside the mask."""
        return _labels(*self._place(index))

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[at] for at in range(len(self)))

    def tokens(self, shard: int, /) -> NDArray[Any]:
        """All the ids of one shard, end to end."""
        return self._shard(range(len(self._sequences))[shard]).ids[:]

    def windows(self, length: int, *, labels: bool = False) -> "Windows":
        """All the ids, end to end, in rows of one length. A shorter rest is left out.

        With `labels`, a row is a dict of `input_ids` and `labels`.
        """
        length = whole_number(length, "length", least=1)
        return Windows(self, range(0, self._starts[-1] - length + 1, length), length, bool(labels))

    def __reduce__(self) -> tuple[type[Self], tuple[PathLike]]:
        return type(self), (self._store.place,)

    def __repr__(self) -> str:
        return f"<Pack: {len(self):,} documents in {str(self._store.place)!r}>"

    def _place(self, index: SupportsIndex) -> tuple[_Shard, slice]:
        """A document's shard, and where in it its ids are."""
        at = operator.index(index)
        if not -len(self) <= at < len(self):
            raise IndexError(f"there is no document {at} in a pack of {len(self):,}")
        at %= len(self)
        number = bisect_right(self._firsts, at) - 1
        shard, at = self._shard(number), at - self._firsts[number]
        first, following = shard.firsts[at : at + 2].tolist()
        offsets, width = shard.offsets[first : following + 1].tolist(), self._dtype.itemsize
        stop = offsets[-1] // width if following < self._sequences[number] else None
        return shard, slice(offsets[0] // width, stop)

    def _stretches(self, start: int, stop: int) -> Iterator[tuple[_Shard, slice]]:
        """Where the ids are that lie between two places in all of them."""
        while start < stop:
            number = bisect_right(self._starts, start) - 1
            before, end = self._starts[number], min(stop, self._starts[number + 1])
            yield self._shard(number), slice(start - before, end - before)
            start = end

    def _open(self, number: int) -> _Shard:
        name, array, sequences = (
            layout.shard_name(number),
            self._store.array,
            self._sequences[number],
        )
        tokens = self._starts[number + 1] - self._starts[number]
        documents = self._firsts[number + 1] - self._firsts[number]
        offsets_at = layout.HEADER_SIZE + sequences * layout.LENGTH.itemsize
        firsts_at = offsets_at + sequences * layout.OFFSET.itemsize
        return _Shard(
            array(f"{name}.bin", self._dtype, 0, tokens),
            array(f"{name}.mask", layout.MASK, 0, tokens) if self._has_masks else None,
            array(f"{name}.idx", layout.OFFSET, offsets_at, sequences),
            array(f"{name}.idx", layout.OFFSET, firsts_at, documents + 1),
        )


def _labels(shard: _Shard, stretch: slice) -> NDArray[np.int64]:
    labels = shard.ids[stretch].astype(np.int64)
    if shard.mask is not None:
        labels[shard.mask[stretch] == 0] = IGNORED_LABEL
    return labels


class Windows(Sequence[Any]):
    """What `Pack.windows` gives. Each row is a new array of int64, which torch takes as it is."""

    def __init__(self, pack: Pack, starts: range, length: int, has_labels: bool) -> None:
        self._pack, self._starts, self._length, self._has_labels = pack, starts, length, has_labels

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return Windows(self._pack, self._starts[index], self._length, self._has_labels)
        pieces = [shard.ids[stretch] for shard, stretch in self._row(index)]
        ids = np.concatenate(pieces, dtype=np.int64)
        return {"input_ids": ids, "labels": self.labels(index)} if self._has_labels else ids

    def labels(self, index: SupportsIndex, /) -> NDArray[np.int64]:
        """A row as the targets of training: in a pack of chats, -100 outside the mask."""
        return np.concatenate([_labels(*place) for place in self._row(index)])

    def __repr__(self) -> str:
        return f"<Windows: {len(self):,} rows of {self._length:,} ids>"

    def _row(self, index: SupportsIndex) -> Iterator[tuple[_Shard, slice]]:
        if not -len(self) <= (at := operator.index(index)) < len(self):
            raise IndexError(f"there is no row {at} among {len(self):,}")
        return self._pack._stretches(self._starts[at], self._starts[at] + self._length)
