"""What a corpus argument stands for: files, streams, tables or the documents themselves."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import IO, Any, cast

from lodestar._util.files import PathLike
from lodestar.corpus import folders, formats
from lodestar.corpus.batch import BadRecord
from lodestar.corpus.cluster import Cluster, Result
from lodestar.corpus.storage import RemoteFile, Url, url_of, without_secrets
from lodestar.corpus.text import not_utf8
from lodestar.errors import MissingExtra

# A path, a binary stream or a table; several of those; or an iterable of strings or mappings.
Corpus = PathLike | IO[bytes] | Iterable[Any]

_TABLE_ROWS = 1024
_CHUNKS = {"pandas": "frames", "pyarrow": "tables"}
_NAMES_LOOKED_AT = 100
_REQUESTS_AT_ONCE = 16
_FILES_FOR_A_TASK = 512
_FILE_SUFFIXES = (*formats.BY_SUFFIX, *formats.COMPRESSED_SUFFIXES, ".txt", ".tar", ".tgz", ".zip")


@dataclass(frozen=True, slots=True)
class CorpusSource:
    """One file, stream or object. `format` is None for a stream, which is yet to be looked at."""

    name: str
    content: Any
    format: str | None = None
    size: int | None = None
    """The stored size, if this is a file that can be read again."""
    changed: int | None = None
    """When a local file was written last."""
    origin: str = ""
    """The name of the source that it belongs to: what the user named, such as its folder."""

    def is_here(self) -> bool:
        """Whether this process finds the file as it was when it was listed."""
        try:
            if isinstance(self.content, RemoteFile):
                return self.content.size_now() == self.size
            return _stamp(self.content) == (self.size, self.changed)
        except OSError:
            return False


# A file, after its path inside the folder.
_Found = tuple[str, CorpusSource]


def sources_of(
    corpus: Corpus,
    field: str | None = None,
    format: str | None = None,
    cluster: Cluster | None = None,
) -> list[CorpusSource]:
    """The sources in reading order. A file that cannot be a corpus raises before any is read."""
    if format not in (None, *formats.FORMATS):
        raise ValueError(f"the format is {format!r}; choose from {', '.join(formats.FORMATS)}")
    if cluster is not None and not hasattr(cluster, "map"):
        raise TypeError(
            f"cluster is {type(cluster).__name__}. Give the value of "
            "`with lodestar.ray_cluster(address) as cluster:`"
        )
    lister = _Lister(field, format, cluster)
    if isinstance(corpus, str) or _is_source(corpus):
        return _expanded(corpus, lister)
    if isinstance(corpus, bytes | bytearray):
        raise TypeError("a corpus cannot be bytes. Wrap them in io.BytesIO, or decode them")
    if isinstance(corpus, Mapping):
        raise TypeError(
            f"a corpus cannot be a mapping. Give one of its values: {list(corpus)!r:.80}"
        )
    if hasattr(corpus, "to_pylist"):  # one column of pyarrow's
        corpus = (value.as_py() for value in cast("Any", corpus))
    items = iter(cast("Iterable[Any]", corpus))
    head = []
    for item in islice(items, _NAMES_LOOKED_AT):
        head.append(item)
        if not _is_a_name(item):
            break
    is_lazy = isinstance(corpus, Iterator) and head and hasattr(head[0], "columns")
    if is_lazy and (chunks := _CHUNKS.get(_package_of(head[0]))):
        return [CorpusSource("<iterable>", chain(head, items), chunks, origin="<iterable>")]
    if head and _is_source(head[-1]):
        return [s for item in chain(head, items) for s in _listed(item, lister)]
    if head and _is_a_name(head[-1]):
        first = without_secrets(head[0])
        raise ValueError(
            "strings in a list are documents, but these look like names of files. To read the "
            f"files, write [Path({first!r}), ...]. To take the strings as text, write "
            f"[{{'text': {first!r}}}, ...]"
        )
    return [CorpusSource("<iterable>", chain(head, items), "items", origin="<iterable>")]


def _is_source(item: object) -> bool:
    is_splits = isinstance(item, Mapping) and _package_of(item) == "datasets"
    is_file = hasattr(item, "read") and _package_of(item) != "pandas"  # Its readers give frames.
    return isinstance(item, os.PathLike) or is_file or is_splits or _is_table(item)


def _package_of(item: object) -> str:
    return type(item).__module__.partition(".")[0]


def _is_table(item: object) -> bool:
    return any(hasattr(type(item), name) for name in ("columns", "column_names", "schema"))


def _listed(item: object, lister: "_Lister") -> list[CorpusSource]:
    if not _is_source(item):
        shown = without_secrets(repr(item))
        raise TypeError(
            f"the corpus mixes files with {type(item).__name__} ({shown:.60}). Strings in a list "
            "are documents: name each file with a pathlib.Path"
        )
    return _expanded(item, lister)


def _is_a_name(item: object) -> bool:
    """Whether this is a string that names a file, or is one word that looks like a file's name."""
    if not isinstance(item, str):
        return False
    is_stored = url_of(item) and not item.lower().startswith("http")
    is_name = (is_stored or item.lower().endswith(_FILE_SUFFIXES)) and len(item.split()) == 1
    return is_name or os.path.exists(item)  # noqa: PTH110 (Path.exists raises on long text)


def _expanded(item: Any, lister: "_Lister") -> list[CorpusSource]:
    if not isinstance(item, str | os.PathLike):
        return [replace(each, origin=each.name) for each in _objects(item)]
    if (place := existing(item)) is None:
        return [CorpusSource("<stdin>", sys.stdin.buffer, origin="<stdin>")]
    return lister.files_at(place)


def _objects(item: Any) -> list[CorpusSource]:
    name = f"<{type(item).__name__}>"
    if isinstance(item, Mapping):
        if len(item) > 1:
            raise folders.several_splits(
                name, list(map(str, item)), f"corpus[{next(iter(item))!r}]"
            )
        return [source for split in item.values() for source in _objects(split)]
    if hasattr(item, "read") and not _is_table(item):
        stream = _Encoded(item) if isinstance(item, io.TextIOBase) else item
        return [CorpusSource(str(getattr(item, "name", "<stream>")), stream)]
    if _package_of(item) == "pandas":
        return [CorpusSource(name, [item], "frames")]
    if hasattr(item, "iter_rows"):  # polars
        return [CorpusSource(name, item.iter_rows(named=True), "items")]
    if hasattr(item, "with_format"):  # datasets, which knows best how its rows were selected
        if not hasattr(item, "__len__"):
            return [CorpusSource(name, item.with_format(None), "items")]
        has_transform = item.format["type"] == "custom"
        rows = item if has_transform else item.with_format("arrow").iter(_TABLE_ROWS)
        return [CorpusSource(name, rows, "items" if has_transform else "tables")]
    if hasattr(item, "iter_batches"):  # an open Parquet file
        return [CorpusSource(name, item.iter_batches(_TABLE_ROWS), "tables")]
    if hasattr(item, "to_batches"):
        return [CorpusSource(name, item.to_batches(), "tables")]
    return [CorpusSource(name, [item] if hasattr(item, "num_rows") else item, "tables")]


class _Encoded:
    """A file that was opened as text, as the bytes that every reader takes."""

    def __init__(self, text: io.TextIOBase) -> None:
        self._text = text
        self._spare = io.BytesIO()

    def read(self, size: int) -> bytes:
        if not (data := self._spare.read(size)):
            self._spare = io.BytesIO(self._text.read(size).encode())
        return data or self._spare.read(size)


def existing(name: PathLike) -> Path | Url | None:
    """The file or folder of this name; None for "-", which is stdin."""
    if os.fspath(name) == "-":
        return None
    if text := url_of(name):
        storage, inner = (url := Url(text)).located
        with url.reaching():
            storage.info(inner)
        return url
    path = Path(name).expanduser()
    if not (os.fspath(name) and os.path.exists(path)):  # noqa: PTH110 (as above)
        raise FileNotFoundError(f"{name!s:.200}: there is no such corpus file or folder")
    return path


@dataclass(frozen=True, slots=True)
class _Lister:
    """Finds the files at a place, and what each holds. A `cluster` looks into a large folder's."""

    field: str | None
    format: str | None
    cluster: Cluster | None

    def files_at(self, place: Path | Url) -> list[CorpusSource]:
        if isinstance(place, Url):
            found = {n: file for n, file in place.files().items() if not folders.is_hidden(n)}
            if "" in found:
                return [self._named(_file(str(place), found[""], place))]
            files = {name: _file(f"{place}/{name}", file, place) for name, file in found.items()}
        elif place.is_file():
            return [self._named(_file(str(place), place, place))]
        elif place.is_dir():
            top = len(place.parts)
            files = {"/".join(f.parts[top:]): _file(str(f), f, place) for f in folders.walk(place)}
        else:
            return [CorpusSource(str(place), place, origin=str(place))]
        chosen = folders.choose(str(place), self._seen(list(files.items())))
        return [replace(files[name], format=format) for name, format in chosen.items()]

    def _named(self, file: CorpusSource) -> CorpusSource:
        with blamed(file.name):
            format = format_of(file.name, _head(file.content), self.field, self.format)
        return replace(file, format=format)

    def _seen(self, files: list[_Found]) -> list[folders.Seen]:
        look = partial(_look_at, self.field, self.format)
        if not self.cluster or len(files) <= _FILES_FOR_A_TASK:
            return look(files)
        starts = range(0, len(files), _FILES_FOR_A_TASK)
        tasks = [files[at : at + _FILES_FOR_A_TASK] for at in starts]
        answers = zip(tasks, self.cluster.map(partial(_if_here, look), tasks), strict=True)
        return [each for task, seen in answers for each in seen or look(task)]


def _look_at(field: str | None, format: str | None, files: list[_Found]) -> list[folders.Seen]:
    def look(inner: str, file: CorpusSource) -> folders.Seen:
        with blamed(file.name):
            return folders.look_at(inner, _head(file.content), field, format)

    return _for_each(look, files)


def _if_here(
    look: Callable[[list[_Found]], list[folders.Seen]], files: list[_Found]
) -> list[folders.Seen]:
    """Nothing, if this worker's machine has other files at these paths, or none."""
    return look(files) if all(_for_each(lambda _, file: file.is_here(), files)) else []


def _for_each(job: Callable[[str, CorpusSource], Result], files: list[_Found]) -> list[Result]:
    """Requests to remote storage overlap."""
    if not any(isinstance(file.content, RemoteFile) for _, file in files):
        return list(starmap(job, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(lambda found: job(*found), files))


def _file(name: str, file: Path | RemoteFile, origin: Path | Url) -> CorpusSource:
    """A local path is made absolute, since a worker has another current folder."""
    if isinstance(file, RemoteFile):
        return CorpusSource(name, file, None, file.size, origin=str(origin))
    return CorpusSource(name, file.absolute(), None, *_stamp(file), origin=str(origin))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _head(file: Path | RemoteFile) -> bytes:
    with file.open("rb", formats.HEAD_BYTES) as stored, formats.decompressed(stored) as opened:
        return opened.head


def format_of(name: str, head: bytes, field: str | None, stated: str | None) -> str:
    """The format of a file that the user named, which has to be one that can be read."""
    format = formats.identify(name, head, field, stated)
    if format == formats.BINARY:
        raise ValueError(
            f"it is {formats.not_text(name, head)}. Save its text in UTF-8, as one of "
            f"{', '.join(formats.FORMATS)}"
        )
    if format == "text" and not stated and formats.is_xml(name, head):
        raise ValueError(
            "it is XML. Extract its documents, or pass --format text to take the markup as it is"
        )
    return format


class Unreadable(ValueError):
    """A fault of a whole file, which skipping bad records would turn into nonsense."""


@contextmanager
def blamed(name: str, format: str | None = None) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    failed = f"{name} cannot be read" + (f" as {format}" if format else "")
    try:
        yield
    except (BadRecord, Unreadable, MissingExtra, MemoryError, FileNotFoundError, Warning):
        raise
    except UnicodeDecodeError as error:
        raise Unreadable(f"{failed}: {not_utf8(error, is_placed=False)}") from None
    except Exception as error:  # each decompressor, and pyarrow, has error types of its own
        raise Unreadable(f"{failed}: {without_secrets(str(error))}") from None
