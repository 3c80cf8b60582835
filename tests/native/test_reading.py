import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar import Limits, Refusal, native
from lodestar.formats.tokenizer_json.reader import read_spec
from lodestar.reference import merging

TOKENS = ["a", "b", "ab", "é😀", '"\\/\n', "", "0"]
LAYOUTS = [{}, {"indent": 1}, {"ensure_ascii": False, "separators": (",", ":")}]
DAMAGE = [b"", b'"', b"\\", b",", b"]", b"}", b"[", b" ", b"0", b"-", b".5", b"\xff", b"\t", b"a"]
DAMAGE += [
    b"\\ud800",
    b"\\udc00",
    b"\\u00e9",
    b"#version ",
    b'"a":1,',
    b'"vocab":{},',
    b"\xed\xa0\x80",
]


def document(merges, **layout):
    model = {"vocab": {token: at for at, token in enumerate(TOKENS)}, "merges": merges}
    whole = {
        "normalizer": {"type": "Prepend", "prepend": '}"model'},
        "model": model,
        "version": "1.0",
    }
    return json.dumps(whole, **layout).encode()


DOCUMENTS = [
    document(merges, **layout)
    for merges in ([], ["a b", "é😀 0"], [["a", "b"], ["", " "]])
    for layout in LAYOUTS
]


@pytest.mark.parametrize("data", DOCUMENTS, ids=range(len(DOCUMENTS)))
def test_a_flawless_file_gives_the_readers_spec(data):
    quick, plain = native.read_flawless(data, Limits()), read_spec(data)
    assert quick == plain == pickle.loads(pickle.dumps(quick))
    assert hash(quick) == hash(plain)
    assert quick.model.merges[:] == plain.model.merges


@settings(max_examples=1500)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 999), st.integers(0, 2), st.sampled_from(DAMAGE))
def test_a_damaged_file_is_left_to_the_reader_or_read_alike(data, place, length, damage):
    place = len(data) - place % len(data)
    data = data[:place] + damage + data[place + length :]
    if (quick := native.read_flawless(data, Limits())) is not None:
        assert quick == read_spec(data)


@pytest.mark.parametrize(
    "limit", [{"max_file_bytes": 50}, {"max_vocab_size": 6}, {"max_merges": 1}, {"max_nesting": 3}]
)
def test_a_file_past_a_limit_is_left_to_the_reader(limit):
    assert native.read_flawless(DOCUMENTS[-1], Limits(**limit)) is None
    with pytest.raises(Refusal):
        read_spec(DOCUMENTS[-1], Limits(**limit))


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text("aé中", max_size=6), st.integers(-3, 9), max_size=40))
def test_merges_from_ranks_are_the_references(ranks):
    assert native.ranked_merges(ranks) == merging.ranked_merges(ranks)
