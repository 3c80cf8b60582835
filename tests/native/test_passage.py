"""Truncation reads only a text's opening, and gives what reading all of it would."""

from random import Random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import native
from lodestar.tokenizer.encoding import plain
from tests.support import live
from tests.support.letters import byte_level_file, llama_file, ours
from tests.support.pipelines import ALLOW, pipelines
from tests.support.shapes import SHAPES, as_bytes, shape


def loaded(pipeline):
    try:
        document = pipeline.document | {"truncation": None, "padding": None}
        return lodestar.load(as_bytes(document), allow=ALLOW)
    except lodestar.Refusal:
        assume(False)


def assert_openings_hold(kernel, text):
    """Returns the most tokens that an opening had."""
    whole, most = kernel.tokens(text, 0), 0
    for end in range(len(text) + 1):
        opening = kernel.tokens(text[:end], 0, open=True)
        size = len(opening[0])
        assert opening == tuple(column[:size] for column in whole), (text, end)
        most = max(most, size)
    return most


@settings(max_examples=150)
@given(pipelines)
def test_every_opening_gives_first_tokens_of_the_whole(pipeline):
    kernel = native.compile_encoder(loaded(pipeline).spec).kernel
    if kernel.stops_early:
        assert_openings_hold(kernel, "".join(pipeline.texts)[:300])


@pytest.mark.parametrize("name", SHAPES)
def test_the_usual_pipelines_stop_early(name):
    kernel = native.compile_encoder(lodestar.load(as_bytes(shape(name))).spec).kernel
    text = "The  quick fox's 1234 café\u0301,\n\n  中文 <s> and the dog. " * 4
    assert kernel.stops_early
    assert assert_openings_hold(kernel, text) > len(kernel.ids(text)) / 2


@settings(max_examples=60)
@given(
    pipelines, st.integers(0, 9), st.sampled_from(["longest_first", "only_second"]), st.integers()
)
def test_long_texts_are_cut_as_the_reference_cuts_them(pipeline, room, strategy, seed):
    tok, rng = loaded(pipeline), Random(seed)
    first, second = (
        "".join(rng.choices(pipeline.texts, k=60))[: rng.choice([3, 250, 400])] for _ in "ab"
    )

    def described(engine):
        cut = lodestar.Tokenizer(tok.spec, engine=engine).with_truncation(
            room + tok.num_special_tokens_to_add(True), strategy=strategy
        )
        # The second comes after offsets were read, and so has them from the start.
        pairs = (cut.encode(first, second) for _ in range(2))
        return [(one.ids, one.offsets, one.tokens, one.word_ids) for one in pairs]

    assert live.ours(lambda: described("auto")) == live.ours(lambda: described("reference"))


@pytest.mark.parametrize("file", [llama_file(), byte_level_file()])
@pytest.mark.parametrize("lengths", [(400,), (300, 301), (301, 300), (2, 400)])
def test_windows_reach_the_end_of_a_text_that_was_not_read(file, lengths):
    texts = ["ab c " * length for length in lengths]
    kernel, reference = (
        ours(file, engine=engine).with_truncation(101).encode(*texts)
        for engine in ("kernel", "reference")
    )
    assert kernel.offsets == reference.offsets
    assert plain(kernel) == plain(reference)


@pytest.mark.parametrize("engine", ["kernel", "reference"])
def test_a_fault_past_the_cut_is_still_a_fault(engine):
    with pytest.raises(lodestar.Refusal, match="at index 3000"):
        ours(llama_file(), engine=engine).with_truncation(4).encode("ab " * 1000 + "\ud800")
    file = {
        "version": "1.0",
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "?"},
    }
    tok = lodestar.load(as_bytes(file), allow=ALLOW, engine=engine).with_truncation(4)
    with pytest.raises(ValueError, match="unknown token"):
        tok.encode("a " * 1000 + "b")
