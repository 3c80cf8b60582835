"""Finds the bytes of any source: a file, a folder, a hub id, bytes, a stream or a built-in."""

import os
from pathlib import Path
from typing import NamedTuple, Protocol

from lodestar.errors import Refusal
from lodestar.limits import Limits
from lodestar.readers.faults import show
from lodestar.readers.json_text import check_size

# What is looked for in a folder, in order of preference.
FILE_NAMES = ("tokenizer.json",)

_EXTENSIONS = (".json", ".model", ".spm", ".gguf", ".tiktoken", ".txt", ".bpe", ".gz")
_BUILTIN = Path(__file__).parents[1] / "builtin"
_CHUNK = 2**20


class Stream(Protocol):
    """Anything that gives bytes when read."""

    def read(self, size: int, /) -> bytes: ...


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Stream


class Located(NamedTuple):
    """A source's content, what messages call it, and the folder that it lies in, if any."""

    data: bytes
    name: str = ""
    folder: Path | None = None


def locate(
    source: Source | None,
    /,
    *,
    limits: Limits | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
) -> Located:
    """Read a source, and never more than one byte past `max_file_bytes` of it."""
    limits = limits or Limits()
    if source is None:
        raise Refusal("no-source", "", "the source is None. Pass a path, a hub id or bytes.")
    if isinstance(source, bytes | bytearray | memoryview):
        check_size(memoryview(source).nbytes, limits)
        return Located(bytes(source))
    if isinstance(source, str) and source.startswith("builtin:"):
        return _builtin(source, limits)
    if isinstance(source, str) and is_hub_id(source):
        from lodestar.loading.hub import download

        path = download(source, FILE_NAMES[0], limits, revision=revision, subfolder=subfolder)
        return Located(_read_file(path, source, limits), source, path.parent)
    if isinstance(source, str | os.PathLike):
        path = _file_at(Path(source).expanduser(), subfolder)
        return Located(_read_file(path, str(path), limits), str(path), path.parent)
    if not hasattr(source, "read"):
        kind = type(source).__name__
        raise TypeError(f"a source is a path, a hub id, bytes or a binary stream, not {kind}")
    name = name if isinstance(name := getattr(source, "name", ""), str) else ""
    return Located(_read_stream(source, name, limits), name)


def is_hub_id(source: str) -> bool:
    """Whether a string names a repository: it must not be, or look like, a path."""
    if not source or source.lstrip().startswith("{"):
        raise ValueError(
            f"{show(source)} is neither a path nor a hub id. For JSON text, use lodestar.loads."
        )
    return not (
        source.startswith((".", "/", "~"))
        or source.lower().endswith((*_EXTENSIONS, "/"))
        or source.count("/") > 1
        or "\\" in source
        or os.path.lexists(source)
    )


def _file_at(path: Path, subfolder: str | None) -> Path:
    if not path.is_dir():
        return path
    folder = path / (subfolder or "")
    present = {entry.name.lower(): entry for entry in sorted(folder.iterdir())}
    for name in FILE_NAMES:
        if name in present:
            return present[name]
    raise FileNotFoundError(f"the folder {folder} has no {' or '.join(FILE_NAMES)}.")


def _builtin(source: str, limits: Limits) -> Located:
    paths = {
        f"builtin:{path.name.removesuffix('.gz').removesuffix('.json')}": path
        for path in (*_BUILTIN.glob("*.json.gz"), *_BUILTIN.glob("*.json"))
    }
    if source not in paths:
        raise FileNotFoundError(
            f"there is no {show(source)}. Built in: {', '.join(sorted(paths))}."
        )
    if paths[source].suffix == ".json":
        return Located(_read_file(paths[source], source, limits), source)
    import gzip

    with gzip.open(paths[source]) as stream:
        return Located(_read_stream(stream, source, limits), source)


def _read_file(path: Path, name: str, limits: Limits) -> bytes:
    with path.open("rb") as file:
        return _read_stream(file, name, limits, os.fstat(file.fileno()).st_size)


def _read_stream(stream: Stream, name: str, limits: Limits, expected: int = 0) -> bytes:
    """A pipe or a device has no size to go by, and may have no end."""
    chunks: list[bytes] = []
    size = 0
    while True:
        check_size(max(size, expected), limits, name)
        chunk = stream.read(min(max(expected - size, _CHUNK), limits.max_file_bytes + 1 - size))
        if not isinstance(chunk, bytes | bytearray):
            raise TypeError("the stream must block and give bytes: open it with mode 'rb'")
        if not chunk:
            return b"".join(chunks)
        chunks.append(chunk)
        size += len(chunk)
