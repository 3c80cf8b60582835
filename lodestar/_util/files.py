"""Writing files so that a failure leaves nothing half-written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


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
    target = check_free(path, overwrite=overwrite).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".lodestar-{os.urandom(6).hex()}")
    scratch.mkdir()
    try:
        yield scratch / target.name
        if target.is_file():
            shutil.copymode(target, scratch / target.name)
        (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_atomically(path: PathLike, data: bytes, *, overwrite: bool) -> None:
    """Write a whole file or nothing."""
    with staged(path, overwrite=overwrite) as scratch, scratch.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
