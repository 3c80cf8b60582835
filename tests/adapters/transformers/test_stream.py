"""Both streams beside the host's own, over both kinds of tokenizer."""

import copy
import json
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream, Fuse

from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.mirror import Policy
from lodestar.adapters.transformers.stream import BackendStream
from tests.support.decoder_chains import chain_file, decoders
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


@settings(derandomize=True, deadline=None, max_examples=150)
@given(decoders, st.lists(st.integers(0, 60), min_size=2, max_size=6), st.booleans(), st.randoms())
def test_ids_that_come_again_give_the_hosts_pieces(decoder, few, skip, random):
    theirs = Tokenizer.from_str(json.dumps(chain_file(decoder)))
    ours = Backend(copy.copy(theirs), Policy())
    steps = random.choices(few, k=40)
    found, wanted = BackendStream(None, skip), DecodeStream(None, skip)
    for at, step in enumerate(steps):
        found = copy.copy(found) if at % 9 == 8 else found
        assert outcome(found.step, ours, step) == outcome(wanted.step, theirs, step)


@pytest.mark.parametrize("step", [-1, 2**32, "a", None, [-1], np.int64(375), np.array([375]), (9,)])
def test_odd_steps(step):
    ours, theirs = both("llama2")
    assert outcome(BackendStream().step, ours, step) == outcome(DecodeStream().step, theirs, step)


@pytest.mark.parametrize(
    ("shape", "change"),
    [
        ("llama2", lambda one: setattr(one, "decoder", Fuse())),
        ("gpt2", lambda one: setattr(one, "decoder", None)),
        ("gpt2", lambda one: one.add_special_tokens([one.id_to_token(300)])),
        ("bert", lambda one: setattr(one.decoder, "prefix", "#")),
        ("t5", lambda one: setattr(one.decoder, "replacement", "e")),
    ],
)
def test_a_change_between_streams_counts(shape, change):
    def pieces(kind, tokenizer):
        stream = kind(skip_special_tokens=True)
        return [outcome(stream.step, tokenizer, step) for step in range(100, 400)]

    ours, theirs = backends(shape)
    before = pieces(BackendStream, ours)
    change(ours), change(theirs)
    assert before != pieces(BackendStream, ours) == pieces(DecodeStream, theirs)


def test_a_copy_goes_its_own_way():
    ours, _ = both("llama2")
    stream = BackendStream([375])
    assert stream.step(ours, 3 + 0xC3) is None
    assert copy.copy(stream).step(ours, 3 + 0xA9) == "é"
    assert stream.step(ours, 3 + 0xA8) == "è"
