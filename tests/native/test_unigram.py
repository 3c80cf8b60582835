from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lodestar.spec import Spec
from lodestar.spec.models import Unigram
from tests.support.bpe_specs import assert_like_the_reference


@pytest.mark.parametrize("byte_fallback", [True, False])
def test_an_unknown_token_that_is_a_byte_piece_is_spelled_by_its_role(byte_fallback):
    model = Unigram(("<0x5D>", "<0x5B>", "a"), (0.0, 0.0, -1.0), 0, byte_fallback)
    assert_like_the_reference(Spec(model), "]", "a]]a[]a]xa<0x5D>a<0x5D>]", "]" * 3000)


@given(
    st.dictionaries(st.text("aé灯", min_size=1, max_size=5), st.integers(-4, 0), max_size=12),
    st.sampled_from([1, 3, 127, 254, 255, 256, 300]),
    st.lists(st.sampled_from(["a", "é", "灯", "x", "😀", "<unk>", "b" * 127, "b"]), max_size=30),
)
def test_paths_are_the_references_through_ties_unknowns_and_long_tokens(scores, length, parts):
    scores = {"<unk>": -2, "b" * length: -1} | scores
    model = Unigram(tuple(scores), tuple(map(float, scores.values())), 0)
    assert_like_the_reference(Spec(model), "".join(parts))


def test_a_wide_and_deep_trie_finds_each_token():
    endings = ["".join(letters) for size in range(4) for letters in product("a\0é", repeat=size)]
    tokens = dict.fromkeys("x" * depth + ending for depth in (1, 6, 8, 15) for ending in endings)
    pieces = ("<unk>", *Random(0).sample(list(tokens), len(tokens)))
    assert_like_the_reference(Spec(Unigram(pieces, (-1.0,) * len(pieces), 0)), *pieces)
