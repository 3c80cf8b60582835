import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import lodestar
from lodestar.packing import packer
from lodestar.packing.folder import OutputFolder
from lodestar.packing.writer import ShardWriter
from tests.support.packs import contents
from tests.support.shapes import FIXTURES
from tests.support.training import lines

LLAMA = FIXTURES / "llama2.json"
OPTIONS = {"documents": "lines", "shard_tokens": 1500, "threads": 1}
CHECKPOINT = Path("out/.unfinished/checkpoint.json")

# Writes several shards past its only checkpoint, and is killed.
KILLED = f"""
import os, signal, time, lodestar
from lodestar.packing import folder

folder._SECONDS_BETWEEN_CHECKPOINTS = 1000

def progress(stage, done, total):
    if done > 0.8 * total:
        while not os.path.exists({str(CHECKPOINT)!r}):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)

lodestar.pack({str(LLAMA)!r}, "corpus", "out", progress=progress, **{OPTIONS})
"""


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A folder with a corpus, its whole pack, and what a killed run left."""
    folder = tmp_path_factory.mktemp("killed")
    (folder / "corpus").mkdir()
    for at in range(12):
        (folder / f"corpus/{at:02}.txt").write_bytes("\n".join(lines(30, at)).encode())
    lodestar.pack(LLAMA, folder / "corpus", folder / "whole", **OPTIONS)
    child = subprocess.run([sys.executable, "-c", KILLED], cwd=folder, timeout=120)
    assert child.returncode == -signal.SIGKILL
    return folder


@pytest.fixture(autouse=True)
def here(killed, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(killed, tmp_path / "copy"))


def test_a_killed_run_resumes_to_the_same_bytes(monkeypatch):
    saved = json.loads(CHECKPOINT.read_text())
    assert len(list(CHECKPOINT.parent.glob("*.bin"))) > len(saved["shards"]) > 0
    with pytest.raises(FileNotFoundError, match="has not finished"):
        lodestar.Pack("out")
    appended, append = [], ShardWriter.append

    def counting(self, ids, *rest):
        appended.append(len(ids))
        append(self, ids, *rest)

    monkeypatch.setattr(ShardWriter, "append", counting)
    pack = lodestar.pack(LLAMA, "corpus", "out", **OPTIONS | {"threads": 3})
    assert contents("out") == contents("whole")
    assert sum(appended) == pack.manifest["tokens"] - saved["tokens"] < pack.manifest["tokens"]


def test_another_job_is_refused_until_it_asks_to_start_anew():
    before = contents(CHECKPOINT.parent)
    with pytest.raises(ValueError, match="another tokenizer"):
        lodestar.pack(FIXTURES / "mistral.json", "corpus", "out", **OPTIONS)
    with pytest.raises(ValueError, match=r'other options .*"shard_tokens": 1500'):
        lodestar.pack(LLAMA, "corpus", "out", eot=True)
    with pytest.raises(ValueError, match="another corpus"):
        lodestar.pack(LLAMA, iter(["a"]), "out", **OPTIONS)
    first = Path("corpus/00.txt")
    stat = first.stat()
    first.write_bytes(first.read_bytes().replace(b"a", b"e"))
    os.utime(first, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(ValueError, match="has changed since"):
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)
    assert contents(CHECKPOINT.parent) == before
    lodestar.pack(LLAMA, "corpus", "out", overwrite=True, **OPTIONS)
    lodestar.pack(LLAMA, "corpus", "changed", **OPTIONS)
    assert contents("out") == contents("changed") != contents("whole")


def test_a_run_can_go_on_with_skip_bad():
    lodestar.pack(LLAMA, "corpus", "out", skip_bad=True, **OPTIONS)
    lodestar.pack(LLAMA, "corpus", "lenient", skip_bad=True, **OPTIONS)
    assert contents("out") == contents("lenient")


def test_lost_data_is_never_passed_off_as_whole():
    for shard in CHECKPOINT.parent.glob("*.bin"):
        shard.write_bytes(b"")
    with pytest.raises(ValueError, match="has lost data"):
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)


@pytest.mark.parametrize(("version", "message"), [(1, "earlier release"), (3, "Upgrade lodestar")])
def test_a_checkpoint_of_another_version_is_refused(version, message):
    CHECKPOINT.write_text(CHECKPOINT.read_text().replace('"version": 2', f'"version": {version}'))
    with pytest.raises(ValueError, match=message):
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_run_resumes_inside_a_document(monkeypatch, share):
    corpus, options = (
        [Path("corpus/00.txt"), Path("long.txt")],
        {"shard_tokens": 1500, "threads": 1},
    )
    corpus[1].write_text("".join(lines(300)))
    lodestar.pack(LLAMA, corpus, "at once", **options)
    monkeypatch.setattr(packer, "BATCH_BYTES", 200)
    monkeypatch.setattr(OutputFolder, "wants_checkpoint", True)

    def interrupt(stage, done, total):
        seen.append(done)
        if len(seen) > share * total / 250:
            raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt):
        lodestar.pack(LLAMA, corpus, "parts", progress=interrupt, **options)
    assert json.loads(Path("parts/.unfinished/checkpoint.json").read_text())["resume"][
        "open_tokens"
    ]
    lodestar.pack(LLAMA, corpus, "parts", **options)
    assert contents("parts") == contents("at once")


@pytest.mark.parametrize(
    ("owner", "step", "after"),
    [(ShardWriter, "_write", 18), (ShardWriter, "seal", 2), (Path, "replace", 6)],
)
def test_a_full_disk_at_any_step_can_be_resumed_from(monkeypatch, owner, step, after):
    calls, original = itertools.count(), getattr(owner, step)

    def failing(*arguments):
        original(*arguments)
        if next(calls) == after:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(owner, step, failing)
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)
    lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)
    assert contents("out") == contents("whole")
