"""Files at a URL. pyarrow and fsspec reach them, with their own settings for credentials."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode

from lodestar._util.files import PathLike
from lodestar.errors import MissingExtra, import_extra, install_hint

_ARROW_SCHEMES = ("s3://", "gs://", "gcs://", "hdfs://", "viewfs://", "abfs://", "abfss://")
_SCHEME = r"[A-Za-z][\w+.-]+"
_URL = re.compile(rf"(?:\w+::)*{_SCHEME}://")
_URL_IN_A_PATH = re.compile(rf"(?:\w+::)*{_SCHEME}:/")
# A user and a password, or a token alone. Azure's URLs have a container's name in that place.
_PASSWORD = re.compile(r"(?<=://)(?:[^/@\s]*:[^@\s]*|(?<!abfs://)(?<!abfss://)[^/@\s]+)@")
_QUERY = re.compile(r"(://[^?\s]*)\?[^\s'\"]*")
_DENIED = re.compile(r"(?i)access.?denied|invalid.?access.?key|signature.?does.?not.?match")
_REQUEST_BYTES = 1 << 22


def url_of(name: PathLike) -> str | None:
    """The URL that a name is, if it is one. A `Path`, and its text, keep one of two slashes."""
    text = os.fspath(name)
    if _URL.match(text):
        return text
    if not _URL_IN_A_PATH.match(text):
        return None
    if os.path.exists(text.partition("/")[0]):  # noqa: PTH110 (Path.exists raises on long text)
        return None
    return re.sub(r"(?<=\w):/", "://", text).replace("file://", "file:///")


def name_of(place: PathLike) -> str:
    """What a message or a report calls a path or a URL."""
    url = url_of(place)
    return str(Url(url)) if url else os.fspath(place)


def read_bytes(place: PathLike) -> bytes:
    """All of a file, at a path or at a URL."""
    if not (text := url_of(place)):
        return Path(place).expanduser().read_bytes()
    storage, path = (url := Url(text)).located
    with url.reaching():
        return bytes(storage.cat_file(path))


def without_secrets(text: str) -> str:
    """The text, with no password or query in any URL that it holds."""
    return _QUERY.sub(r"\1", _PASSWORD.sub("", text))


@dataclass(frozen=True, repr=False)
class Url:
    """A file or folder in some storage. It prints without its secrets, and pickles unconnected."""

    text: str

    def __fspath__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return without_secrets(self.text).rstrip("/")

    def __reduce__(self) -> tuple[Any, ...]:
        return Url, (self.text,)

    @cached_property
    def located(self) -> tuple[Any, str]:
        """The storage, with fsspec's interface, and the path in it."""
        import fsspec
        from fsspec.implementations.arrow import ArrowFSWrapper

        with self.reaching():
            if _goes_to_arrow(self.text):
                arrow = import_extra("pyarrow.fs", "parquet").FileSystem
                storage, path = arrow.from_uri(_with_endpoint(self.text))
                return ArrowFSWrapper(storage, skip_instance_cache=True), path
            try:
                storage, path = fsspec.core.url_to_fs(self.text)
            except ImportError as error:
                is_arrows = self.text.startswith(_ARROW_SCHEMES)
                hint = install_hint("pyarrow", "parquet") if is_arrows else error
                raise MissingExtra(f"{self}: {hint}") from None
            storage.invalidate_cache()
            return storage, path

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Turn what a storage's client raises, which may quote the URL, into an OSError."""
        try:
            yield
        except (MissingExtra, MemoryError):
            raise
        except FileNotFoundError:
            raise FileNotFoundError(f"{self}: there is no such file or folder") from None
        except Exception as error:  # each client has error types of its own
            cause = without_secrets(str(error).replace(self.text, str(self)))
            if _DENIED.search(cause):
                cause = f"the credentials are wrong, or give no access to it. {cause}"
            raise OSError(f"{self} cannot be reached: {cause}") from None

    def files(self) -> dict[str, "RemoteFile"]:
        """The files below this folder, by their sorted paths in it. A file has itself, as ""."""
        storage, path = self.located
        with self.reaching():
            if (info := storage.info(path))["type"] != "directory":
                return {"": RemoteFile(self, path, info["size"])}
            found = storage.find(path, detail=True)
        top = len(info["name"].rstrip("/"))
        return {
            name[top:].lstrip("/"): RemoteFile(self, name, found[name]["size"])
            for name in sorted(found, key=lambda name: name.split("/"))
            if not name.endswith("/")
        }


def _goes_to_arrow(url: str) -> bool:
    return url.startswith(_ARROW_SCHEMES) and find_spec("pyarrow") is not None


def _with_endpoint(url: str) -> str:
    """pyarrow asks Amazon where a bucket is, unless it is told that another server has it."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if not (endpoint and url.startswith("s3://")) or "endpoint_override=" in url:
        return url
    return url + ("&" if "?" in url else "?") + urlencode({"endpoint_override": endpoint})


@dataclass(frozen=True, slots=True)
class RemoteFile:
    """A file at or below a URL, which opens as a `Path` does."""

    url: Url
    path: str
    size: int | None

    def __repr__(self) -> str:
        return without_secrets(self.path)

    def open(self, mode: str, buffering: int = _REQUEST_BYTES) -> IO[bytes]:
        storage, _ = self.url.located
        with self.url.reaching():
            if _goes_to_arrow(self.url.text):  # An older fsspec's wrapper cannot be buffered.
                return io.BufferedReader(storage.fs.open_input_file(self.path), buffering)
            return io.BufferedReader(storage.open(self.path, mode, buffering), buffering)

    def size_now(self) -> int | None:
        storage, _ = self.url.located
        with self.url.reaching():
            size: int | None = storage.size(self.path)
        return size
