"""Offsets and word ids are cached by unit, and are the reference's wherever a unit stands."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import native
from lodestar.reference import ReferenceEncoder
from lodestar.spec import Spec
from lodestar.spec.pre_tokenizers import Digits, Sequence, WhitespaceSplit
from tests.support.bpe_specs import bpe
from tests.support.shapes import SHAPES, as_bytes, shape

WORDS = ["the", "fox's", "a1b2", "x", "1x", "12", "café\u0301", "ﬁ", "中文", "😀", "<s>", "▁", "."]
WORDS += [" ", " ", "  ", "\n\n", "\0", "a" * 1023, "a" * 1024]
texts = st.lists(st.sampled_from(WORDS), max_size=12).map("".join)


def assert_placed_alike(spec):
    kernel, reference = native.compile_encoder(spec), ReferenceEncoder(spec)

    @settings(max_examples=30)
    @given(texts)
    def check(text):
        for shifted in (text, f"é {text}"):
            assert kernel.tokens(shifted) == reference.tokens(shifted)

    check()


@pytest.mark.parametrize("name", SHAPES)
def test_the_usual_pipelines(name):
    assert_placed_alike(lodestar.load(as_bytes(shape(name))).spec)


def test_words_that_have_no_token_are_still_counted():
    cutting = Sequence((WhitespaceSplit(), Digits(True)))
    assert_placed_alike(Spec(bpe(["a", "b", "x", "aa"], [("a", "a")]), pre_tokenizer=cutting))
