import json
import tracemalloc

import pytest
from hypothesis import given, settings

import lodestar
from lodestar.reference import (
    ReferenceEncoder,
    encoder,
    growth_limit,
    id_to_token,
    normalize,
    words,
)
from lodestar.reference.trace import Merge
from lodestar.spec import AddedToken, Spec, models, normalizers, pre_tokenizers
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.vocab import Vocab
from tests.support.charsmaps import charsmap_bytes
from tests.support.live import FAILED, attempt, oracle_for, ours
from tests.support.pipelines import ALLOW, pipelines

VOCAB = Vocab({"?": 0, "a": 1, "b": 2, "▁": 3, "ab": 4, "▁ab": 5})
MODEL = models.BPE(VOCAB, (("a", "b"), ("▁", "ab")), unk_token="?")


def spec_of(pipeline):
    tok = ours(lambda: lodestar.loads(pipeline.json, allow=ALLOW, engine="reference"))
    return None if tok is FAILED else tok.spec


def test_a_trace_shows_each_stage_and_each_merge():
    added = AddedToken(6, "<s>"), AddedToken(7, "X", normalized=True)
    spec = Spec(MODEL, added, normalizers.Lowercase(), Metaspace())
    trace = ReferenceEncoder(spec).trace("<s>AB ax")
    assert [(s.where, s.name, [piece.text for piece in s.pieces]) for s in trace.stages] == [
        ("/added_tokens", "added tokens", ["<s>", "AB ax"]),
        ("/normalizer", "Lowercase", ["<s>", "ab ax"]),
        ("/added_tokens", "normalized added tokens", ["<s>", "ab a", "x"]),
        ("/pre_tokenizer", "Metaspace", ["<s>", "▁ab", "▁a", "x"]),
    ]
    pieces = [(word.piece.offsets, word.piece.added_id) for word in trace.words]
    assert pieces == [((0, 3), 6), ((3, 5), None), ((5, 7), None), ((7, 8), 7)]
    assert trace.words[1].merges == (Merge(0, "a", "b", "ab"), Merge(1, "▁", "ab", "▁ab"))


@settings(max_examples=60)
@given(pipelines)
def test_ids_tokens_and_trace_agree(pipeline):
    spec = spec_of(pipeline)
    for text in pipeline.texts if spec else []:
        reference = ReferenceEncoder(spec)
        found = ours(reference.tokens, text)
        if found is FAILED:
            assert ours(reference.ids, text) is ours(reference.trace, text) is FAILED
            continue
        assert reference.ids(text) == found.ids
        traced = [
            (token.id, token.text, token.offsets, word_id)
            for word_id, word in enumerate(reference.trace(text).words)
            for token in word.tokens
        ]
        assert traced == list(zip(*found, strict=True))


def renamed(document, hidden):
    """The document with these tokens out of the model's reach, and the other ids unchanged."""
    model = json.loads(json.dumps(document["model"]))

    def name(token):
        return f"\U000f0000{token}" if token in hidden else token

    if model["type"] == "Unigram":
        model["vocab"] = [[name(piece), score] for piece, score in model["vocab"]]
    else:
        model["vocab"] = {name(token): token_id for token, token_id in model["vocab"].items()}
    if model["type"] == "BPE":
        cut = len(model["continuing_subword_prefix"] or "")
        pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
        model["merges"] = [[a, b] for a, b in pairs if not hidden & {a, b, a + b[cut:]}]
    return document | {"model": model, "truncation": None, "padding": None, "post_processor": None}


@settings(max_examples=120)
@given(pipelines)
def test_special_as_text_is_the_oracle_on_a_model_without_the_special_tokens(pipeline):
    if (spec := spec_of(pipeline)) is None:
        return
    model = spec.model
    is_unigram = isinstance(model, models.Unigram)
    hidden = spec.special_contents - {
        model.vocab.token(model.unk_id) if is_unigram else model.unk_token
    }
    oracle = oracle_for(renamed(pipeline.document, hidden))
    if len({oracle.token_to_id(t.content) for t in spec.added}) < len(spec.added) or len(
        {token.id for token in spec.added}
    ) < len(spec.added):
        return  # Renaming changes which added tokens share an id.
    oracle.encode_special_tokens = True
    reference = ReferenceEncoder(spec, special_as_text=True)
    for text in pipeline.texts:
        expected, found = attempt(oracle.encode, text), ours(reference.tokens, text)
        if expected is FAILED:
            assert found is FAILED
        else:
            assert (found.tokens, found.offsets) == (expected.tokens, expected.offsets)


def test_an_id_shows_the_normalized_content_of_a_normalized_added_token():
    added = AddedToken(6, "X", normalized=True), AddedToken(7, "Y")
    token = id_to_token(Spec(MODEL, added, normalizers.Lowercase()))
    assert [token(token_id) for token_id in (4, 6, 7, 8)] == ["ab", "x", "Y", None]


def test_the_most_added_tokens_that_a_file_may_hold():
    added = tuple(AddedToken(6 + at, f"<{at}>") for at in range(2**18))
    text = "<262143>a<<17><262144>"
    assert ReferenceEncoder(Spec(MODEL, added)).ids(text) == [262149, 1, 0, 23, *[0] * 8]


def test_an_unpaired_surrogate_is_placed_in_the_whole_text():
    with pytest.raises(UnicodeEncodeError) as raised:
        ReferenceEncoder(Spec(MODEL, (AddedToken(6, "X"),))).ids("abXa\ud800")
    assert raised.value.start == 4


def test_the_piece_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(encoder, "_CACHED_PIECES", 4)
    reference = ReferenceEncoder(Spec(MODEL, pre_tokenizer=pre_tokenizers.WhitespaceSplit()))
    assert reference.ids(" ".join("a" * count for count in range(1, 21))) == [1] * 210
    assert len(reference._cache) <= 4


def times(count):
    return Replace(Pattern("a", False), "a" * count)


@pytest.mark.parametrize(
    "steps",
    [
        {"normalizer": normalizers.Sequence((times(8000),) * 4)},
        {"normalizer": normalizers.Sequence((normalizers.ByteLevel(),) * 60)},
        {"pre_tokenizer": pre_tokenizers.Sequence((ByteLevel(use_regex=False),) * 60)},
        {
            "normalizer": normalizers.Sequence(
                (normalizers.Precompiled(charsmap_bytes({"a": "a" * 8000})),) * 4
            )
        },
    ],
    ids=["Replace", "ByteLevel normalizer", "ByteLevel pre-tokenizer", "Precompiled"],
)
def test_steps_that_multiply_the_text_stop_early(steps):
    reference = ReferenceEncoder(Spec(MODEL, **steps))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="multiply this text"):
            reference.ids("aé")
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_growth_up_to_the_limit_is_allowed():
    limit = growth_limit(1)
    assert len(normalize(times(limit), "a")) == limit
    with pytest.raises(ValueError, match="multiply this text"):
        words(times(limit + 1), None, "a")


def test_an_insertion_before_the_first_character_is_an_error():
    step = Replace(Pattern("(?=中)", True), "-")
    assert normalize(step, "a中") == "a-中"
    with pytest.raises(ValueError, match="empty-match-edit"):
        normalize(normalizers.Sequence((step, normalizers.Lowercase())), "中")
