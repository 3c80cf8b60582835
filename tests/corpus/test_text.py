import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.corpus import BadRecord, Cuts, read_batches, read_pages
from tests.support.corpora import read, write

CODE = "\ndef f():\n\treturn 'é\u2028三'\n \n\n    # 😀\x0b\nend"
EXPECTED = {
    "files": [CODE],
    "paragraphs": ["def f():\n\treturn 'é\u2028三'", "    # 😀\x0b\nend"],
    "lines": ["def f():", "\treturn 'é\u2028三'", " ", "    # 😀\x0b", "end"],
}
ANYWHERE = Cuts.keeping_ids()


@pytest.mark.parametrize("documents", EXPECTED)
@pytest.mark.parametrize(
    ("end", "codec"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8")]
)
def test_a_file_reads_alike_however_it_was_saved(documents, end, codec):
    data = CODE.replace("\n", end).encode(codec)
    for size in 1, 2, 3, 7, 1000:
        assert read(io.BytesIO(data), documents=documents, batch_bytes=size) == EXPECTED[documents]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(["\n", "\r\n", "\r", " ", " " * 50, "é😀" * 30, "ab " * 40])).map(
        "".join
    ),
    st.integers(1, 130),
)
def test_documents_do_not_depend_on_the_batches(saved, size):
    text = re.sub("\r\n?", "\n", saved)
    paragraphs = re.split(r"\n(?: *\n)+", f"\n\n{text}\n\n")
    for unit, expected in {
        "files": [text],
        "lines": text.split("\n"),
        "paragraphs": paragraphs,
    }.items():
        found = read(io.BytesIO(saved.encode()), documents=unit, cuts=ANYWHERE, batch_bytes=size)
        assert found == list(filter(None, expected))


@pytest.mark.parametrize("documents", EXPECTED)
def test_one_long_line_comes_in_parts(documents):
    stream = io.BytesIO(b"north star " * 1000)
    parts = list(read_batches(stream, documents=documents, cuts=ANYWHERE, batch_bytes=200))
    assert max(len(part.documents()[0]) for part in parts) < 500
    assert [part.records for part in parts] == [0] * (len(parts) - 1) + [1]


def test_a_trainer_gets_the_ends_of_lines_and_the_empty_ones():
    (batch,) = read_batches(io.BytesIO(b"a\r\n\r\nb"), documents="lines")
    assert batch.training_texts() == ["a\n", "\n", "b"]


def test_pages_end_with_lines_and_do_not_span_documents(tmp_path):
    write(tmp_path, {"a": b"one\ntwo\nthree and more\n" * 20, "b": b"x"})
    for size in 100, 10_000:
        pages = list(read_pages(tmp_path, size=10, batch_bytes=size))
        assert pages[:3] == ["one\ntwo\n", "three and ", "more\none\n"]
        assert ("".join(pages[:-1]), pages[-1]) == ((tmp_path / "a").read_text(), "x")


@pytest.mark.parametrize(("documents", "kept"), [("files", []), ("lines", ["one", "three"])])
def test_a_legacy_code_page_is_placed_or_skipped(tmp_path, documents, kept):
    path = write(tmp_path, {"a.txt": "one\ncafé\nthree".encode("cp1252")})
    with pytest.raises(BadRecord, match=r"a.txt, line 2: byte 4 \(0xE9\) is not UTF-8.*code page"):
        read(path, documents=documents)
    skipped = []
    assert (read(path, documents=documents, on_bad=skipped.append), len(skipped)) == (kept, 1)
