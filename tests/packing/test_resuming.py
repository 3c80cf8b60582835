import errno
import gzip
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
from lodestar.packing import runs
from lodestar.packing.encoding import BatchEncoder
from lodestar.packing.runs import Workspace
from lodestar.packing.store import DiskStore
from tests.support.packs import contents, in_small_pieces
from tests.support.shapes import FIXTURES
from tests.support.training import lines

LLAMA = FIXTURES / "llama2.json"
OPTIONS = {"documents": "lines", "shard_tokens": 1500, "threads": 1}
MIXED = {"shuffle": 1, "validation": 0.2, "weights": {"corpus/00.txt": 2.5}}
CHECKPOINT = Path("out/.unfinished/checkpoint.json")

KILLED = f"""
import os, signal, lodestar, pytest
from tests.support.packs import in_small_pieces

def progress(stage, done, total):
    if done > 0.4 * total:
        os.kill(os.getpid(), signal.SIGKILL)

in_small_pieces(pytest.MonkeyPatch(), 4000)
lodestar.pack({str(LLAMA)!r}, "corpus", "out", progress=progress, **{OPTIONS})
"""


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A folder with a corpus, its whole pack, and what a killed run left."""
    folder = tmp_path_factory.mktemp("killed")
    (folder / "corpus").mkdir()
    for at in range(16):
        (folder / f"corpus/{at:02}.txt").write_bytes("\n".join(lines(30, at)).encode())
    lodestar.pack(LLAMA, folder / "corpus", folder / "whole", **OPTIONS)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    child = subprocess.run([sys.executable, "-c", KILLED], cwd=folder, env=environment, timeout=120)
    assert child.returncode == -signal.SIGKILL
    return folder


@pytest.fixture(autouse=True)
def here(killed, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(killed, tmp_path / "copy"))
    in_small_pieces(monkeypatch, 4000)


@pytest.fixture
def encoded(monkeypatch):
    """How many tokens each batch has given."""
    counts, encode = [], BatchEncoder.__call__

    def counting(self, batch):
        counts.append(len((result := encode(self, batch)).ids))
        return result

    monkeypatch.setattr(BatchEncoder, "__call__", counting)
    return counts


def test_a_killed_run_resumes_to_the_same_bytes(encoded):
    with pytest.raises(FileNotFoundError, match="has not finished"):
        lodestar.Pack("out")
    pack = lodestar.pack(LLAMA, "corpus", "out", **OPTIONS | {"threads": 3})
    assert contents("out") == contents("whole")
    assert 0 < sum(encoded) < 0.7 * pack.manifest["tokens"]


def test_another_job_is_refused_until_it_asks_to_start_anew():
    before = contents(CHECKPOINT.parent)
    with pytest.raises(ValueError, match="another tokenizer"):
        lodestar.pack(FIXTURES / "mistral.json", "corpus", "out", **OPTIONS)
    for other, said in [
        ({"eot": False}, r"eot_id was \d+, and is None"),
        ({"shuffle": 0}, "shuffle was None, and is 0"),
        ({"validation": 0.5}, "validation was None, and is 0.5"),
        ({"weights": {"corpus": 2}}, "weights was {}, and is {'corpus': 2.0}"),
    ]:
        with pytest.raises(ValueError, match=rf"other options: {said}\. Repeat"):
            lodestar.pack(LLAMA, "corpus", "out", **OPTIONS | other)
    with pytest.raises(ValueError, match="another corpus"):
        lodestar.pack(LLAMA, iter(["a"]), "out", **OPTIONS)
    assert contents(CHECKPOINT.parent) == before
    first = Path("corpus/00.txt")
    stat = first.stat()
    first.write_bytes(first.read_bytes().replace(b"a", b"e"))
    os.utime(first, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    for _ in range(2):
        with pytest.raises(ValueError, match="has changed since"):
            lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)
    lodestar.pack(LLAMA, "corpus", "out", overwrite=True, **OPTIONS)
    lodestar.pack(LLAMA, "corpus", "changed", **OPTIONS)
    assert contents("out") == contents("changed") != contents("whole")


def test_a_run_can_go_on_with_skip_bad():
    lodestar.pack(LLAMA, "corpus", "out", skip_bad=True, **OPTIONS)
    lodestar.pack(LLAMA, "corpus", "lenient", skip_bad=True, **OPTIONS)
    assert contents("out") == contents("lenient")


def test_what_a_run_left_when_it_was_killed_after_its_manifest_is_removed(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(DiskStore, "remove_folder", lambda *_: None)
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)
    assert contents("out") != contents("whole")
    with pytest.raises(FileExistsError):
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)
    assert contents("out") == contents("whole")


def test_lost_data_is_never_passed_off_as_whole():
    for shard in CHECKPOINT.parent.glob("*/*.bin"):
        shard.write_bytes(b"")
    with pytest.raises(ValueError, match="has lost data"):
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)


def test_what_was_not_flushed_before_a_power_cut_is_made_again():
    torn = [path for path in CHECKPOINT.parent.glob("*/part-*") if not path.suffix]
    for path in [*torn, *CHECKPOINT.parent.glob("*/part-1.json")]:
        path.write_bytes(bytes(path.stat().st_size))
    lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)
    assert torn and contents("out") == contents("whole")


@pytest.mark.parametrize(("version", "message"), [(2, "earlier release"), (4, "Upgrade lodestar")])
def test_a_checkpoint_of_another_version_is_refused(version, message):
    CHECKPOINT.write_text(json.dumps(json.loads(CHECKPOINT.read_text()) | {"version": version}))
    with pytest.raises(ValueError, match=message):
        lodestar.pack(LLAMA, "corpus", "out", **OPTIONS)


def interrupting(share):
    def progress(stage, done, total):
        if done > share * total:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("share", [0.4, 0.8])
def test_a_run_resumes_inside_a_document(encoded, share):
    Path("long.txt").write_text("".join(lines(1500)))
    tokens = lodestar.pack(LLAMA, "long.txt", "at once").manifest["tokens"]
    with pytest.raises(KeyboardInterrupt):
        lodestar.pack(LLAMA, "long.txt", "parts", progress=interrupting(share), threads=1)
    encoded.clear()
    lodestar.pack(LLAMA, "long.txt", "parts")
    assert contents("parts") == contents("at once")
    assert 0 < sum(encoded) < (1.2 - share) * tokens


@pytest.mark.parametrize("room", [3000, 10**6], ids=["some runs", "all runs"])
@pytest.mark.parametrize("threads", [1, 3])
def test_runs_that_were_held_in_memory_are_encoded_again(monkeypatch, encoded, room, threads):
    monkeypatch.setattr(runs, "_MOST_HELD_BYTES", room)
    Path("c.txt").write_text("".join(lines(6000)))
    options = OPTIONS | {"shard_tokens": 16_000, "threads": threads}
    with monkeypatch.context() as patch:
        patch.setattr(runs, "_MOST_HELD_BYTES", -1)
        tokens = lodestar.pack(LLAMA, "c.txt", "stored", **options).manifest["tokens"]
    lodestar.pack(LLAMA, "c.txt", "held", **options)
    with pytest.raises(KeyboardInterrupt):
        lodestar.pack(LLAMA, "c.txt", "resumed", progress=interrupting(0.8), **options)
    receipts = map(json.loads, map(Path.read_text, Path("resumed").glob(".*/*/part-*.json")))
    assert any(runs.Run(*run).is_held for receipt in receipts for run, _ in receipt["runs"])
    encoded.clear()
    lodestar.pack(LLAMA, "c.txt", "resumed", **options)
    assert contents("resumed") == contents("held") == contents("stored")
    assert 0 < sum(encoded) < 0.7 * tokens


def test_a_change_in_a_part_that_was_held_is_refused():
    with pytest.raises(KeyboardInterrupt):
        lodestar.pack(LLAMA, "corpus", "held", progress=interrupting(0.5))
    first = Path("corpus/00.txt")
    first.write_bytes(first.read_bytes().replace(b"a", b"e"))
    with pytest.raises(ValueError, match="has changed since"):
        lodestar.pack(LLAMA, "corpus", "held")


def test_a_file_that_cannot_be_divided_goes_into_shards_as_it_is_read():
    Path("c.txt.gz").write_bytes(gzip.compress("".join(lines(3000)).encode()))
    lodestar.pack(LLAMA, "c.txt.gz", "at once", **OPTIONS)
    with pytest.raises(KeyboardInterrupt):
        lodestar.pack(LLAMA, "c.txt.gz", "parts", progress=interrupting(0.8), **OPTIONS)
    assert list(Path("parts/.unfinished").glob("*/shard-00005.bin"))
    lodestar.pack(LLAMA, "c.txt.gz", "parts", **OPTIONS)
    assert contents("parts") == contents("at once")


def test_the_receipt_of_a_long_file_is_not_written_anew_for_each_run(monkeypatch):
    in_small_pieces(monkeypatch, 400)
    Path("long.txt").write_text("".join(lines(1500)))
    listed, note = [], Workspace.note

    def noting(self, task, receipt, **options):
        listed.append(len(receipt.get("runs", ())))
        note(self, task, receipt, **options)

    monkeypatch.setattr(Workspace, "note", noting)
    lodestar.pack(LLAMA, "long.txt", "long")
    assert len(listed) < 0.7 * max(listed)
    assert sum(listed) < 100 * max(listed)


def test_skipped_records_keep_their_lines_through_parts_and_a_resume():
    records = [
        json.dumps({"text": line}) if at % 90 else "no" for at, line in enumerate(lines(300))
    ]
    Path("c.jsonl").write_text("\n".join(records))
    with pytest.raises(KeyboardInterrupt):
        lodestar.pack(LLAMA, "c.jsonl", "new", skip_bad=True, progress=interrupting(0.5))
    with pytest.warns(UserWarning, match="skipped 4 bad"):
        skipped = lodestar.pack(LLAMA, "c.jsonl", "new", skip_bad=True).manifest["first_skipped"]
    places = [fault.partition(":")[0] for fault in skipped]
    assert places == [f"c.jsonl, line {line}" for line in (1, 91, 181, 271)]


def failing_after(patch, step, count):
    """Make a step of the store fail once, when it is done. Returns a counter of its calls."""
    calls, original = itertools.count(), getattr(DiskStore, step)

    def failing(*arguments, **keywords):
        original(*arguments, **keywords)
        if next(calls) == count:
            raise OSError(errno.ENOSPC, "No space left on device")

    patch.setattr(DiskStore, step, failing)
    return calls


@pytest.mark.parametrize("mixing", [{}, MIXED], ids=["plain", "mixed"])
@pytest.mark.parametrize("step", ["write", "remove", "move"])
def test_a_full_disk_at_any_step_can_be_resumed_from(monkeypatch, mixing, step):
    for path in sorted(Path("corpus").iterdir())[4:]:
        path.unlink()
    tokenizer, options = lodestar.load(LLAMA), OPTIONS | mixing
    with monkeypatch.context() as patch:
        calls = failing_after(patch, step, None)
        lodestar.pack(tokenizer, "corpus", "at once", **options)
    total = next(calls) - (step == "remove")  # The last is the checkpoint's, which ends the run.
    for count in range(total - 1, 1, -max(total // 4, 1)):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            failing_after(patch, step, count)
            lodestar.pack(tokenizer, "corpus", f"out{count}", **options)
        lodestar.pack(tokenizer, "corpus", f"out{count}", **options)
        assert contents(f"out{count}") == contents("at once")
