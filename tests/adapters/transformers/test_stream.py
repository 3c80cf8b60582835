"""Both streams beside the host's own, over both kinds of tokenizer."""

import copy
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers.decoders import DecodeStream

from lodestar.adapters.transformers.stream import BackendStream
from tests.support.hosted import backends, outcome

IDS = st.integers(0, 450)
both = cache(backends)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    shape=st.sampled_from(["llama2", "gpt2", "bert", "t5"]),
    prompt=st.none() | st.lists(IDS, max_size=4),
    skip=st.booleans(),
    steps=st.lists(IDS | st.lists(IDS, max_size=3), max_size=12),
)
@example("llama2", None, False, [3 + 0x61, 3 + 0xC3, 375, 375])  # "Invalid prefix"
def test_pieces_and_errors_are_the_hosts(shape, prompt, skip, steps):
    def pieces(kind, tokenizer):
        stream = kind(prompt, skip_special_tokens=skip)
        return [outcome(stream.step, tokenizer, step) for step in steps]

    ours, theirs = both(shape)
    wanted = pieces(DecodeStream, theirs)
    assert pieces(BackendStream, ours) == wanted
    assert pieces(BackendStream, theirs) == wanted
    assert pieces(DecodeStream, ours) == wanted


@pytest.mark.parametrize("step", [-1, 2**32, "a", None, [-1], np.int64(375), np.array([375]), (9,)])
def test_odd_steps(step):
    ours, theirs = both("llama2")
    assert outcome(BackendStream().step, ours, step) == outcome(DecodeStream().step, theirs, step)


def test_a_copy_goes_its_own_way():
    ours, _ = both("llama2")
    stream = BackendStream([375])
    assert stream.step(ours, 3 + 0xC3) is None
    assert copy.copy(stream).step(ours, 3 + 0xA9) == "é"
    assert stream.step(ours, 3 + 0xA8) == "è"
