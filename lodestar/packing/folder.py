"""The output folder: a pack grows in a hidden folder inside it, and moves out once it is whole.

The checkpoint there is the manifest so far, with `inputs` (the corpus's files as they were, or
null for a stream), `position` (where to read on) and `finished`.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from lodestar._util.files import check_free, write_atomically
from lodestar.packing import layout

Record = dict[str, Any]

_SECONDS_BETWEEN_CHECKPOINTS = 0.5
_CHECKPOINT_ONLY = ("inputs", "position", "finished")
_MUST_MATCH = {
    "tokenizer_sha256": "another tokenizer",
    "inputs": "another corpus, or one that has changed since",
    "options": "other options",
}


class Folder:
    """An output folder that this process alone is writing."""

    def __init__(self, path: Path, saver: ThreadPoolExecutor) -> None:
        self._path = path
        self.work = path / ".unfinished"
        self._checkpoint = self.work / "checkpoint.json"
        self._saver = saver
        self._saving: Future[None] | None = None
        self._next_save = 0.0

    def own_files(self) -> list[Path]:
        """The files of an earlier pack, the manifest first."""
        return sorted(file for file in self._path.iterdir() if layout.OWN_FILE.fullmatch(file.name))

    def begin(self, fresh: Record, overwrite: bool) -> Record:
        """The record to go on from: the checkpoint of this very job, or else `fresh`."""
        saved = None
        try:
            saved = self._saved(fresh)
        except ValueError:
            if not overwrite:
                raise
        if not (saved and saved["finished"]):
            for file in self.own_files():
                check_free(file, overwrite=overwrite)
        if saved is None:
            self._checkpoint.unlink(missing_ok=True)
            shutil.rmtree(self.work, ignore_errors=True)
            self.work.mkdir()
        return saved or fresh

    def _saved(self, fresh: Record) -> Record | None:
        if not self._checkpoint.exists():
            return None
        saved = layout.read_record(self._checkpoint)
        if not saved["options"]["skip_bad"]:  # It met no bad record, so the choice is still open.
            saved["options"]["skip_bad"] = fresh["options"]["skip_bad"]
        for key, other in _MUST_MATCH.items():
            if saved.get(key) != fresh[key]:
                stated = f" {json.dumps(saved.get(key))}" if key == "options" else ""
                raise ValueError(
                    f"{self._path} holds an unfinished pack made with {other}{stated}. Repeat "
                    "that run to finish it, or pass --overwrite (overwrite=True) to start anew"
                )
        return saved

    @property
    def wants_checkpoint(self) -> bool:
        """Whether the last one is on the disk, and long enough ago."""
        is_idle = self._saving is None or self._saving.done()
        return is_idle and time.monotonic() >= self._next_save

    def save(self, record: Record, files: set[Path]) -> None:
        """In the background, flush the files and then the checkpoint that vouches for them."""
        self._wait()
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
        data = json.dumps(record).encode() if record["inputs"] else None
        self._saving = self._saver.submit(self._flush, files, data)

    def _flush(self, files: set[Path], checkpoint: bytes | None) -> None:
        for path in files:
            with path.open("ab") as file:
                os.fsync(file.fileno())
        if checkpoint:
            write_atomically(self._checkpoint, checkpoint, overwrite=True)

    def _wait(self) -> None:
        if self._saving:
            self._saving.result()

    def publish(self, record: Record) -> None:
        """Replace any earlier pack, the manifest last. If cut short, this can be run again."""
        self._wait()
        numbers = range(len(record["shards"]))
        names = {path.name for at in numbers for path in layout.shard_paths(self.work, at)}
        manifest = {key: value for key, value in record.items() if key not in _CHECKPOINT_ONLY}
        text = json.dumps(manifest, indent=2) + "\n"
        write_atomically(self.work / layout.MANIFEST, text.encode(), overwrite=True)
        for file in self.own_files():
            if file.name not in names:
                file.unlink()
        for name in (*names, layout.MANIFEST):
            if (self.work / name).exists():
                (self.work / name).replace(self._path / name)
        self._checkpoint.unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove the hidden folder, unless a run can go on from it."""
        if not self._checkpoint.exists():
            shutil.rmtree(self.work, ignore_errors=True)


@contextmanager
def claimed(path: Path) -> Iterator[Folder]:
    """The folder, locked against a second run."""
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file, and pack writes a folder")
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise BlockingIOError(f"another run is packing into {path}") from None
    saver = ThreadPoolExecutor(1)
    folder = Folder(path, saver)
    try:
        yield folder
    finally:
        saver.shutdown()
        folder.tidy()
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
