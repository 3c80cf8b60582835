"""Where packs are stored: on a disk, on a real S3 server through pyarrow, and through fsspec."""

# ruff: noqa: F811 (fixtures that are imported)

import errno
import os
import pickle
from pathlib import Path

import fsspec
import pytest

import lodestar
from lodestar.packing import store
from tests.support.packs import contents, in_small_pieces, rows
from tests.support.s3 import KEY, SECRET, bucket, s3  # noqa: F401
from tests.support.shapes import FIXTURES
from tests.support.training import lines

LLAMA = FIXTURES / "llama2.json"
OPTIONS = {"documents": "lines", "shard_tokens": 3000, "shuffle": 1, "validation": 0.1}


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    """The files of the pack, as a disk has them."""
    monkeypatch.chdir(tmp_path)
    Path("c.txt").write_text("".join(lines(200)))
    lodestar.pack(LLAMA, "c.txt", "here", **OPTIONS)
    return {name: data for name, data in contents("here").items() if data}


def test_a_pack_on_s3_is_resumed_read_and_replaced_only_on_request(
    s3, bucket, expected, monkeypatch
):
    def interrupt(stage, done, total):
        if stage == "writing":
            raise KeyboardInterrupt

    in_small_pieces(monkeypatch, 16000)
    monkeypatch.setattr(store, "_REQUEST_BYTES", 1000)
    with pytest.raises(KeyboardInterrupt):
        lodestar.pack(LLAMA, "c.txt", bucket, progress=interrupt, **OPTIONS)
    with pytest.raises(FileNotFoundError, match="has not finished"):
        lodestar.Pack(bucket)
    with pytest.raises(ValueError, match="other options"):
        lodestar.pack(LLAMA, "c.txt", bucket)
    pack, here = lodestar.pack(LLAMA, "c.txt", bucket, **OPTIONS), lodestar.Pack("here")
    assert s3.contents(bucket) == expected
    assert rows(pickle.loads(pickle.dumps(pack))) == rows(here)
    assert rows(pack.windows(700)[::-1]) == rows(here.windows(700)[::-1])
    with pytest.raises(FileExistsError, match="--overwrite"):
        lodestar.pack(LLAMA, ["a"], bucket)
    monkeypatch.setattr(store, "_LARGEST_MOVE", 0)
    replaced = lodestar.pack(LLAMA, ["a"], bucket, overwrite=True)
    assert sorted(s3.contents(bucket)) == ["manifest.json", "shard-00000.bin", "shard-00000.idx"]
    assert rows(replaced) == rows(lodestar.pack(LLAMA, ["a"], "a"))


def test_keys_in_a_url_reach_no_file_and_no_message(s3, bucket):
    def signed(name, secret=SECRET):
        return f"s3://{KEY}:{secret}@{bucket.removeprefix('s3://')}/{name}{s3.query}"

    s3.write(f"{bucket}/c.txt", Path("c.txt").read_bytes())
    said = [
        repr(lodestar.pack(LLAMA, signed("c.txt"), signed("out"), weights={signed("c.txt"): 2}))
    ]
    for output in signed("out"), signed("other", f"wrong-{SECRET}"):
        with pytest.raises(OSError) as caught:
            lodestar.pack(LLAMA, "c.txt", output)
        said.append(str(caught.value))
    assert all(bucket in text and SECRET not in text for text in said)
    assert SECRET.encode() not in b"".join(s3.contents(bucket).values())


def test_other_storage_is_reached_through_fsspec(expected, tmp_path):
    lodestar.pack(LLAMA, "c.txt", url := f"memory://{tmp_path.name}", **OPTIONS)
    assert dict(fsspec.get_mapper(url)) == expected
    lodestar.pack(LLAMA, "c.txt", (tmp_path / "there").as_uri(), **OPTIONS)
    assert contents("there") == contents("here")


def test_at_a_url_a_second_run_stops_the_first(tmp_path):
    def overtaken(stage, done, total):
        with pytest.raises(ZeroDivisionError):
            lodestar.pack(LLAMA, "c.txt", url, progress=lambda *_: 1 / 0, **OPTIONS)

    url = f"memory://{tmp_path.name}"
    with pytest.raises(OSError, match="another run is packing"):
        lodestar.pack(LLAMA, "c.txt", url, progress=overtaken, **OPTIONS)


def test_wrong_keys_are_named(s3, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    for corpus, folder in (f"{bucket}/c.txt", "out"), ("c.txt", bucket):
        with pytest.raises(OSError, match="the credentials are wrong, or give no access"):
            lodestar.pack(LLAMA, corpus, folder)


def test_a_url_that_lost_a_slash_is_no_local_folder(s3, bucket, expected):
    lodestar.pack(LLAMA, "c.txt", str(Path(bucket)), **OPTIONS)
    assert s3.contents(bucket) == expected


def test_a_failed_write_names_its_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*shard"):
        store.DiskStore(tmp_path).write("shard", [b"a"])
    assert not list(tmp_path.glob("shard*"))
