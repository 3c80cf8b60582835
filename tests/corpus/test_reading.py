import bz2
import gzip
import io
import json
import lzma
import sys

import pyarrow
import pyarrow.parquet
import pytest

from lodestar.corpus import BadRecord, batches, batches_of, documents

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXTS = ["one", "zwei é\u2028x", "三\x0b", "a\rb"]
PLAIN = "".join(text + "\n" for text in TEXTS).encode()
JSONL = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()


def write(folder, name, data):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    return folder / name


def parquet(values, field="text"):
    sink = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({field: values}), sink, row_group_size=3)
    return sink.getvalue()


def test_a_line_keeps_its_end_and_only_a_newline_ends_it(tmp_path):
    path = write(tmp_path, "a.txt", PLAIN + b"last")
    assert list(documents(path)) == [*(text + "\n" for text in TEXTS), "last"]
    assert list(documents(path, keep_ends=False)) == [*TEXTS, "last"]


@pytest.mark.parametrize(("name", "data"), [("a.TXT", PLAIN), ("a.JSONL", JSONL)])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\r\n"),
        lambda data: data[:-1],
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, data, saved):
    assert list(documents(write(tmp_path, name, saved(data)), keep_ends=False)) == TEXTS


@pytest.mark.parametrize(
    ("suffix", "codec"), {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}.items()
)
def test_compressed_files_and_streams(tmp_path, suffix, codec):
    packed = codec.compress(JSONL)
    assert list(documents(write(tmp_path, f"a.jsonl.{suffix}", packed))) == TEXTS
    stream = io.BytesIO(packed)
    assert list(documents(stream, format="jsonl")) == TEXTS
    assert not stream.closed
    with pytest.raises(ValueError, match=f"cut.{suffix} cannot be read"):
        list(documents(write(tmp_path, f"cut.{suffix}", packed[:-9])))


def test_a_folder_is_read_in_order_without_hidden_files(tmp_path):
    write(tmp_path, "b.parquet", parquet(["two"]))
    write(tmp_path, "a/z.txt", b"one")
    write(tmp_path, ".cache/c.txt", b"hidden")
    seen = []
    assert list(documents(tmp_path, progress=lambda *sizes: seen.append(sizes))) == ["one", "two"]
    assert seen[0] == (3, 3 + (tmp_path / "b.parquet").stat().st_size)


@pytest.mark.parametrize(
    ("name", "bad", "reason"),
    [
        ("a.txt", b"caf\xe9", r"byte 4 \(0xE9\) is not UTF-8"),
        ("a.jsonl", b'{"text": ', "not one JSON object"),
        ("a.jsonl", b'["x"]', "not a JSON object"),
        ("a.jsonl", b'{"body": "x"}', r"no field 'text' among \['body'\]"),
        ("a.jsonl", b'{"text": null}', "holds null"),
        ("a.jsonl", b'{"text": ["x"]}', "holds list"),
        ("a.jsonl", b'{"text": "x"} {"text": "y"}', "Extra data"),
        ("a.jsonl", b'{"text": "caf\xe9"}', "not UTF-8"),
        ("a.jsonl", b'{"text": "\\ud800"}', "unpaired surrogate"),
        pytest.param("a.jsonl", b"[" * 100_000, "recursion|not one JSON", id="deep"),
    ],
)
def test_a_bad_record_is_placed_or_skipped(tmp_path, name, bad, reason):
    good = JSONL if name.endswith("l") else PLAIN
    path = write(tmp_path, name, good + b"\n" + bad + b"\n" + good)
    with pytest.raises(BadRecord, match=f"{name}, line 6: .*({reason})"):
        list(batches(path, batch_bytes=8))
    skipped = []
    assert list(documents(path, keep_ends=False, on_bad=skipped.append)) == TEXTS * 2
    assert [record.line for record in skipped] == [6]


def test_space_around_a_json_record_means_nothing(tmp_path):
    spaced = b" " + JSONL.replace(b"\n", b" \n\t")
    assert list(documents(write(tmp_path, "a.jsonl", spaced))) == TEXTS


def test_parquet_faults(tmp_path):
    path = write(tmp_path, "a.parquet", parquet(["a", "b", "c", "d", None], "body"))
    with pytest.raises(ValueError, match="no field 'text'"):
        list(documents(path))
    with pytest.raises(BadRecord, match="line 5: 'body' holds null"):
        list(documents(path, field="body"))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", PLAIN * 3),
        ("a.jsonl.gz", gzip.compress(JSONL * 3)),
        ("a.parquet", parquet(TEXTS * 3)),
    ],
    ids=["text", "gzip", "parquet"],
)
def test_reading_resumes_at_the_end_of_any_batch(tmp_path, name, data):
    paths = [write(tmp_path, name, data)] * 2
    whole = list(batches(paths, batch_bytes=7))
    assert len(whole) > 6
    for at, batch in enumerate(whole):
        assert list(batches(paths, batch_bytes=7, start=batch.end)) == whole[at + 1 :]


def test_strings_are_paths_only_if_all_of_them_name_files(tmp_path):
    path = write(tmp_path, "a", b"one\n")

    def read(corpus):
        return [text for batch in batches_of(corpus) for text in batch.documents()]

    assert read(str(path)) == read([str(path)]) == read(iter([path])) == ["one\n"]
    assert read([str(path), "some text", ""]) == [str(path), "some text"]
    assert read(io.StringIO("a\nb")) == ["a\n", "b"]
    with pytest.raises(FileNotFoundError, match=r"missing\.txt"):
        read([str(path), "missing.txt"])
    with pytest.raises(BadRecord, match="line 2: bytes is not text"):
        read(["a b", b"c"])
