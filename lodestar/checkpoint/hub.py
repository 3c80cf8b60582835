"""A hub repository at one commit, through huggingface_hub and its cache."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.file_download import http_get, repo_folder_name
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from lodestar._util.files import write_atomically
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.gguf.metadata import metadata_within
from lodestar.formats.interface import naming
from lodestar.formats.json_text import check_size
from lodestar.limits import Limits

_SIGN_IN = "sign in with `hf auth login` or set HF_TOKEN"
_LISTING_SECONDS = 30
_REFUSED = (401, 403, 404)
# Under the GGUF file's own name, other programs would take its start for the whole.
_START = ".metadata"


class _Complete(Exception):
    """Ends a download, and carries what was wanted of it."""


class _GgufStart(io.BytesIO):
    """Takes a download until it holds the metadata."""

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self._limits = limits

    def write(self, data: Any, /) -> int:
        count = super().write(data)
        if (metadata := metadata_within(self.getvalue(), self._limits)) is not None:
            raise _Complete(metadata)
        check_size(self.tell(), self._limits)
        return count


class Repository:
    """The files of a revision: those that the hub lists or, if it is out of reach, those cached.

    `expected` are asked for one by one where a mirror serves files and no listing. Each failure
    is an OSError that says what to do.
    """

    def __init__(
        self, repo: str, revision: str | None, limits: Limits, expected: Iterable[str]
    ) -> None:
        self._repo, self._revision, self._limits = repo, revision, limits
        self._snapshot: Path | None = None
        self._is_listed = True
        try:
            self._commit, self.names = self._ask(expected)
        except errors.HFValidationError:
            raise FileNotFoundError(
                f"{show(repo)} is no file or folder, nor a valid hub id."
            ) from None
        except Exception as error:  # which ones the network raises depends on the library's version
            self._snapshot = None if _status(error) in _REFUSED else self._cached_snapshot()
            if self._snapshot is None:
                raise self._explained(error) from error
            files = (path for path in self._snapshot.rglob("*") if not path.is_dir())
            cached = (path.relative_to(self._snapshot).as_posix() for path in files)
            self.names = list({name.removesuffix(_START) for name in cached})

    def path(self, name: str, *, any_size: bool = False) -> Path:
        """Where one of `names` lies in the cache, once downloaded. Of a GGUF, its metadata."""
        if self._snapshot:
            start = self._snapshot / (name + _START)
            return start if start.exists() else self._snapshot / name
        cached = huggingface_hub.try_to_load_from_cache(self._repo, name, revision=self._revision)
        if isinstance(cached, str) and self._commit in Path(cached).parts:
            return Path(cached)
        try:
            if name.lower().endswith(".gguf"):
                return self._gguf_start(name)
            if not any_size:
                check_size(self._metadata(name).size or 0, self._limits, self._repo)
            # Asking by the revision's name records its commit, which an offline load goes by.
            path = Path(huggingface_hub.hf_hub_download(self._repo, name, revision=self._revision))
            if self._commit in path.parts:
                return path
            return Path(huggingface_hub.hf_hub_download(self._repo, name, revision=self._commit))
        except Refusal:
            raise
        except Exception as error:
            raise self._explained(error, name) from error

    def _gguf_start(self, name: str) -> Path:
        root, commit = self._cache(), str(self._commit)
        path = root / "snapshots" / commit / (name + _START)
        if root.resolve() / "snapshots" not in path.resolve().parents:
            raise ValueError(f"{show(name)} lies outside the repository")
        if not path.exists():
            _store(path, self._gguf_metadata(name))
        ref = root / "refs" / (self._revision or "main")
        if self._revision != commit and not (ref.is_file() and ref.read_text() == commit):
            _store(ref, commit.encode())
        return path

    def _gguf_metadata(self, name: str) -> bytes:
        url = huggingface_hub.hf_hub_url(self._repo, name, revision=self._commit)
        start = _GgufStart(self._limits)
        try:
            with naming(f"{self._repo}/{name}"):
                http_get(url, start, headers=build_hf_headers(), displayed_filename=name)
        except _Complete as complete:
            return bytes(complete.args[0])
        return start.getvalue()

    def has(self, name: str) -> bool:
        """Whether there is such a file, expected or not."""
        try:
            return name in self.names or not (self._is_listed or self._commit_of(name) is None)
        except Exception as error:
            raise self._explained(error) from error

    def confirm_absent(self, name: str) -> None:
        """Raise unless a file that is not among `names` is known to be none of the repository's."""
        commit = self._snapshot.name if self._snapshot else str(self._commit)
        mark = self._cache() / ".no_exist" / commit / name
        if not self._snapshot:
            with suppress(OSError):  # a cache may be read-only
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
        elif not mark.exists():
            raise ConnectionError(
                f"the hub cannot be reached, and the cache has {self._repo} without its {name}, "
                f"on which the ids can depend. Load it once online, or pass {self._snapshot}."
            )

    def _ask(self, expected: Iterable[str]) -> tuple[str | None, list[str]]:
        """The commit and its files."""
        try:
            info = huggingface_hub.HfApi().model_info(
                self._repo, revision=self._revision, timeout=_LISTING_SECONDS
            )
        except (errors.GatedRepoError, errors.RevisionNotFoundError):
            raise
        except errors.HfHubHTTPError:
            commits = {name: commit for name in expected if (commit := self._commit_of(name))}
            if not commits:
                raise
            self._is_listed = False
            return next(iter(commits.values())), list(commits)
        return info.sha, [file.rfilename for file in info.siblings or ()]

    def _commit_of(self, name: str) -> str | None:
        try:
            return self._metadata(name).commit_hash
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            raise
        except errors.HfHubHTTPError as error:
            if _status(error) == 404:
                return None
            raise

    def _metadata(self, name: str) -> huggingface_hub.HfFileMetadata:
        url = huggingface_hub.hf_hub_url(self._repo, name, revision=self._revision)
        return huggingface_hub.get_hf_file_metadata(url)

    def _cache(self) -> Path:
        return Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=self._repo, repo_type="model"))

    def _cached_snapshot(self) -> Path | None:
        root, revision = self._cache(), self._revision or "main"
        ref = root / "refs" / revision
        snapshot = root / "snapshots" / (ref.read_text().strip() if ref.is_file() else revision)
        return snapshot if snapshot.is_dir() else None

    def _explained(self, error: Exception, name: str = "") -> OSError:
        repo, status = self._repo, _status(error)
        cause = f"HTTP {status}" if status else type(error).__name__
        if isinstance(error, errors.GatedRepoError):
            return PermissionError(
                f"{repo} is gated. Ask for access on its hub page, then {_SIGN_IN}."
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return FileNotFoundError(f"{repo} has no revision {show(self._revision)} on the hub.")
        if isinstance(error, OSError) and error.filename:
            return OSError(error.errno, f"cannot store {repo}: {error.strerror}", error.filename)
        if name:
            return ConnectionError(
                f"{repo} lists {name}, but it could not be downloaded ({cause}). Try again."
            )
        if status in _REFUSED:
            return FileNotFoundError(
                f"{repo} is no file or folder here, and the hub shows no such model. "
                f"Check the spelling; if it is private, {_SIGN_IN}."
            )
        return ConnectionError(
            f"{repo} is no file or folder here and is not cached, and the hub cannot be reached "
            f"({cause}). Check the network and HF_HUB_OFFLINE, or pass a local path."
        )


def _store(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data, overwrite=True)


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
