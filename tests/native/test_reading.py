import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar import Limits, Refusal, native
from lodestar.formats.tokenizer_json.reader import read_spec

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


def unigram(*scores):
    entries = ", ".join(f'["é{at}" , {score}]' for at, score in enumerate(scores))
    return f'{{"version": "1.0", "model": {{"unk_id": 0, "vocab": [{entries}]}}}}'.encode()


UNIGRAM = unigram("0.0", "-0.0", "-3", "-12.345678901234567", "-9.5367431640625e-07", "2E+3")


def test_a_flawless_unigram_gives_the_readers_spec():
    quick, plain = native.read_flawless(UNIGRAM, Limits()), read_spec(UNIGRAM)
    assert quick == plain
    assert repr(quick.model.scores) == repr(plain.model.scores)
    assert native.read_flawless(UNIGRAM, Limits(max_vocab_size=5)) is None


@settings(max_examples=300)
@given(st.from_regex(r"-?[0-9]{1,3}(\.[0-9]{0,24})?([eE][-+]?[0-9]{0,3})?", fullmatch=True))
def test_a_score_is_the_readers_double_or_left_to_it(literal):
    if (quick := native.read_flawless(unigram(literal), Limits())) is not None:
        assert repr(quick.model.scores) == repr(read_spec(unigram(literal)).model.scores)


@pytest.mark.parametrize("data", DOCUMENTS, ids=range(len(DOCUMENTS)))
def test_a_flawless_file_gives_the_readers_spec(data):
    quick, plain = native.read_flawless(data, Limits()), read_spec(data)
    assert quick == plain == pickle.loads(pickle.dumps(quick))
    assert hash(quick) == hash(plain)
    assert quick.model.merges[:] == plain.model.merges


@settings(max_examples=1500)
@given(
    st.sampled_from(DOCUMENTS + [UNIGRAM] * 3),
    st.integers(0, 999),
    st.integers(0, 2),
    st.sampled_from(DAMAGE),
)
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


# Sizes around the eight bytes that the kernel's table compares at once.
_TOKENS = st.builds(str.__add__, st.sampled_from(["", "aaaaaaa"]), st.text("a\0é", max_size=5))


@given(st.lists(_TOKENS, unique=True), st.lists(_TOKENS), st.data())
def test_the_kernels_vocabulary_acts_as_the_files_object(tokens, others, data):
    ids = data.draw(st.permutations(range(len(tokens) + 2)))
    entries = dict(zip(tokens, ids, strict=False))
    model = {"type": "WordLevel", "unk_token": "?", "vocab": entries}
    file = json.dumps({"version": "1.0", "model": model}).encode()
    vocab, plain = native.read_flawless(file, Limits()).model.vocab, read_spec(file).model.vocab
    for token in [*tokens, *others, "\ud800", None, 0]:
        assert (token in vocab, vocab.get(token)) == (token in entries, entries.get(token))
    assert (len(vocab), vocab.bound) == (len(plain), plain.bound)
    assert vocab.most_bytes() == max((len(token.encode()) for token in tokens), default=0)
    assert list(vocab.items()) == list(entries.items())


@pytest.mark.parametrize("entries", ['"a": 0, "b": 0', '"a": 0, "a": 1', '"a": 8'])
def test_a_repeat_or_a_large_id_is_left_to_the_reader(entries):
    model = f'{{"type": "WordLevel", "unk_token": "a", "vocab": {{{entries}}}}}'
    file = f'{{"version": "1.0", "model": {model}}}'.encode()
    assert native.read_flawless(file, Limits(max_id=7)) is None


@pytest.mark.parametrize(
    ("data", "is_lifted"),
    [
        (b'{"b": 1, "\\u00e9": 0}\n', True),
        (b'{"a": 0, "a": 1}', False),
        (b'{"a": 1.0}', False),
        (b'{"a": 0}, "merges": []', False),
        (b'{"a": 0}}, "x": {"y": 0', False),
        (b'[["a", 0]]', False),
    ],
)
def test_only_a_flawless_vocab_json_is_lifted(data, is_lifted):
    lifted = native.KernelBulk().lift_vocab(data, Limits())
    assert [*lifted.items()] == [*json.loads(data).items()] if is_lifted else lifted is None
