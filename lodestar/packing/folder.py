"""The output folder: a pack grows in a hidden folder inside it, and moves out once it is whole.

The checkpoint there is the manifest so far, and `resume`: the `position` to read on from, the
`batch_bytes` that it counts by, the `open_tokens` of a document that it lies in, the `fingerprint`
of the files up to it, and whether all is `finished`. Cutting batches otherwise needs a new version.
"""

import copy
import hashlib
import json
import math
import os
import shutil
import time
import zlib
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
_HASHED_AT_ONCE = 1 << 20
_SECONDS_TO_STOP = 2
_CHANGED = "another corpus, or one that has changed since"
_MUST_MATCH = {
    "version": "the defaults of an earlier release",
    "tokenizer_sha256": "another tokenizer",
    "corpus": _CHANGED,
    "options": "other options",
}


class Fingerprint:
    """A hash of the content of a corpus's first files, each of which is read once.

    It is made from each mebibyte's CRC, as hashing every byte would cost a tenth of a run.
    """

    def __init__(self, files: list[Path]) -> None:
        self._files = files
        self._hashed = 0
        self._hash = hashlib.sha256()
        self.deadline = math.inf

    def through(self, last: int) -> str:
        """TimeoutError past the deadline, so that a run that is stopped waits for no huge file."""
        for path in self._files[self._hashed : last + 1]:
            with path.open("rb") as file:
                while data := file.read(_HASHED_AT_ONCE):
                    self._hash.update(zlib.crc32(data).to_bytes(4))
                    if time.monotonic() > self.deadline:
                        raise TimeoutError
            self._hashed += 1
        return self._hash.hexdigest()


class OutputFolder:
    """A folder that this process alone is writing. `files` is None if they cannot be read twice."""

    def __init__(self, path: Path, files: list[Path] | None) -> None:
        self._path = path
        self.work = path / ".unfinished"
        self._checkpoint = self.work / "checkpoint.json"
        self._files = files
        self._fingerprint = Fingerprint(files or [])
        self._saver = ThreadPoolExecutor(1)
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
        if not (saved and saved["resume"]["finished"]):
            for file in self.own_files():
                check_free(file, overwrite=overwrite)
        if saved is None:
            self._fingerprint = Fingerprint(self._files or [])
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
                raise self._foreign(other + f" {json.dumps(saved.get(key))}" * (key == "options"))
        resume = saved["resume"]
        if resume["batch_bytes"] != fresh["resume"]["batch_bytes"]:
            raise self._foreign("another release")
        if resume["fingerprint"] != self._fingerprint.through(resume["position"][0]):
            raise self._foreign(_CHANGED)
        return saved

    def _foreign(self, other: str) -> ValueError:
        return ValueError(
            f"{self._path} holds an unfinished pack made with {other}. Repeat that run to finish "
            "it, or pass --overwrite (overwrite=True) to start anew"
        )

    @property
    def wants_checkpoint(self) -> bool:
        """Whether the last one is on the disk, and long enough ago."""
        is_idle = self._saving is None or self._saving.done()
        return is_idle and time.monotonic() >= self._next_save

    def save(self, record: Record, files: set[Path]) -> None:
        """In the background, flush the files and then the checkpoint that vouches for them."""
        self._wait()
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
        snapshot = record | copy.deepcopy({key: record[key] for key in ("shards", "resume")})
        self._saving = self._saver.submit(self._flush, files, snapshot)

    def _flush(self, files: set[Path], record: Record) -> None:
        for path in files:
            with path.open("ab") as file:
                os.fsync(file.fileno())
        if self._files:
            resume = record["resume"]
            resume["fingerprint"] = self._fingerprint.through(resume["position"][0])
            write_atomically(self._checkpoint, json.dumps(record).encode(), overwrite=True)

    def _wait(self) -> None:
        if self._saving:
            self._saving.result()

    def publish(self, record: Record) -> None:
        """Replace any earlier pack, the manifest last. If cut short, this can be run again."""
        self._wait()
        numbers = range(len(record["shards"]))
        names = {path.name for at in numbers for path in layout.shard_paths(self.work, at)}
        if "chat" in record["options"]:
            names |= {layout.mask_path(self.work, at).name for at in numbers}
        manifest = {key: value for key, value in record.items() if key != "resume"}
        text = json.dumps(manifest, indent=2) + "\n"
        write_atomically(self.work / layout.MANIFEST, text.encode(), overwrite=True)
        for file in self.own_files():
            if file.name not in names:
                file.unlink()
        for name in (*names, layout.MANIFEST):
            if (self.work / name).exists():
                (self.work / name).replace(self._path / name)
        self._checkpoint.unlink(missing_ok=True)

    def close(self) -> None:
        """Remove the hidden folder, unless a run can go on from it."""
        self._fingerprint.deadline = time.monotonic() + _SECONDS_TO_STOP
        self._saver.shutdown()
        if not self._checkpoint.exists():
            shutil.rmtree(self.work, ignore_errors=True)


@contextmanager
def claimed(path: Path, files: list[Path] | None) -> Iterator[OutputFolder]:
    """The folder, locked against a second run."""
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file, and pack writes a folder")
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise BlockingIOError(f"another run is packing into {path}") from None
    folder = OutputFolder(path, files)
    try:
        yield folder
    finally:
        folder.close()
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
