"""The files below one folder, on a disk or at a URL. Their names have "/" on every system."""

import glob
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import numpy as np
from numpy.typing import NDArray

from lodestar._util.files import PathLike
from lodestar.corpus.storage import Url, url_of

Chunk = bytes | memoryview

_FLUSHED_AT_ONCE = 1 << 24
# S3 moves an object by copying it, which it does in one request only up to 5 GB.
_LARGEST_MOVE = 1 << 32
_REQUEST_BYTES = 1 << 18


def store_at(folder: PathLike) -> "Store":
    if (text := url_of(folder)) is None:
        return DiskStore(Path(folder).expanduser().absolute())
    url = Url(text)
    return DiskStore(Path(url.located[1])) if text.startswith("file://") else RemoteStore(url)


@dataclass(frozen=True, slots=True)
class DiskStore:
    place: Path
    read_at_once: ClassVar[int] = 1 << 20
    """The bytes to ask for: here, what stays in the processor's cache."""

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The size of each file in a folder, which may be missing."""
        path = self.place / folder
        entries = path.iterdir() if path.is_dir() else ()
        return {entry.name: entry.stat().st_size for entry in entries if entry.is_file()}

    def read(self, name: str, start: int = 0, size: int = -1) -> bytes:
        with (self.place / name).open("rb") as file:
            file.seek(start)
            return file.read(size)

    def array(self, name: str, dtype: np.dtype[Any], start: int, count: int) -> NDArray[Any]:
        """`count` values from the byte `start` on, which are read as they are sliced."""
        if not count:  # An empty file cannot be mapped.
            return np.empty(0, dtype)
        return np.asarray(np.memmap(self.place / name, dtype, "r", start, count))

    def write(self, name: str, chunks: Iterable[Chunk], *, flush: bool = True) -> None:
        """A whole file or none, even if another process is writing the same one."""
        made = self.place / f"{name}.{os.urandom(4).hex()}.part"
        try:
            with made.open("wb") as file:
                file.writelines(_flushing(file, chunks) if flush else chunks)
            made.replace(self.place / name)
        except OSError as error:  # A failed write names no file.
            if error.errno and not error.filename:
                error.filename = str(self.place / name)
            raise
        finally:
            made.unlink(missing_ok=True)

    def move(self, name: str, to: str) -> None:
        (self.place / name).replace(self.place / to)

    def remove(self, name: str) -> None:
        (self.place / name).unlink(missing_ok=True)

    def make_folder(self, name: str) -> None:
        (self.place / name).mkdir(parents=True, exist_ok=True)

    def remove_folder(self, name: str) -> None:
        shutil.rmtree(self.place / name, ignore_errors=True)


def _flushing(file: BinaryIO, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The chunks for a file, which goes to the disk in the background as they are written."""
    with ThreadPoolExecutor(1) as flusher:
        flushes, flushed = list[Future[None]](), 0
        for chunk in chunks:
            yield chunk
            if file.tell() - flushed >= _FLUSHED_AT_ONCE and all(f.done() for f in flushes[-1:]):
                flushes.append(flusher.submit(_flush, file.fileno()))
                flushed = file.tell()
        file.flush()
        os.fsync(file.fileno())
        for each in flushes:
            each.result()


def _flush(descriptor: int) -> None:
    """What is on the disk leaves the system's cache, whose pages then serve the next chunks."""
    os.fsync(descriptor)
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass(frozen=True, slots=True)
class RemoteStore:
    """As a `DiskStore`, but a write that fails may leave a part of its file."""

    place: Url
    read_at_once: ClassVar[int] = 1 << 24

    def sizes(self, folder: str = "") -> dict[str, int]:
        self._call("invalidate_cache", folder)
        try:
            files = [info for info in self._call("ls", folder, True) if info["type"] == "file"]
        except FileNotFoundError:
            return {}
        return {info["name"].rpartition("/")[2]: info["size"] for info in files}

    def read(self, name: str, start: int = 0, size: int = -1) -> bytes:
        storage, _ = self.place.located
        with self.place.reaching(), storage.open(self._path(name), cache_type="none") as file:
            file.seek(start)
            return bytes(file.read() if size < 0 else file.read(size))

    def array(self, name: str, dtype: np.dtype[Any], start: int, count: int) -> "RemoteArray":
        return RemoteArray(self, name, dtype, start, count)

    def write(self, name: str, chunks: Iterable[Chunk], *, flush: bool = True) -> None:
        file = self._call("open", name, "wb")
        try:
            for chunk in chunks:  # What making a chunk raises is no fault of the storage.
                with self.place.reaching():
                    file.write(memoryview(chunk).tobytes())
        finally:
            with self.place.reaching():
                file.close()

    def move(self, name: str, to: str) -> None:
        if (size := self._call("size", name)) <= _LARGEST_MOVE:
            self._call("mv", name, self._path(to))
            return
        step = self.read_at_once
        self.write(to, (self.read(name, at, min(step, size - at)) for at in range(0, size, step)))
        self.remove(name)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._call("rm_file", name)

    def make_folder(self, name: str) -> None:
        self._call("makedirs", name, exist_ok=True)

    def remove_folder(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._call("rm", name, recursive=True)

    def __post_init__(self) -> None:
        if glob.has_magic(self._path("")):
            raise ValueError(f"{self.place} holds *, ? or [, which fsspec takes for a pattern")

    def _path(self, name: str) -> str:
        return f"{self.place.located[1].rstrip('/')}/{name}".rstrip("/")

    def _call(self, method: str, name: str, *arguments: Any, **keywords: Any) -> Any:
        storage, path = self.place.located[0], self._path(name)
        with self.place.reaching():
            return getattr(storage, method)(path, *arguments, **keywords)


Store = DiskStore | RemoteStore


class RemoteArray:
    """Values in a remote file. It reads ahead, so that going through them takes few requests."""

    def __init__(
        self, store: RemoteStore, name: str, dtype: np.dtype[Any], start: int, count: int
    ) -> None:
        self._store, self._name, self._dtype = store, name, dtype
        self._start, self._count = start, count
        self._held = 0, np.empty(0, dtype)

    def __getitem__(self, stretch: slice) -> NDArray[Any]:
        (start, stop, _), (first, values) = stretch.indices(self._count), self._held
        if not first <= start <= stop <= first + len(values):
            width = self._dtype.itemsize
            count = min(max(stop - start, _REQUEST_BYTES // width), self._count - start)
            data = self._store.read(self._name, self._start + start * width, count * width)
            first, values = start, np.frombuffer(data, self._dtype, count)
            if len(data) <= _REQUEST_BYTES:
                self._held = first, values
        return values[start - first : stop - first]
