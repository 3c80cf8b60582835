import json
import struct
from base64 import b64encode
from operator import mul

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from lodestar import Limits, Refusal, native
from lodestar._util.frozen import replace
from lodestar.formats import ranks, tekken
from lodestar.formats.bulk import Bulk
from lodestar.formats.gguf.metadata import read_metadata
from lodestar.formats.gguf.vocabulary import GgufVocabulary
from lodestar.formats.interface import File, Input
from lodestar.formats.sentencepiece import reader

PLAIN, KERNEL = Bulk(), native.KernelBulk()
# The longest are past the size at which the kernel merges with a heap.
TOKENS = st.text("aé中", max_size=6) | st.builds(
    mul, st.text("a中", max_size=3), st.integers(1, 33)
)
IDS = st.integers(0, 60) | st.sampled_from([2**24, 10**18])
SCORES = st.sampled_from([0.0, -0.0, -1.0, -2.5, 3.0, -1e9])
BYTES = st.lists(st.binary(min_size=1, max_size=5), min_size=1, max_size=6, unique=True)
DAMAGE = [b"", b"=", b"A", b"0", b"9" * 19, b"-", b" ", b"\n", b"\r", b'"', b"\\", b",", b"]"]
DAMAGE += [b"\x00", b"\x07", b"\x15", b"\x18", b"\x80", b"\xff"]


@st.composite
def damaged(draw, data):
    start = len(data) - draw(st.integers(0, len(data)))
    return data[:start] + draw(st.sampled_from(DAMAGE)) + data[start + draw(st.integers(0, 2)) :]


def assert_read_alike(read, data, **limits):
    def outcome(bulk):
        reported = []
        try:
            found = read(Input(File(data), Limits(**limits), reported.append, bulk=bulk))
        except Refusal as refusal:
            found = str(refusal)
        return found, list(map(str, reported))

    assert outcome(KERNEL) == outcome(PLAIN)


@given(st.lists(st.tuples(TOKENS | st.just("\ud800"), IDS | st.just(-1))))
def test_a_vocabulary_is_the_references(entries):
    columns = [token for token, _ in entries], [at for _, at in entries]
    quick, plain = KERNEL.vocab(*columns), PLAIN.vocab(*columns)
    assert (list(quick), list(quick.values())) == (list(plain), list(plain.values()))
    assert (quick, quick.bound) == (plain, plain.bound)
    parts, ids = [PLAIN.vocab(["中"], [0]), quick], range(len(quick) + 1)
    assert list(KERNEL.joined(parts, ids).items()) == list(PLAIN.joined(parts, ids).items())


@given(st.lists(st.tuples(TOKENS, IDS), unique_by=(lambda row: row[0], lambda row: row[1])))
def test_merges_from_ranks_are_the_references(entries):
    vocab = KERNEL.vocab([token for token, _ in entries], [at for _, at in entries])
    assert KERNEL.ranked_merges(vocab) == PLAIN.ranked_merges(vocab)
    assert KERNEL.all_merges(vocab) == PLAIN.all_merges(vocab)


@settings(max_examples=300)
@given(st.dictionaries(TOKENS, st.tuples(SCORES, st.integers(0, 4).map(bool)), min_size=8))
def test_merges_from_scores_are_the_references(pieces):
    scores, joinable = zip(*pieces.values(), strict=True)
    arguments = KERNEL.vocab(list(pieces), range(len(pieces))), scores, bytes(joinable)
    quick = KERNEL.scored_merges(*arguments)
    assert replace(quick, products=list(quick.products)) == PLAIN.scored_merges(*arguments)


@settings(max_examples=500)
@given(BYTES, st.sampled_from([b"\n", b"\r\n"]), st.data())
def test_a_rank_file_is_read_alike_whole_or_damaged(tokens, ending, data):
    file = b"".join(b"%b %d%b" % (b64encode(one), at, ending) for at, one in enumerate(tokens))
    assert KERNEL.lift_ranks(file, len(tokens))
    assert KERNEL.lift_ranks(file, len(tokens) - 1) is None
    for tried in (file, data.draw(damaged(file))):
        assert_read_alike(lambda given: list(ranks.read_ranks(given).items()), tried)


@settings(max_examples=200)
@given(BYTES, st.sampled_from([None, 1]), st.data())
def test_a_tekken_is_read_alike_whole_or_damaged(tokens, indent, data):
    sizes = {"default_vocab_size": len(tokens), "default_num_special_tokens": 1}
    entries = [
        {"rank": at, "token_bytes": b64encode(one).decode(), "token_str": [None, '"}é'][at % 2]}
        for at, one in enumerate(tokens)
    ]
    document = {"config": {"pattern": ".", **sizes}, "special_tokens": [], "vocab": entries}
    file = json.dumps(document, indent=indent).encode()
    assert KERNEL.lift_tekken(file, len(tokens))
    assert KERNEL.lift_tekken(file, len(tokens) - 1) is None
    for tried in (file, data.draw(damaged(file))):
        assert_read_alike(tekken.read, tried)


def columns_of(given):
    proto, pieces = reader.parse_model(given)
    return proto.trainer_spec, list(pieces.texts), repr(list(pieces.scores)), pieces.kinds


PIECES = st.fixed_dictionaries(
    {"piece": TOKENS.filter(bool) | st.just("中" * 50)},
    optional={"score": st.floats(width=32), "type": st.sampled_from([1, 3, 4, 5, 6])},
)


@settings(max_examples=500)
@given(st.lists(PIECES, max_size=4), st.data())
def test_a_models_pieces_are_read_alike_whole_or_damaged(pieces, data):
    listed = ModelProto(pieces=[{"piece": "?", "type": 2}, *pieces]).SerializeToString()
    options = ModelProto(trainer_spec={}).SerializeToString()
    assert len(KERNEL.lift_pieces(listed + options)[0]) == len(pieces) + 1
    for tried in (listed, data.draw(damaged(listed))):
        assert_read_alike(columns_of, tried + options)


def gguf_of(**arrays):
    def counted(data):
        return struct.pack("<Q", len(data)) + data

    entries = (
        counted(f"tokenizer.ggml.{key}".encode())
        + struct.pack("<IIQ", 9, 8, len(texts))
        + b"".join(counted(text.encode()) for text in texts)
        for key, texts in arrays.items()
    )
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(arrays)) + b"".join(entries)


def gguf_bpe(given):
    return GgufVocabulary(read_metadata(given.file.data, given.limits), given).bpe(list)


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from(["a é", "é a", "a aé", "aé a", "aa é", "a a", "  a", "a ", ""]), max_size=4
    ),
    st.sampled_from(["aaé", " ", ""]),
    st.data(),
)
def test_a_ggufs_tables_are_read_alike_whole_or_damaged(merges, last, data):
    file = gguf_of(tokens=["a", "é", "aé", "éa", "aa", "aéa", last], merges=merges)
    for tried in (file, data.draw(damaged(file))):
        assert_read_alike(gguf_bpe, tried)


def test_a_ggufs_sound_tables_are_lifted():
    values = read_metadata(gguf_of(tokens=["a", "é", "aé"], merges=["a é"]), Limits())
    tokens, lines = (KERNEL.lift_texts(array.data) for array in values.values())
    assert KERNEL.lift_merges(lines, KERNEL.vocab(tokens, range(3))) == (("a", "é"),)


@pytest.mark.parametrize("limit", [{"max_vocab_size": 1}, {"max_token_length": 2}])
def test_a_rank_file_past_a_limit_is_refused_alike(limit):
    file = b"YQ== 0\nYWJj 1\n"
    assert_read_alike(ranks.read_ranks, file, **limit)
    with pytest.raises(Refusal):
        ranks.read_ranks(Input(File(file), Limits(**limit), bulk=KERNEL))
