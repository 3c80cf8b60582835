import bz2
import gzip
import io
import json
import lzma
import sys

import pyarrow
import pytest

from lodestar.corpus import Cuts
from lodestar.corpus.formats import Unseekable
from lodestar.corpus.reading import CorpusReader
from lodestar.corpus.sources import sources_of
from tests.support.corpora import arrow, jsonl, parquet, read, table, tar, write, zipped

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXTS = ["one, two", "zwei\né", "三"]
LONG = ["north " * 20_000, "star"]
FORMS = {
    "jsonl": jsonl(TEXTS),
    "array": json.dumps([{"text": text} for text in TEXTS]).encode(),
    "gzip twice": gzip.compress(gzip.compress(jsonl(TEXTS))),
    "csv": table(TEXTS),
    "parquet": parquet(TEXTS),
    "arrow file": arrow(TEXTS, pyarrow.ipc.new_file),
    "arrow stream": arrow(TEXTS, pyarrow.ipc.new_stream),
    "tar": tar({"README.md": b"# Data", "a.parquet": parquet(TEXTS), "._a.parquet": b"\0\5"}),
    "zip": zipped({"b/c.txt": TEXTS[2].encode(), "a.gz": gzip.compress(jsonl(TEXTS[:2]))}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["part-00000", "a.txt", "a.00"])
def test_what_is_structured_is_read_as_such_under_any_name(tmp_path, form, name):
    assert read(write(tmp_path, {name: FORMS[form]})) == TEXTS
    assert read(Unseekable(io.BytesIO(FORMS[form]))) == TEXTS


@pytest.mark.parametrize(
    "data", [jsonl(LONG), json.dumps(LONG).encode(), table(LONG)], ids=range(3)
)
def test_a_first_record_may_be_long(tmp_path, data):
    assert read(write(tmp_path, {"part-00000": data})) == LONG


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstd])
def test_compressed_files_and_streams(tmp_path, codec):
    packed = codec.compress(jsonl(TEXTS))
    assert read(write(tmp_path, {"a": packed})) == read(stream := io.BytesIO(packed)) == TEXTS
    assert not stream.closed
    with pytest.raises(ValueError, match="cut cannot be read"):
        read(write(tmp_path, {"cut": packed[:-9]}))


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1}\nis how an object looks.\n',
        '["Hello", she wrote]\nand more.\n',
        "[1] A note.\n[2] Another.\n",
        "{\n  return 0;\n}\n",
        "Well, text, then\nYes, it is, too\n",
        "text\nis a word\n",
        "PAR1 is a gene.\n",
        '"Go."\n"No."\n"Yes."\n',
        "[[A link]] opens it.\n",
        "a\0b",
        "<html>a page</html>",
    ],
)
def test_prose_that_looks_structured_is_prose(tmp_path, text):
    assert read(write(tmp_path, {"a.txt": text.encode()})) == [text]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", "north".encode("utf-16"), "UTF-16"),
        ("a.csv", "id,text".encode("utf-16-be"), "UTF-16"),
        ("a.txt", b"%PDF-1.7\n", "a PDF"),
        ("a.xlsx", zipped({"[Content_Types].xml": b"<a/>"}), "workbook"),
        ("a", bytes(range(256)), "a binary file"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("part-0", jsonl(TEXTS, "body"), "no field 'text'"),
        ("part-0", table(TEXTS, field="body"), "no field 'text'"),
        ("pages.xml", b"<mediawiki><page/></mediawiki>", "XML.*--format text"),
        ("part-0", b'<?xml version="1.0"?><a/>', "XML.*--format text"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, name, data, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read(write(tmp_path, {name: data}))


def test_a_stated_format_or_field_is_never_ignored(tmp_path):
    plain, records = (write(tmp_path, {n: d}) for n, d in [("a.txt", b"a"), ("b", jsonl("b", "x"))])
    assert read(records, format="text") == [records.read_text()]
    assert read([plain, records], field="x") == ["a", "b"]
    for corpus in plain, io.BytesIO(b"a"), io.BytesIO(tar({"a.txt": b"a"})), ["some text"]:
        with pytest.raises(ValueError, match="no field 'x'"):
            read(corpus, field="x")


@pytest.mark.parametrize("form", [*FORMS, "text"])
def test_reading_resumes_at_the_end_of_any_batch(tmp_path, form):
    sources = sources_of([write(tmp_path, {"a": FORMS.get(form, b"north star " * 40)})] * 2)
    reader = CorpusReader("files", None, None, Cuts.keeping_ids(), 7 if form in FORMS else 50)
    whole = list(reader.batches(sources))
    for at, batch in enumerate(whole):
        assert list(reader.batches(sources, batch.end)) == whole[at + 1 :]
