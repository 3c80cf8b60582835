"""Fetches one file of a hub repository, through huggingface_hub and its cache."""

from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from lodestar._util.printable import show
from lodestar.formats.json_text import check_size
from lodestar.limits import Limits


class AbsentFile(FileNotFoundError):
    """The repository is there, and the file is not."""


def download(
    repo: str, name: str, limits: Limits, *, revision: str | None, subfolder: str | None
) -> Path:
    """The file's path in the cache. Each failure is an OSError that says what to do."""
    name = f"{subfolder.strip('/')}/{name}" if subfolder else name
    try:
        url = huggingface_hub.hf_hub_url(repo, name, revision=revision)
    except errors.HFValidationError:
        raise FileNotFoundError(f"{show(repo)} is no file or folder, nor a valid hub id.") from None
    try:
        check_size(huggingface_hub.get_hf_file_metadata(url).size or 0, limits, repo)
        return Path(huggingface_hub.hf_hub_download(repo, name, revision=revision))
    except ValueError:
        raise
    except Exception as error:  # which errors the network raises depends on the library's version
        cached = huggingface_hub.try_to_load_from_cache(repo, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        raise _explained(error, repo, name, revision) from error


def _explained(error: Exception, repo: str, name: str, revision: str | None) -> OSError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    sign_in = "sign in with `hf auth login` or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return PermissionError(f"{repo} is gated. Ask for access on its hub page, then {sign_in}.")
    if isinstance(error, errors.RevisionNotFoundError):
        return FileNotFoundError(f"{repo} has no revision {show(revision)} on the hub.")
    if isinstance(error, errors.EntryNotFoundError) and status:
        return AbsentFile(f"{repo} has no {name} on the hub. Is it in a subfolder?")
    if status in (401, 403, 404):
        return FileNotFoundError(
            f"{repo} is no file or folder here, and the hub shows no such model. "
            f"Check the spelling; if it is private, {sign_in}."
        )
    if isinstance(error, OSError) and error.filename:
        return OSError(error.errno, f"cannot store {repo}: {error.strerror}", error.filename)
    return ConnectionError(
        f"{repo} is no file or folder here and is not cached, and the hub cannot be reached "
        f"({f'HTTP {status}' if status else type(error).__name__}). "
        "Check the network and HF_HUB_OFFLINE, or pass a local path."
    )
