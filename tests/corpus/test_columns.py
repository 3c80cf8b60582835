"""The fast readers of JSONL and of Arrow's columns, against the Python that they stand in for."""

import io
import json
import pickle
from unittest import mock

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar import native
from lodestar._util.joined import JoinedTexts
from lodestar.corpus import records
from lodestar.corpus.conversations import ConversationReader
from lodestar.corpus.records import RecordReader

FIELDS = ["text", "a.text", "a.0", "a.1.text", "a.", "é"]
KEYS = st.sampled_from(["text", "a", "a.text", "a.", "0", "é", ""])
TEXTS = st.text('ab "\\/\n\t\0\x7fé\ud7ff語😀', max_size=12)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
DAMAGE = [
    *(bytes([byte]) for byte in b'"\\{}[],:-+.0eEu \t\n\r\v\0\x1f\x80\xc0\xff'),
    *(rb"\ud800", rb"\udc00", rb"\u00E9", rb"\u+123", rb"\/", b"\xed\xa0\x80", b"\xef\xbb\xbf"),
    *(b'"text":"b",', b',"text":1', b'"a":{},', b"1" * 5000, b"\xf4\x90\x80\x80", b"\xe0\x9f\x80"),
    b"",
]


def outcome(parsed):
    batches = [pickle.loads(pickle.dumps(parse())) for parse in parsed]
    return [(b.documents(), b.records, list(map(str, b.faults))) for b in batches]


def check_lines(data, field="text", size=1 << 20):
    def read():
        return outcome(RecordReader("a", field, size).jsonl(io.BufferedReader(io.BytesIO(data))))

    with mock.patch.object(native, "available", False):
        expected = read()
    assert read() == expected


@st.composite
def lines(draw, field):
    value = draw(TEXTS | VALUES)
    for key in reversed(draw(st.sampled_from([[field], field.split(".")]))):
        others = draw(st.dictionaries(KEYS, VALUES, max_size=2))
        value = [*["x"] * int(key), value] if key.isdigit() else others | {key: value}
    line = json.dumps(value, ensure_ascii=draw(st.booleans())).encode()
    for damage in draw(st.lists(st.sampled_from(DAMAGE), max_size=2)):
        at = draw(st.integers(0, len(line)))
        line = line[:at] + damage + line[at + draw(st.integers(0, 1)) :]
    return line


@settings(derandomize=True, deadline=None, max_examples=200)
@given(data=st.data(), field=st.sampled_from(FIELDS), size=st.sampled_from([20, 1 << 20]))
def test_the_kernel_reads_lines_as_python_does(data, field, size):
    check_lines(b"\n".join(data.draw(st.lists(lines(field), max_size=5))), field, size)


@pytest.mark.parametrize("field", ["text", "a.1.text"])
def test_every_small_damage_to_a_line(field):
    line = r'{"n":[-1.5e+3,0,null,NaN],"text":"é\n\ud83d\ude00","a":[{},{"text":"b"}]}'.encode()
    places = [(at, at + lost) for at in range(len(line) + 1) for lost in (0, 1)]
    check_lines(b"\n".join(line[:a] + new + line[b:] for a, b in places for new in DAMAGE), field)


def test_the_kernel_knows_utf8_as_python_does():
    tails = b"", b"\x80", b"\xbf\x80", b"\x80\xc0"
    chars = [bytes([a, b]) + end for a in range(127, 256) for b in range(127, 193) for end in tails]
    check_lines(b"\n".join(b'{"text":"%s"}' % char for char in chars))


def test_only_odd_lines_are_left_to_python():
    plain = [b'{"id": -1.5e3, "a": [{"text": "\\u00e9"}, null]} ', b"", b'{"a": [{"text": ""}]}']
    odd = b'{"a": [{"text": "b"}], "c": %s}\n' % (b"[" * 99 + b"]" * 99)
    texts, left = native.record_texts(odd + b"\n".join(plain), "a.0.text")
    assert (list(texts), left) == (["é"], [(0, odd, 0)])


TYPES = {
    "string": pyarrow.string(),
    "large": pyarrow.large_string(),
    "view": pyarrow.string_view(),
    "dictionary": pyarrow.dictionary(pyarrow.int8(), pyarrow.string()),
}


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("field", ["text", "a.text"])
@settings(derandomize=True, deadline=None, max_examples=25)
@given(chunks=st.lists(st.lists(TEXTS | st.none(), max_size=5), max_size=3))
def test_a_column_gives_what_its_python_values_do(kind, field, chunks):
    def table(values):
        column = pyarrow.array(["cut off", *values], TYPES[kind])
        if field != "text":
            mask = pyarrow.array([value == "a" for value in [None, *values]])
            column = pyarrow.StructArray.from_arrays([column], ["text"], mask=mask)
        return pyarrow.table({field.partition(".")[0]: column}).slice(1)

    parsed = list(RecordReader("a", field, 1000).tables(map(table, chunks)))
    with mock.patch.object(records, "column_texts", return_value=None):
        expected = outcome(parsed)
    assert outcome(parsed) == expected
    if kind != "view" or int(pyarrow.__version__.partition(".")[0]) >= 18:  # which casts a view
        assert all(isinstance(parse().content, JoinedTexts) for parse in parsed)


@pytest.mark.parametrize("values", [[b"\xff"], [b"\xc3", b"", b"\xa9"]])
@pytest.mark.parametrize("reader", [RecordReader, ConversationReader])
def test_a_row_that_is_not_utf8_is_a_bad_record(reader, values):
    table = pyarrow.table({"text": pyarrow.array([b"a", *values]).view(pyarrow.string())})
    (parse,) = reader("a", "text", 1000).tables([table])
    bad = [fault.line for fault in parse().faults if "not UTF-8" in fault.reason]
    assert bad == [row for row, value in enumerate(values, 2) if value]
    assert parse().documents() == ["a"] * (reader is RecordReader)
