import gzip
from pathlib import Path

import fsspec
import pytest

from lodestar.corpus.storage import Url, url_of
from tests.corpus.test_parts import check_parts_give_the_whole
from tests.support.corpora import jsonl, parquet, read, write, zipped
from tests.support.s3 import bucket, s3  # noqa: F401

FILES = {
    "a/1.jsonl": jsonl("abc"),
    "a.b/2.parquet": parquet(list("defg")),
    "c.jsonl.gz": gzip.compress(jsonl("h")),
    "d.zip": zipped({"e.txt": b"i"}),
    "README.md": b"# Data",
    ".hidden/f.txt": b"no",
}


@pytest.fixture(params=["memory", "file", "s3"])
def url(request, tmp_path):
    if request.param == "s3":
        place = request.getfixturevalue("bucket")
        for name, data in FILES.items():
            request.getfixturevalue("s3").write(f"{place}/{name}", data)
        yield place
        return
    storage = fsspec.filesystem(request.param, auto_mkdir=True)
    storage.pipe({f"{tmp_path}/{name}": data for name, data in FILES.items()})
    yield f"{request.param}://{tmp_path}"
    storage.rm(str(tmp_path), recursive=True)


def test_a_url_reads_as_a_path_does(url):
    assert read(url) == read(f"{url}/") == read([Path(url)]) == list("abcdefghi")
    assert read(f"{url}/a/1.jsonl") == list("abc")
    assert len(check_parts_give_the_whole(url, 10)) > len(FILES)
    with pytest.raises(FileNotFoundError, match="absent: there is no such"):
        read(f"{url}/absent")


def test_urls_in_a_list_are_never_opened(url):
    with pytest.raises(ValueError, match="look like names of files"):
        read([url, url])


def test_a_folder_may_have_a_colon_in_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert url_of(Path("s3://b/a.txt")) == url_of("s3:/b/a.txt") == "s3://b/a.txt"
    write(tmp_path, {"s3:/b/a.txt": b"north"})
    assert read(Path("s3:/b/a.txt")) == ["north"]


@pytest.mark.parametrize(
    "secret", ["hush@b/a", "key:hush@b/a", "key:hu/sh+hush@b/a", "b/a?token=hush"]
)
def test_no_secret_is_shown(secret):
    assert str(Url(f"unknown://{secret}")) == "unknown://b/a"
    for corpus in f"unknown://{secret}", [f"unknown://{secret}"]:
        with pytest.raises((OSError, ValueError), match="unknown://b/a") as raised:
            read(corpus)
        assert "hush" not in str(raised.value)
