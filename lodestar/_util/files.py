"""Writing files so that neither a failure nor a kill leaves anything half-written.

Files are made in a hidden scratch folder beside their target and renamed into place. Its writer
holds a lock in it, which ends with the process: that tells litter from work in progress.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IMODE

PathLike = str | os.PathLike[str]
# A file's bytes, whole or as they are made.
Content = bytes | Iterator[bytes]

_SCRATCH = ".lodestar-"
_LOCK, _NEW, _NOTICE, _LAST = "lock", "new", "notice", "last"
_NOTICE_START = b'{"unfinished": "'


def check_free(path: PathLike, *, overwrite: bool) -> Path:
    """The path to write to, once it is known that writing there loses nothing unasked."""
    target = Path(path).expanduser()
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise OSError(f"{target} is a device or a pipe, which writing would replace. Name a file.")
    if target.exists() and not overwrite:
        raise FileExistsError(
            f"{target} exists. Choose another path, or pass --overwrite (overwrite=True)."
        )
    return target


@contextmanager
def staged(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """A scratch path to make a file or a new folder at; it becomes `path` if the block succeeds."""
    asked = check_free(path, overwrite=overwrite)
    target = asked.resolve()
    with _scratch_in(target.parent, asked) as scratch:
        made = scratch / _NEW / target.name
        with _blaming(asked, made):
            yield made
        with _blaming(asked):
            if target.is_file():
                made.chmod(S_IMODE(target.stat().st_mode))
            made.replace(target)


def write_atomically(path: PathLike, data: bytes, *, overwrite: bool) -> None:
    """Write a whole file or nothing."""
    with staged(path, overwrite=overwrite) as made:
        _write(made, data)


def write_together(folder: Path, files: Mapping[str, Content], main: str) -> None:
    """Write files that are right only as a set, in place of any with their names.

    A new folder appears whole. In one that exists, `main` is a notice that loads nowhere while the
    others are swapped in; if that is cut short, the next write to the folder completes it.
    """
    if not folder.exists():
        with staged(folder, overwrite=False) as made:
            _write_all(files, made, folder)
        return
    clear_litter(folder.resolve().parent)
    with _scratch_in(folder, folder / main) as scratch:
        changed = {name: data for name, data in files.items() if not _holds(folder / name, data)}
        together = len(changed) > 1
        if together:
            changed[main] = files[main]
        _write_all(changed, scratch / _NEW, folder)
        if not together:
            _move_in(scratch, folder, main)
            return
        with _blaming(folder / main):
            _write(scratch / _LAST, os.fsencode(main))
            _write(scratch / _NOTICE, _notice(scratch))
            (scratch / _NOTICE).replace(folder / main)
        _move_in(scratch, folder, main)


def unfinished(data: bytes) -> str | None:
    """If these bytes are the notice of a write that was cut short, what it says."""
    return data[len(_NOTICE_START) : -3].decode() if data.startswith(_NOTICE_START) else None


def clear_litter(folder: Path) -> None:
    """Complete or remove what killed writers left in a folder. Live ones are not disturbed."""
    for scratch in folder.glob(_SCRATCH + "[0-9a-f]" * 12):
        if not scratch.is_symlink():
            with suppress(OSError), (scratch / _LOCK).open("ab") as lock:
                _lock(lock.fileno(), wait=False)
                _complete(scratch)
                _remove(scratch)


def _remove(scratch: Path) -> None:
    import shutil  # It imports three compressors, and loading has no use for it.

    shutil.rmtree(scratch, ignore_errors=True)


def _lock(descriptor: int, *, wait: bool) -> None:
    if sys.platform == "win32":
        raise OSError("there is no flock")
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


@contextmanager
def _scratch_in(folder: Path, asked: Path) -> Iterator[Path]:
    with _blaming(asked):
        folder.mkdir(parents=True, exist_ok=True)
        clear_litter(folder)
        scratch, lock = _claim(folder)
    try:
        yield scratch
    finally:
        try:
            _complete(scratch)
        finally:
            os.close(lock)
        _remove(scratch)


def _claim(folder: Path) -> tuple[Path, int]:
    """A new scratch folder and its lock. Until that is held, another writer may clear it away."""
    while True:
        scratch = folder / (_SCRATCH + os.urandom(6).hex())
        scratch.mkdir()
        try:
            lock = os.open(scratch / _LOCK, os.O_WRONLY | os.O_CREAT, 0o666)
        except FileNotFoundError:
            continue
        with suppress(OSError):  # Where there are no locks, nobody can clear it either.
            _lock(lock, wait=True)
        if os.fstat(lock).st_nlink:
            with suppress(FileNotFoundError):
                (scratch / _NEW).mkdir()
                return scratch, lock
        os.close(lock)


def _complete(scratch: Path) -> None:
    """Go on with a swap whose notice still stands."""
    if (scratch / _LAST).exists():
        main = os.fsdecode((scratch / _LAST).read_bytes())
        if main and _holds(scratch.parent / main, _notice(scratch)):
            _move_in(scratch, scratch.parent, main)


def _notice(scratch: Path) -> bytes:
    words = (
        "a write of this folder was cut short. Run it again, or move the files of "
        f"{scratch.name}/{_NEW} into the folder."
    )
    return json.dumps({"unfinished": words}).encode() + b"\n"


def _move_in(scratch: Path, folder: Path, main: str) -> None:
    new = scratch / _NEW
    names = [path.relative_to(new) for path in new.rglob("*") if path.is_file()]
    for name in sorted(names, key=lambda name: name == Path(main)):
        with _blaming(folder / name):
            (folder / name).parent.mkdir(exist_ok=True)
            (new / name).replace(folder / name)


def _holds(path: Path, data: Content) -> bool:
    if not (isinstance(data, bytes) and path.is_file()):
        return False
    return path.stat().st_size == len(data) and path.read_bytes() == data


def _write_all(files: Mapping[str, Content], made: Path, folder: Path) -> None:
    for name, data in files.items():
        target = check_free(folder / name, overwrite=True)
        if target.is_dir():
            raise IsADirectoryError(f"{target} is a folder, where a file must be written.")
        with _blaming(target):
            (made / name).parent.mkdir(parents=True, exist_ok=True)
            _write(made / name, data)
            if target.exists():
                (made / name).chmod(S_IMODE(target.stat().st_mode))


def _write(path: Path, data: Content) -> None:
    with path.open("wb") as file:
        file.writelines([data] if isinstance(data, bytes) else data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _blaming(asked: Path, made: Path | None = None) -> Iterator[None]:
    """Make the system's errors name `asked`; with `made`, only those that name no other file."""
    try:
        yield
    except OSError as error:
        about_another = made and error.filename and not str(error.filename).startswith(str(made))
        if error.errno is None or about_another:
            raise
        raise OSError(error.errno, error.strerror, str(asked)) from None
