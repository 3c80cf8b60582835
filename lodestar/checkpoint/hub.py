"""A hub repository at one commit, through huggingface_hub and its cache."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.file_download import repo_folder_name

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.json_text import check_size
from lodestar.limits import Limits

_SIGN_IN = "sign in with `hf auth login` or set HF_TOKEN"
_LISTING_SECONDS = 30
_REFUSED = (401, 403, 404)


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
            self.names = [path.relative_to(self._snapshot).as_posix() for path in files]

    def path(self, name: str) -> Path:
        """Where one of `names` lies in the cache, once it is downloaded."""
        if self._snapshot:
            return self._snapshot / name
        cached = huggingface_hub.try_to_load_from_cache(self._repo, name, revision=self._revision)
        if isinstance(cached, str) and self._commit in Path(cached).parts:
            return Path(cached)
        try:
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
                f"which can change the ids. Load it once online, or pass {self._snapshot}."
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


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
