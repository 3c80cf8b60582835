import csv
import io
import json
from unittest import mock

import pyarrow.parquet
import pytest

from lodestar.corpus import BadRecord
from lodestar.corpus.records import RecordReader
from tests.support.corpora import jsonl, parquet, read, table, write

TEXTS = ["one, two; three", 'a "quote"\n\nand é\u2028', "三\tfour"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", jsonl(TEXTS)),
        ("a.json", json.dumps([{"text": text} for text in TEXTS], indent=2).encode()),
        ("a.csv", table(TEXTS)),
        ("b.csv", table(TEXTS, ";")),
        ("a.tsv", table(TEXTS, "\t")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n" + data + b"\n \n",
        lambda data: data.rstrip(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, data, saved):
    path = write(tmp_path, {name: saved(data)})
    assert read(path) == read(path, batch_bytes=3) == TEXTS


@pytest.mark.parametrize(
    ("name", "data", "texts"),
    [
        ("a.csv", "sep=;\nid;text\n1;a,b\n", ["a,b"]),
        ("a.csv", "Report,,\n,,\nid, Text ,\n1,a,\n,,\n", ["a"]),
        ("a.csv", 'text\na, b\n"c; d"\n', ["a, b", "c; d"]),
        ("a.csv", f'id,text\n1,"{"x" * 200_000}"\n', ["x" * 200_000]),
        ("a.tsv", 'id\ttext\n1\t"No," he said\n2\tb\n', ['"No," he said', "b"]),
        ("a.csv", 'id, text\n1, "a, b"\n2, c\0\n', ["a, b", "c\0"]),
        ("a.json", '["a", "b"]', ["a", "b"]),
        ("a.json", '{\n"text": "a"\n}\n{\n"text": "b"\n}', ["a", "b"]),
        ("a.jsonl", ' {"text": "a"} \n\t{"text": "b"}', ["a", "b"]),
        ("a.jsonl", '"a"\n"b"\n', ["a", "b"]),
        ("a.jsonl", '"a"', ["a"]),
        ("a.jsonl", f'"{"x" * 70_000}"\n"b"\n', ["x" * 70_000, "b"]),
        ("a.jsonl", f'"a"\n"{"x" * 70_000}"\n', ["a", "x" * 70_000]),
        ("part-0", f'"\\t{"x" * 70_000}"\n"b"\n', ["\t" + "x" * 70_000, "b"]),
        ("part-0", f'"No," \\ {"x" * 70_000}', ['"No," \\ ' + "x" * 70_000]),
        ("a.txt", '"a"\n"b"\n"c"\n', ['"a"\n"b"\n"c"\n']),
        ("part-0", '"a\\n"\n"b"\n"c"\n', ["a\n", "b", "c"]),
        ("part-0", 'text\na\n"b, ""c""\nd"\n', ["a", 'b, "c"\nd']),
        ("a.csv", '{"text": "a"}\n{"text": "b"}\n', ["a", "b"]),
    ],
    ids=range(19),
)
def test_layouts_with_one_meaning(tmp_path, name, data, texts):
    assert read(write(tmp_path, {name: data.encode()})) == texts


@pytest.mark.parametrize("encode", [jsonl, parquet])
def test_a_field_may_be_nested(tmp_path, encode):
    path = write(tmp_path, {"a": encode([{"turns": [{"said": "a"}, {"said": "b"}]}], "doc")})
    assert read(path, field="doc.turns.1.said") == ["b"]
    with pytest.raises(BadRecord, match=r"'doc\.turns' holds list, not text.*doc\.turns\.0"):
        read(path, field="doc.turns")
    assert read(write(tmp_path, {"b": encode(["c"], "a.b")}), field="a.b") == ["c"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"text": ', "not one JSON object"),
        (b'["x"]', "not a JSON object"),
        (b'"x"', "not a JSON object"),
        (b'{"body": "x"}', r"no field 'text' among \['body'\]"),
        (b'{"text": null}', "holds null"),
        (b'{"text": "x"} {"text": "y"}', "Extra data"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        (b'{"text": "\\ud800"}', "unpaired surrogate"),
        pytest.param(b"[" * 100_000, "not one JSON", id="deep"),
    ],
)
def test_a_bad_line_is_placed_or_skipped(tmp_path, bad, reason):
    path = write(tmp_path, {"a.jsonl": jsonl(TEXTS) + b"\n" + bad + b"\n" + jsonl(TEXTS)})
    with pytest.raises(BadRecord, match=f"a.jsonl, line 5: .*{reason}"):
        read(path, batch_bytes=800)
    skipped = []
    assert read(path, on_bad=skipped.append) == TEXTS * 2
    assert [record.line for record in skipped] == [5]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.parquet", parquet(["a"], "body"), r"no field 'text' among \['body'\]"),
        ("a.parquet", parquet([*"abcd", None]), "row 5: 'text' holds null"),
        ("a.csv", b"id;body\n1;a\n", r"no field 'text' among \['id', 'body'\]"),
        ("a.csv", b"text,text\na,b\n", "2 columns are named 'text'"),
        ("a.csv", b'id,text\n1,"a\nb"\n2,c,d\n', "line 4: the row has 3 cells"),
        ("a.csv", b'id,text\n1,a\n2,"b\n3,c\n', "line 3 has a quote"),
        ("a.csv", b"id,text\n1,caf\xe9\n", "0xE9.*not UTF-8"),
        ("a.json", b'[\n{"text": "a"},\n{"text": "b"', r"as json: .*\(line 3\)"),
        ("a.json", b'[{"text": "a"}, 7]', "item 2: int is not text"),
        ("a.json", b'{"data": [\n{"text": "a"}]}', r"no field 'text' among \['data'\]"),
        ("a.csv", b"id,body\n1,a|b|c\n", r"no field 'text' among \['id', 'body'\]"),
        ("a.json", b'{"text": {"0": "a", "1": "b"}}', "orient='records'"),
        ("part-0", b'"a"\n"b"\n"c"\n', "JSONL of strings or lines of dialogue"),
        ("part-1", b'xt": "a"}\n' + jsonl("bc"), "line 1: not one JSON object"),
        ("part-0", b'[1, "a"]\n' * 3, "line 1: the line is not a JSON object"),
        ("part-0", b'[\n[1, "a"],\n[2, "b"]\n]', "item 1: list is not text"),
    ],
    ids=range(16),
)
def test_a_fault_is_named_with_its_file(tmp_path, name, data, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(write(tmp_path, {name: data}))


def test_a_row_may_be_a_list(tmp_path):
    assert read(write(tmp_path, {"a": b'[[1, "a"], [2, "b"]]'}), field="1") == ["a", "b"]


def test_the_programs_own_csv_limit_is_neither_met_nor_moved(tmp_path):
    path, before = write(tmp_path, {"a": table(TEXTS)}), csv.field_size_limit(3)
    try:
        assert (read(path), csv.field_size_limit()) == (TEXTS, 3)
    finally:
        csv.field_size_limit(before)


@pytest.mark.parametrize("is_repeated", [False, True])
@pytest.mark.parametrize("length", [10, 1000])
def test_parquet_is_decoded_a_batch_at_a_time_however_long_its_rows(length, is_repeated):
    texts = [f"{0 if is_repeated else at:0{length}}" for at in range(1_000_000 // length)]
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), file)
    read, reader = [], RecordReader("a", None, 20_000)
    with mock.patch.object(RecordReader, "tables", lambda _, tables, first: read.extend(tables)):
        reader.parquet(file)
    assert max(table.nbytes for table in read) <= 20_000
    assert len(read) < 400
    assert [text for parse in reader.parquet(file) for text in parse().documents()] == texts


def test_a_parquet_page_that_fails_its_checksum_is_refused(tmp_path):
    file, options = io.BytesIO(), {"compression": "none", "write_statistics": False}
    pyarrow.parquet.write_table(
        pyarrow.table({"text": ["sound"]}), file, write_page_checksum=True, **options
    )
    assert read(write(tmp_path, {"a.parquet": file.getvalue()})) == ["sound"]
    with pytest.raises(ValueError, match=r"b\.parquet cannot be read.*CRC"):
        read(write(tmp_path, {"b.parquet": file.getvalue().replace(b"sound", b"round")}))
