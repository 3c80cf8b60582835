"""Finding a corpus's files and opening them, decompressed."""

import importlib
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from lodestar._util.files import PathLike
from lodestar.errors import import_extra

Source = PathLike | IO[bytes]
File = Path | IO[bytes]

FORMATS = ("text", "jsonl", "parquet")
_FORMAT_BY_SUFFIX = {
    ".txt": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
}
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY&SY)|(?P<lzma>\xfd7zXZ\0)|(?P<zstd>\x28\xb5\x2f\xfd)"
)


def list_files(sources: Source | Iterable[Source]) -> list[File]:
    """The files in reading order. "-" is stdin; a folder gives all but its hidden files, sorted."""
    files: list[File] = []
    many = [sources] if is_source(sources) else sources
    for source in cast("Iterable[Source]", many):
        if not isinstance(source, str | os.PathLike):
            files.append(source)
        elif os.fspath(source) == "-":
            files.append(sys.stdin.buffer)
        else:
            files += _files_at(Path(source).expanduser())
    return files


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"{path}: there is no such corpus file or folder")
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    ]
    if not found:
        raise FileNotFoundError(f"{path}: the corpus folder holds no files")
    return found


def is_source(item: object) -> bool:
    """Whether this is one path or one binary stream, rather than a collection."""
    is_stream = hasattr(item, "read") and not isinstance(item, io.TextIOBase)
    return is_stream or isinstance(item, str | os.PathLike)


def names_a_file(text: str) -> bool:
    """Whether a string is meant as a path: it exists, or is one word with a corpus extension."""
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on long text, and accepts "")
        return True
    suffixes = (*_FORMAT_BY_SUFFIX, *_COMPRESSED_SUFFIXES)
    return text.lower().endswith(suffixes) and len(text.split()) == 1


def name_of(file: File) -> str:
    """What messages call a file."""
    return str(file if isinstance(file, Path) else getattr(file, "name", "<stream>"))


def format_of(file: File) -> str:
    """The format that a file's extension states; text if it states none."""
    name = Path(name_of(file).lower())
    if name.suffix in _COMPRESSED_SUFFIXES:
        name = name.with_suffix("")
    return _FORMAT_BY_SUFFIX.get(name.suffix, "text")


def stored_size(file: File) -> int | None:
    """The size on disk, unless this is a stream or a pipe."""
    return file.stat().st_size if isinstance(file, Path) and file.is_file() else None


@contextmanager
def opened(file: File) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file as stored, and its decompressed content. A caller's stream is left open."""
    with ExitStack() as stack:
        stored: Any = stack.enter_context(file.open("rb")) if isinstance(file, Path) else file
        if not hasattr(stored, "peek"):
            stored = io.BufferedReader(stored)
            stack.callback(stored.detach)
        signature = _SIGNATURE.match(stored.peek(10))
        if signature is None:
            yield stored, stored
        else:
            yield stored, stack.enter_context(_decompressed(stored, str(signature.lastgroup)))


def _decompressed(stored: IO[bytes], codec: str) -> Any:
    if codec == "zstd":
        module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        return import_extra(module, "zstd").open(stored)
    return importlib.import_module(codec).open(stored)
