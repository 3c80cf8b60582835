"""Finds the bytes of any source: a file, a folder, a hub id, bytes, a stream or a built-in."""

import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.json_text import check_size
from lodestar.formats.recipe import Recipe
from lodestar.limits import Limits

# What is looked for in a folder or on the hub, in order of preference.
FILE_NAMES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "vocab.json",
    "vocab.txt",
)
GGUF_MAGIC = b"GGUF"

# Failing those names, a folder's one file of such a kind.
_LONE_EXTENSIONS = (".gguf", ".tiktoken", ".model", ".spm")
_EXTENSIONS = (".json", ".model", ".spm", ".gguf", ".tiktoken", ".txt", ".bpe", ".gz")
_BUILTIN = Path(__file__).parents[1] / "builtin"
_CHUNK = 2**20


class Stream(Protocol):
    """Anything that gives bytes when read."""

    def read(self, size: int, /) -> bytes: ...


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Stream
RecipeSource = Recipe | str | os.PathLike[str]


class Located(NamedTuple):
    """A source's content, what messages call it, and the folder that it lies in, if any.

    `data` is unpacked if it was gzipped, and of a GGUF file it is the metadata alone. `beside`
    reads a neighbour by its name, if there is one. `recipe` is the caller's.
    """

    data: bytes
    name: str = ""
    folder: Path | None = None
    file_name: str = ""
    beside: Callable[[str], "Located | None"] = lambda _: None
    recipe: Recipe | Path | None = None


def locate(
    source: Source | None,
    /,
    *,
    limits: Limits | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    recipe: RecipeSource | None = None,
) -> Located:
    """Read a source, and never more than one byte past `max_file_bytes` of it."""
    limits = limits or Limits()
    if not isinstance(recipe, Recipe | str | os.PathLike | None):
        raise TypeError(f"a recipe is a lodestar.Recipe or a path, not {type(recipe).__name__}")
    located = _find(source, limits, revision, subfolder)
    if located.data.startswith(b"\x1f\x8b"):
        located = located._replace(data=_unpacked(located, limits))
    return located._replace(recipe=recipe if isinstance(recipe, Recipe | None) else Path(recipe))


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name on a refusal that has none."""
    try:
        yield
    except Refusal as refusal:
        name = refusal.source or source
        raise Refusal(refusal.rule, refusal.where, refusal.reason, name) from None


def _find(
    source: Source | None, limits: Limits, revision: str | None, subfolder: str | None
) -> Located:
    if source is None:
        raise Refusal("no-source", "", "the source is None. Pass a path, a hub id or bytes.")
    if isinstance(source, bytes | bytearray | memoryview):
        check_size(memoryview(source).nbytes, limits)
        return Located(bytes(source))
    if isinstance(source, str) and source.startswith("builtin:"):
        return _builtin(source, limits)
    if isinstance(source, str) and is_hub_id(source):
        return _on_hub(source, limits, revision, subfolder, *FILE_NAMES)
    if isinstance(source, str | os.PathLike):
        return _on_disk(_file_at(Path(source).expanduser(), subfolder), limits)
    if not hasattr(source, "read"):
        kind = type(source).__name__
        raise TypeError(f"a source is a path, a hub id, bytes or a binary stream, not {kind}")
    name = name if isinstance(name := getattr(source, "name", ""), str) else ""
    return Located(_read_stream(source, name, limits), name, file_name=Path(name).name)


def _on_disk(path: Path, limits: Limits) -> Located:
    def beside(name: str) -> Located | None:
        found = path.with_name(name)
        if not os.path.isfile(found):  # noqa: PTH113, as Path's raises on a name that is too long
            found = _listing(path.parent).get(name.lower(), found)
        return _on_disk(found, limits) if os.path.isfile(found) else None  # noqa: PTH113

    return Located(_read_file(path, str(path), limits), str(path), path.parent, path.name, beside)


def _on_hub(
    repo: str, limits: Limits, revision: str | None, subfolder: str | None, *names: str
) -> Located:
    """The first of these files that the repository has."""
    from lodestar.checkpoint.hub import AbsentFile, download

    fetch = partial(_on_hub, repo, limits, revision, subfolder)

    def beside(name: str) -> Located | None:
        try:
            return fetch(name)
        except AbsentFile:
            return None

    try:
        path = download(repo, names[0], limits, revision=revision, subfolder=subfolder)
    except AbsentFile:
        if other := next(filter(None, map(beside, names[1:])), None):
            return other
        raise
    return Located(_read_file(path, repo, limits), repo, path.parent, names[0], beside)


def _unpacked(located: Located, limits: Limits) -> bytes:
    import gzip

    try:
        return _read_stream(gzip.GzipFile(fileobj=io.BytesIO(located.data)), located.name, limits)
    except (EOFError, OSError, zlib.error) as error:
        reason = f"the file cannot be unpacked ({error}). Download it again."
        raise Refusal("gzip-invalid", "", reason, located.name) from None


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
    present = _listing(folder)
    for name in FILE_NAMES:
        if name in present:
            return present[name]
    others = [file for name, file in present.items() if name.endswith(_LONE_EXTENSIONS)]
    if len(others) == 1:
        return others[0]
    besides = "and several other vocabularies: name one" if others else "nor any other vocabulary"
    raise FileNotFoundError(f"the folder {folder} has no {FILE_NAMES[0]}, {besides}.")


def _listing(folder: Path) -> dict[str, Path]:
    return {entry.name.lower(): entry for entry in sorted(folder.iterdir())}


def _builtin(source: str, limits: Limits) -> Located:
    paths = {
        f"builtin:{path.name.removesuffix('.gz').removesuffix('.json')}": path
        for path in (*_BUILTIN.glob("*.json.gz"), *_BUILTIN.glob("*.json"))
    }
    if source not in paths:
        raise FileNotFoundError(
            f"there is no {show(source)}. Built in: {', '.join(sorted(paths))}."
        )
    return Located(_read_file(paths[source], source, limits), source)


def _read_file(path: Path, name: str, limits: Limits) -> bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size and file.peek().startswith(GGUF_MAGIC):
            from lodestar.formats.gguf.metadata import metadata_bytes

            with naming(name):
                return metadata_bytes(file, limits)
        return _read_stream(file, name, limits, size)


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
