"""The output folder: a pack grows in a hidden folder inside it, and moves out once it is whole.

The checkpoint there says what the job is, and names the workspace in which each of its tasks leaves
a receipt. A job whose tasks are divided otherwise needs another `plan`.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from lodestar.corpus.cluster import Cluster
from lodestar.packing import layout
from lodestar.packing.first_pass import task_name
from lodestar.packing.runs import CLAIM, UNFINISHED, Workspace
from lodestar.packing.store import DiskStore, Store

Record = dict[str, Any]

_CHECKPOINT = f"{UNFINISHED}/checkpoint.json"
CHANGED = "another corpus, or one that has changed since"
_MUST_MATCH = {
    "version": "the defaults of an earlier release",
    "tokenizer_sha256": "another tokenizer",
    "corpus": CHANGED,
    "options": "other options",
    "plan": "another release",
}


def staged_prefix(folder: str) -> str:
    """What begins the names, in the workspace, of the files that are meant for a folder."""
    return folder.replace("/", "-")


class OutputFolder:
    """A folder that this call alone is writing. A `folder` in it is "" or ends with a slash."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._claim = os.urandom(8).hex()
        self._checkpoint: Record = {}
        self._work: Workspace | None = None

    def own_files(self, has_validation: bool) -> list[str]:
        """The files of an earlier pack that a new one replaces, each manifest before its shards.

        A pack in the subfolder that the earlier one does not name was made on its own.
        """
        with suppress(FileNotFoundError, IsADirectoryError, ValueError):
            has_validation |= "validation" in self._read(layout.MANIFEST)
        return [
            folder + name
            for folder in ["", layout.VALIDATION][: 1 + has_validation]
            for name in sorted(self._store.sizes(folder))
            if layout.OWN_FILE.fullmatch(name)
        ]

    def begin(self, job: Record, dtype: np.dtype[Any], overwrite: bool, anew: bool) -> Workspace:
        """The workspace of an unfinished run of this very job, or else an empty one."""
        saved = None
        try:
            saved = None if anew else self._saved(job, dtype)
        except ValueError:
            if not overwrite:
                raise
        is_replacing = overwrite or (saved and "replaced" in saved)
        if not is_replacing and (taken := self.own_files(bool(job["options"]["validation"]))):
            if Path(_CHECKPOINT).name not in self._store.sizes(UNFINISHED):
                self._store.remove_folder(UNFINISHED)  # A finished run was killed as it tidied up.
            raise FileExistsError(
                f"{self._store.place}/{taken[0]} exists. Choose another path, or pass "
                "--overwrite (overwrite=True)."
            )
        if saved is None:
            self._store.remove_folder(UNFINISHED)
        self._checkpoint = saved or job | {"workspace": os.urandom(4).hex()}
        self._work = Workspace(self._store, self._checkpoint["workspace"], self._claim, dtype)
        self._store.make_folder(self._work.path())
        self._store.write(CLAIM, [self._claim.encode()], flush=False)
        self._write(_CHECKPOINT, self._checkpoint)
        return self._work

    def _saved(self, job: Record, dtype: np.dtype[Any]) -> Record | None:
        try:
            saved = self._read(_CHECKPOINT)
        except FileNotFoundError:
            return None
        if (name := saved.get("workspace")) and not has_begun(
            Workspace(self._store, name, "", dtype)
        ):
            return None
        if not saved["options"]["skip_bad"]:  # It met no bad record, so the choice is still open.
            saved["options"]["skip_bad"] = job["options"]["skip_bad"]
        for key, other in _MUST_MATCH.items():
            if saved.get(key) != job[key]:
                details = _differences(saved[key], job[key]) if key == "options" else ""
                raise self.foreign(other + details)
        return saved

    def foreign(self, other: str) -> ValueError:
        return ValueError(
            f"{self._store.place} holds an unfinished pack made with {other}. Repeat that run to "
            "finish it, or pass --overwrite (overwrite=True) to start anew"
        )

    def _read(self, name: str) -> Record:
        return layout.FORMAT.parse(self._store.read(name), f"{self._store.place}/{name}")

    def _write(self, name: str, record: Record) -> None:
        indent = None if name == _CHECKPOINT else 2  # It lists every file, and indents are slow.
        self._store.write(name, [(json.dumps(record, indent=indent) + "\n").encode()])

    def publish(self, work: Workspace, manifests: dict[str, Record], workers: Cluster) -> None:
        """Replace any earlier pack, the manifests last. If cut short, this can be run again."""
        work.check_claim()
        moves, names = self._moves(work, manifests)
        # Noted first, since the earlier manifest, which goes first, tells what else is to go.
        replaced = [*self._checkpoint.get("replaced", ()), *self.own_files(len(manifests) > 1)]
        self._write(_CHECKPOINT, self._checkpoint | {"replaced": replaced})
        for name in replaced:
            if name not in names:
                self._store.remove(name)
        for folder in manifests:
            self._store.make_folder(folder)
        move = partial(_move, self._store)
        list(map(move, moves) if isinstance(self._store, DiskStore) else workers.map(move, moves))
        for folder in sorted(manifests, reverse=True):
            _move(self._store, self._staged_manifest(work, folder, manifests[folder]))
        self._store.remove(_CHECKPOINT)
        self._store.remove_folder(UNFINISHED)
        if layout.VALIDATION not in manifests and isinstance(self._store, DiskStore):
            with suppress(OSError):
                (self._store.place / layout.VALIDATION).rmdir()

    def _staged_manifest(self, work: Workspace, folder: str, manifest: Record) -> tuple[str, str]:
        self._write(staged := work.path(staged_prefix(folder) + layout.MANIFEST), manifest)
        return staged, folder + layout.MANIFEST

    def _moves(
        self, work: Workspace, manifests: dict[str, Record]
    ) -> tuple[list[tuple[str, str]], set[str]]:
        """What is still to be moved out, and the names of the shards' files, if all are whole."""
        moves, names, staged = [], set(), self._store.sizes(work.path())
        for folder, manifest in manifests.items():
            moved = self._store.sizes(folder) if "replaced" in self._checkpoint else {}
            for name, size in layout.file_sizes(manifest).items():
                inner = staged_prefix(folder) + name
                if staged.get(inner, moved.get(name)) != size:
                    raise work.lost(inner)
                moves += [(work.path(inner), folder + name)] * (inner in staged)
                names.add(folder + name)
        return moves, names

    def give_up(self, *, always: bool = False) -> None:
        """After a failure, remove the hidden folder, unless a run can go on from it."""
        if self._work:
            with suppress(OSError):  # It may be another run's by now.
                self._work.check_claim()
                if always or not has_begun(self._work):
                    self._store.remove_folder(UNFINISHED)


def _differences(then: Record, now: Record) -> str:
    changed = (name for name in then | now if then.get(name) != now.get(name))
    return ": " + "; ".join(
        f"{name} was {then.get(name)!r}, and is {now.get(name)!r}" for name in changed
    )


def has_begun(work: Workspace) -> bool:
    return work.receipt(task_name(0)) is not None


def _move(store: Store, names: tuple[str, str]) -> None:
    try:
        store.move(*names)
    except FileNotFoundError:  # A worker may have died just after it had done this.
        folder, _, name = names[1].rpartition("/")
        if name not in store.sizes(folder):
            raise


@contextmanager
def claimed(store: Store) -> Iterator[OutputFolder]:
    """The folder, locked against a second run. At a URL, the second one's claim stops the first."""
    with ExitStack() as stack:
        if isinstance(store, DiskStore):
            stack.enter_context(_locked(store.place))
        output = OutputFolder(store)
        try:
            yield output
        except BaseException:
            output.give_up()
            raise


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file, and pack writes a folder")
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise BlockingIOError(f"another run is packing into {path}") from None
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
        if is_new:
            with suppress(OSError):  # Only a run that was refused leaves it empty.
                path.rmdir()
