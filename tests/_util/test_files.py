import os
import signal
import stat
import sys
from functools import partial
from itertools import count

import pytest

from lodestar._util.files import staged, unfinished, write_atomically, write_together
from tests.support.capped import capped


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "private"
    path.touch(0o600)
    write_atomically(path, b"new", overwrite=True)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="a device or a pipe"):
        write_atomically(tmp_path / "pipe", b"new", overwrite=True)
    assert (tmp_path / "pipe").is_fifo()


OLD = {"main": b"old main", "side": b"old side", "mine": b"mine"}
NEW = {"main": b"new main", "side": b"new side", "more/side": b"more"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def killed_at(step, write):
    """Whether a child that writes was killed, just before its `step`th change to the disk."""
    if not (child := os.fork()):
        events = count()

        def kill(event, _):
            if event.startswith(("os.", "open")) and next(events) == step:
                signal.raise_signal(signal.SIGKILL)

        sys.addaudithook(kill)
        try:
            write()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("before", [{}, OLD])
def test_a_kill_at_any_step_leaves_the_old_the_new_or_a_notice(tmp_path, before):
    for step in count():
        folder = tmp_path / str(step) / "out"
        if before:
            write_together(folder, before, "main")
        if not killed_at(step, partial(write_together, folder, NEW, "main")):
            break
        seen = {name: data for name, data in contents(folder).items() if name[0] != "."}
        assert seen in (before, before | NEW) or "cut short" in unfinished(seen["main"])
        write_together(folder, {"next": b""}, "next")
        assert contents(folder) in (before | {"next": b""}, before | NEW | {"next": b""})
        assert not list(folder.parent.rglob(".*"))
    assert step > 10


def test_only_a_dead_writers_scratch_is_cleared(tmp_path):
    for name in (".lodestar-0123456789ab", ".lodestar-notes"):
        (tmp_path / name).mkdir()
    with staged(tmp_path / "slow", overwrite=False) as made:
        made.write_bytes(b"slow")
        write_atomically(tmp_path / "quick", b"quick", overwrite=False)
    assert {path.name for path in tmp_path.iterdir()} == {"slow", "quick", ".lodestar-notes"}


@pytest.mark.parametrize("folder", [".", "new"])
def test_a_write_error_names_the_file_that_was_asked_for(tmp_path, folder):
    path, data = tmp_path / folder / "big", bytes(2000)
    for write in (
        partial(write_together, path.parent, {"small": b"", "big": data}, "small"),
        partial(write_atomically, path, data, overwrite=False),
    ):
        assert capped(write, file_bytes=1000).endswith(f"File too large: '{path}'")
    assert not contents(tmp_path)
