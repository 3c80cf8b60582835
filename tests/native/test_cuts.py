from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar import patterns
from lodestar.oniguruma import parse, to_dfa
from lodestar.spec.pre_tokenizers import Behavior
from tests.support.bpe_specs import assert_like_the_reference, byte_level, every_pair

KNOWN = [patterns.GPT2, patterns.LLAMA3, patterns.QWEN2, patterns.O200K]
CHARACTERS = "  \n\r\t'sSlLre1/.é\u0301\u3000中\U0001d7d8\U0001f600\0"
MERGES = every_pair(CHARACTERS)
ATOMS = st.sampled_from(["a", "b", " ", "[ab]", r"\s", r"\S", "é", ".", "(?:ab)", "(?:a|bb)"])
TERMS = st.tuples(ATOMS, st.sampled_from(["", "", "+", "*", "?", "{1,3}", "+?"])).map("".join)
ENDS = st.sampled_from(["", "", "", r"(?!\S)", "(?=a)", "$"])
BRANCHES = st.tuples(st.lists(TERMS, min_size=1, max_size=3).map("".join), ENDS).map("".join)


@pytest.mark.parametrize("pattern", KNOWN)
def test_published_patterns_are_cut_about_once_a_word(pattern):
    from lodestar.native.cuts import cut_rules

    assert cut_rules(to_dfa(parse(pattern)), "Isolated", False).density > 0.2


@pytest.mark.parametrize("pattern", KNOWN)
@settings(max_examples=10)
@given(texts=st.lists(st.text(CHARACTERS, min_size=20, max_size=100), min_size=10, max_size=10))
def test_cuts_of_published_patterns_are_safe(pattern, texts):
    assert_like_the_reference(byte_level(MERGES, pattern), *texts)


@settings(max_examples=200)
@given(
    pattern=st.lists(BRANCHES, min_size=1, max_size=4).map("|".join),
    behavior=st.sampled_from(get_args(Behavior)),
    invert=st.booleans(),
    text=st.text("ab é\n", min_size=30, max_size=80),
)
def test_cuts_of_any_pattern_are_safe(pattern, behavior, invert, text):
    spec = byte_level(every_pair("ab é\n"), pattern, behavior, invert)
    assert_like_the_reference(spec, text, text[::-1])


@pytest.mark.parametrize("edge", [32, 64, 4096])
def test_characters_across_a_block_or_a_window(edge):
    tail = "\U0001d7d8\U0001f600 中  é\u3000\u3000s"
    texts = ["r" * (edge - shift) + tail for shift in range(0, 20, 1 if edge < 4096 else 3)]
    assert_like_the_reference(byte_level(MERGES, patterns.GPT2), *texts)


@pytest.mark.parametrize("pattern", ["a+b|a", "(?:aa)+b|a", "a+b", r"(?<=a)a+?b|\ba"])
def test_searches_that_read_far_past_their_match(pattern):
    texts = ["a" * 300 + ending + "a" * 201 for ending in ("", "b", "ab", "c")]
    assert_like_the_reference(byte_level(every_pair("abc"), pattern), *texts)
