"""The files of a checkpoint, in a folder or in a hub repository."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from lodestar._util.lazy import lazy
from lodestar.checkpoint.side_files import (
    CHAT_TEMPLATE,
    CONFIGS,
    TEMPLATE_FOLDER,
    SideFiles,
    is_side_file,
)
from lodestar.errors import Refusal
from lodestar.formats.json_text import check_size
from lodestar.limits import Limits


class Directory(ABC):
    """Files by their names from the checkpoint's root. `name` is what messages call it."""

    def __init__(self, name: str, limits: Limits) -> None:
        self.name = name
        self.limits = limits

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The files in the root, and those in the folder of chat templates."""

    @abstractmethod
    def nested(self, extension: str) -> list[str]:
        """The files of a kind that lie one folder down."""

    @abstractmethod
    def path(self, name: str) -> Path:
        """Where one of `names` can be read; a hub's file is downloaded first."""

    def large(self, name: str) -> Path | None:
        """Where a file can be read that no limit applies to, as none does to weights."""
        return path if (path := self.path(name)).is_file() else None

    def find(self, name: str) -> str | None:
        """The name as the directory spells it, in whatever case, if it has such a file."""
        if name in self.names:
            return name
        return next((each for each in self.names if each.lower() == name.lower()), None)

    def read(self, name: str) -> bytes | None:
        """A file's bytes, if it is there."""
        return None if (found := self.find(name)) is None else self._bytes(self.path(found))

    def side_files(self) -> SideFiles:
        """The configs and chat templates. One that is there and cannot be read is kept as that."""
        files: dict[str, bytes | str] = {}
        for name in self._side_names():
            try:
                files[name] = self._bytes_or_cause(self.path(self.find(name) or name))
            except Refusal as refusal:
                files[name] = refusal.reason.rstrip(".")
        return SideFiles.of(files)

    def _side_names(self) -> list[str]:
        return [*filter(self.find, (*CONFIGS, CHAT_TEMPLATE)), *self._templates()]

    def _templates(self) -> list[str]:
        return [name for name in self.names if "/" in name and is_side_file(name)]

    def _bytes_or_cause(self, path: Path) -> bytes | str:
        try:
            return self._bytes(path)
        except OSError as error:
            return error.strerror or str(error)

    def _bytes(self, path: Path) -> bytes:
        if not path.is_file():
            raise OSError(f"{path} is not a regular file")
        check_size(path.stat().st_size, self.limits, str(path))
        return path.read_bytes()


class LocalDirectory(Directory):
    """A folder, which is listed only if need be."""

    def __init__(self, root: Path, limits: Limits) -> None:
        super().__init__(str(root), limits)
        self._root = root

    @property
    def names(self) -> Sequence[str]:
        return self._listing

    def nested(self, extension: str) -> list[str]:
        return [f"{path.parent.name}/{path.name}" for path in self._root.glob(f"*/*{extension}")]

    def path(self, name: str) -> Path:
        return self._root / name

    def find(self, name: str) -> str | None:
        return name if os.path.lexists(self._root / name) else super().find(name)

    @lazy
    def _listing(self) -> list[str]:
        try:
            files = [entry.name for entry in os.scandir(self._root) if not entry.is_dir()]
        except (FileNotFoundError, PermissionError):  # it is yet to be made, or may not be listed
            files = []
        templates = self.path(TEMPLATE_FOLDER).glob("*")
        return sorted([*files, *(f"{TEMPLATE_FOLDER}/{path.name}" for path in templates)])


class HubDirectory(Directory):
    """A repository, or one folder of it. `expected` are the vocabularies to look for."""

    def __init__(
        self,
        repo: str,
        revision: str | None,
        subfolder: str | None,
        limits: Limits,
        expected: Sequence[str],
    ) -> None:
        from lodestar.checkpoint.hub import Repository

        self._prefix = "".join(f"{part}/" for part in Path((subfolder or "").strip("/")).parts)
        super().__init__(f"{repo}/{self._prefix}".rstrip("/"), limits)
        wanted = [self._prefix + name for name in (*expected, *CONFIGS, CHAT_TEMPLATE)]
        self._repository = Repository(repo, revision, limits, wanted)

    @property
    def names(self) -> Sequence[str]:
        return [name for name in self._within() if name.rpartition("/")[0] in ("", TEMPLATE_FOLDER)]

    def nested(self, extension: str) -> list[str]:
        return [n for n in self._within() if n.count("/") == 1 and n.endswith(extension)]

    def _within(self) -> list[str]:
        prefix, names = self._prefix, self._repository.names
        return sorted(name[len(prefix) :] for name in names if name.startswith(prefix))

    def path(self, name: str) -> Path:
        return self._repository.path(self._prefix + name)

    def large(self, name: str) -> Path | None:
        repository, name = self._repository, self._prefix + name
        return repository.path(name, any_size=True) if repository.has(name) else None

    def confirm_absent(self, name: str) -> None:
        """Raise if the repository may have a file that `names` lacks, as when it is not cached."""
        self._repository.confirm_absent(self._prefix + name)
