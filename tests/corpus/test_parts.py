import gzip
import pickle
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.corpus import BadRecord
from lodestar.corpus.batch import stop
from lodestar.corpus.parts import Tally, plan, with_true_lines
from lodestar.corpus.reading import CorpusReader
from lodestar.corpus.sources import sources_of
from tests.support.corpora import jsonl, parquet, write

PIECES = {
    "a.txt": [b"north", b"\xc3\xa9", b"\xff", b"\xef\xbb\xbf", b"\n", b"\r\n", b"\r", b"\n \n"],
    "a.jsonl": [b'{"text": "a"}\n', b'{"text": ""}\r\n', b'{"text": "b"}', b"{\n", b"\n", b"\r"],
}


def outcome(batches, on_bad):
    documents, records = [], 0
    for batch in batches:
        for fault in batch.faults:
            on_bad(fault)
        documents += batch.documents()
        records += batch.records
    return documents, records


def check_parts_give_the_whole(corpus, size, unit="lines"):
    reader = CorpusReader(unit, None, None, None, 64)
    files, whole, total = sources_of(corpus), Tally(), Tally()
    parts = pickle.loads(pickle.dumps(plan(files, unit, size)))
    documents, records = [], 0
    for part in parts:
        found, count = outcome(reader.read(part, tally := Tally()), tally.skip)
        documents, records = documents + found, records + count
        total.add(part, tally)
    assert (documents, records) == outcome(reader.batches(files), whole.skip)
    assert total.skipped == whole.skipped
    assert list(map(str, total.first_skipped)) == list(map(str, whole.first_skipped))
    if whole.skipped:
        strictly = partial(with_true_lines, lambda part: outcome(reader.read(part, Tally()), stop))
        with pytest.raises(BadRecord) as raised:
            list(map(strictly, parts))
        assert str(raised.value) == str(whole.first_skipped[0])
    return parts


@pytest.mark.parametrize(
    ("name", "unit"), [("a.txt", "lines"), ("a.txt", "paragraphs"), ("a.jsonl", "files")]
)
@settings(derandomize=True, deadline=None, max_examples=100)
@given(data=st.data(), size=st.integers(1, 40))
def test_ranges_of_lines_give_the_whole(tmp_path_factory, name, unit, data, size):
    pieces = data.draw(st.lists(st.sampled_from(PIECES[name]), max_size=12))
    path = write(tmp_path_factory.mktemp("parts"), {name: b"".join(PIECES[name][:1] + pieces)})
    check_parts_give_the_whole([path, path], size, unit)


def test_parquet_is_divided_by_row_groups(tmp_path):
    path = write(tmp_path, {"a.parquet": parquet([*"abcdefg", None, "", "h"])})
    assert len(check_parts_give_the_whole(path, 1)) == 4


def test_what_cannot_be_divided_stays_whole(tmp_path):
    packed = write(tmp_path, {"a.jsonl.gz": gzip.compress(jsonl("abcdef"))})
    assert len(check_parts_give_the_whole(packed, 5)) == 1
    assert len(plan(sources_of(write(tmp_path, {"a.txt": b"a\n" * 50})), "files", 5)) == 1
    assert plan(sources_of(["north", "star"]), "files") is None


def test_small_files_are_grouped_within_their_source(tmp_path):
    write(tmp_path, {f"{folder}/{at}.txt": b"north" for folder in "ab" for at in range(5)})
    parts = check_parts_give_the_whole([tmp_path / "a", tmp_path / "b"], 1 << 20)
    assert [part.origin for part in parts] == [str(tmp_path / "a"), str(tmp_path / "b")]


def test_a_part_knows_when_its_file_is_not_the_one_planned(tmp_path):
    (part,) = plan(sources_of(path := write(tmp_path, {"a.txt": b"north"})), "files")
    assert part.is_here()
    path.write_text("another")
    assert not part.is_here()
    path.unlink()
    assert not part.is_here()
