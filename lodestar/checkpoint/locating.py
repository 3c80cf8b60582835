"""Finds the bytes of any source: a file, a folder, a hub id, bytes, a stream or a built-in."""

import io
import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from lodestar._util.files import unfinished
from lodestar._util.printable import quoted, show
from lodestar.checkpoint.directory import Directory, HubDirectory, LocalDirectory
from lodestar.checkpoint.side_files import MODEL_CONFIG, TOKENIZER, TOKENIZER_CONFIG, SideFiles
from lodestar.errors import Refusal
from lodestar.formats import table
from lodestar.formats.interface import File, naming
from lodestar.formats.json_text import check_size
from lodestar.formats.recipe import SUFFIX, Recipe
from lodestar.limits import Limits

# Named by itself, any other file stands alone: it says all that its own program goes by.
_PART_OF_A_CHECKPOINT = (TOKENIZER, "vocab.json", "merges.txt", "vocab.txt")
_BUILTIN = Path(__file__).parents[1] / "builtin"
_CHUNK = 2**20
_HUB = "hf://"
_GGUF = ".gguf"


class Stream(Protocol):
    """Anything that gives bytes when read."""

    def read(self, size: int, /) -> bytes: ...


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Stream
RecipeSource = Recipe | str | os.PathLike[str]


class Located(NamedTuple):
    """A source's content, what messages call it, and the folder that it lies in, if any.

    `data` is unpacked if it was gzipped, and of a GGUF file it is the metadata alone. `directory`
    holds its neighbours. `recipe` is the caller's. `is_whole` says that the source is a folder or
    a hub id.
    """

    data: bytes
    name: str = ""
    folder: Path | None = None
    file_name: str = ""
    directory: Directory | None = None
    recipe: Recipe | Path | None = None
    side_files: SideFiles = SideFiles()
    is_whole: bool = False

    @property
    def file(self) -> File:
        """The file as a format's reader takes it."""
        return File(self.data, self.name, self.file_name)

    def beside(self, name: str) -> "Located | None":
        """A neighbour, if there is one of this name."""
        if self.directory is None or (found := self.directory.find(name)) is None:
            return None
        return _in_directory(self.directory, found)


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
    if notice := unfinished(located.data):
        raise Refusal("not-json", "", notice, located.name)
    return located._replace(
        recipe=recipe if isinstance(recipe, Recipe | None) else Path(recipe),
        side_files=_with_own_config(located, limits),
    )


def _with_own_config(located: Located, limits: Limits) -> SideFiles:
    """Some formats hold their token roles and chat templates within."""
    files = dict(located.side_files.files)
    for row in table.FORMATS:
        if row.has_config and row.start and re.match(row.start, located.data):
            try:
                if config := row.config(located.file, limits):
                    files.setdefault(TOKENIZER_CONFIG, json.dumps(config, indent=2).encode())
            except Refusal as refusal:
                files.setdefault(TOKENIZER_CONFIG, refusal.reason.rstrip("."))
    return SideFiles.of(files)


def _find(
    source: Source | None, limits: Limits, revision: str | None, subfolder: str | None
) -> Located:
    if source is None:
        raise Refusal("no-source", "", "the source is None. Pass a path, a hub id or bytes.")
    if isinstance(source, str) and source.startswith(_HUB) and not subfolder:
        return _hub_file(source, revision, limits)
    if isinstance(source, str) and not source.startswith("builtin:") and is_hub_id(source):
        expected = table.FILE_NAMES + table.PARTNER_NAMES
        return _checkpoint(HubDirectory(source, revision, subfolder, limits, expected))
    if revision is not None:
        raise ValueError(
            f"revision {show(revision)} needs a hub id, and {_called(source)} is none."
        )
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
        return _checkpoint(LocalDirectory(Path(source).expanduser() / (subfolder or ""), limits))
    if subfolder:
        raise ValueError(
            f"subfolder {show(subfolder)} needs a folder or a hub id, "
            f"and {_called(source)} is neither."
        )
    if isinstance(source, bytes | bytearray | memoryview):
        check_size(memoryview(source).nbytes, limits)
        return Located(bytes(source))
    if isinstance(source, str) and source.startswith("builtin:"):
        return _builtin(source, limits)
    if isinstance(source, str | os.PathLike):
        return _named_file(Path(source).expanduser(), limits)
    if not hasattr(source, "read"):
        kind = type(source).__name__
        raise TypeError(f"a source is a path, a hub id, bytes or a binary stream, not {kind}")
    name = name if isinstance(name := getattr(source, "name", ""), str) else ""
    return Located(_read_stream(source, name, limits), name, file_name=Path(name).name)


def _called(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "this source"


def _checkpoint(directory: Directory) -> Located:
    # The side files come first, so that a cache which holds the vocabulary holds them too.
    side_files = directory.side_files()
    located = _in_directory(directory, _vocabulary_in(directory, side_files))
    stands_alone = located.file_name.lower().endswith((TOKENIZER, _GGUF))
    if isinstance(directory, HubDirectory) and not stands_alone:
        for name in TOKENIZER_CONFIG, MODEL_CONFIG:
            if not directory.find(name):
                directory.confirm_absent(name)
    return located._replace(side_files=side_files, is_whole=True)


def _named_file(path: Path, limits: Limits) -> Located:
    directory = LocalDirectory(path.parent, limits)
    located = _in_directory(directory, path.name)
    if path.name.lower() in _PART_OF_A_CHECKPOINT:
        return located._replace(side_files=directory.side_files())
    return located


def _hub_file(source: str, revision: str | None, limits: Limits) -> Located:
    """One file of a repository, of a kind that needs no config."""
    place = re.fullmatch(rf"{_HUB}(\w[\w.-]*(?:/[^./\\][^/\\]*){{2,}})", source)
    if not (place and source.lower().endswith(table.LONE_EXTENSIONS)):
        raise ValueError(
            f"{show(source)} is not {_HUB}ORG/REPO/FILE, with a file that ends in one of "
            f"{', '.join(table.LONE_EXTENSIONS)}. For a whole repository, write ORG/REPO."
        )
    owner, repo, *folders, name = place[1].split("/")
    expected = name, name + SUFFIX
    directory = HubDirectory(f"{owner}/{repo}", revision, "/".join(folders), limits, expected)
    if (found := directory.find(name)) is None:
        directory.confirm_absent(name)
        raise FileNotFoundError(f"{directory.name} has no {name}.")
    return _in_directory(directory, found)


def _in_directory(directory: Directory, name: str) -> Located:
    path = directory.path(name)
    called = str(path) if isinstance(directory, LocalDirectory) else f"{directory.name}/{name}"
    data = _read_file(path, called, directory.limits)
    return Located(data, called, path.parent, Path(name).name, directory)


def _unpacked(located: Located, limits: Limits) -> bytes:
    import gzip

    try:
        return _read_stream(gzip.GzipFile(fileobj=io.BytesIO(located.data)), located.name, limits)
    except (EOFError, OSError, zlib.error) as error:
        reason = f"the file cannot be unpacked ({error}). Download it again."
        raise Refusal("gzip-invalid", "", reason, located.name) from None


def is_hub_id(source: str) -> bool:
    """Whether a string names a whole repository: it must not be, or look like, a path."""
    if not source or source.lstrip().startswith("{"):
        raise ValueError(
            f"{show(source)} is neither a path nor a hub id. For JSON text, use lodestar.loads."
        )
    return not (
        source.startswith((".", "/", "~"))
        or source.lower().endswith((*table.EXTENSIONS, "/"))
        or source.count("/") > 1
        or "\\" in source
        or os.path.lexists(source)
    )


def _vocabulary_in(directory: Directory, side_files: SideFiles) -> str:
    """As in transformers, the file of the configs' class comes after three that any class takes."""
    if known := directory.find(TOKENIZER):
        return known
    from lodestar.checkpoint.families import family_of
    from lodestar.checkpoint.quantisations import distinct_vocabularies

    names = list(table.FILE_NAMES)
    with suppress(Refusal):  # reading raises it, if it needs that config
        if family := family_of(side_files):
            names.insert(names.index("tokenizer.model") + 1, family.file)
    if known := next(filter(None, map(directory.find, names)), None):
        return known
    others = [name for name in directory.names if name.lower().endswith(table.LONE_EXTENSIONS)]
    ggufs = [name for name in others if name.lower().endswith(_GGUF)]
    others = [name for name in others if name not in ggufs]
    others += distinct_vocabularies(directory, ggufs)
    others = others or distinct_vocabularies(directory, directory.nested(_GGUF))
    if len(others) == 1:
        return others[0]
    scheme = _HUB if isinstance(directory, HubDirectory) else ""
    example = quoted(f"{scheme}{directory.name}/{min(others, default='')}")
    several = f"and several other vocabularies: name one, such as {example}"
    besides = several if others else "nor any other vocabulary"
    raise FileNotFoundError(f"{directory.name} has no {TOKENIZER}, {besides}.")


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
        with naming(name):
            if size and (head := table.head(file, limits)) is not None:
                return head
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
