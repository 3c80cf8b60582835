"""A backend beside a `tokenizers.Tokenizer` that is given the same calls and changes."""

import asyncio
import copy
import pickle
import warnings

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, processors

from lodestar import Refusal
from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.mirror import Policy
from tests.support.charsmaps import charsmap_bytes
from tests.support.hosted import PAIRS, TEXTS, backends, is_ours, outcome, plain
from tests.support.shapes import SHAPES

PROBES = [*TEXTS, "North Star<x> north [SEP] <s>a", ("The North", "star")]
WORDS = [["north", "star"], [], ["a b", ""]]


def results(one):
    ids = [*range(0, one.get_vocab_size() + 9, 7), *range(one.get_vocab_size())[-3:]]
    decoded = [one.decode(ids, skip) for skip in (True, False)]
    return plain(one.encode_batch(PROBES)), decoded, one.truncation, one.padding


def test_it_has_every_public_name_of_the_host():
    ours, theirs = backends("bert")
    for held, host in ((ours, theirs), (ours.encode("a"), theirs.encode("a"))):
        assert {name for name in dir(host) if name[0] != "_"} <= set(dir(held))
        assert repr(held) == repr(host)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_way_of_encoding(shape):
    def calls(one):
        return [
            one.encode(TEXTS[0], PAIRS[0]),
            one.encode(WORDS[0], is_pretokenized=True, add_special_tokens=False),
            *one.encode_batch([*TEXTS, [TEXTS[0], ""], (TEXTS[2], PAIRS[0])]),
            *one.encode_batch([*WORDS, ("a", "b"), (WORDS[0], ("c",))], is_pretokenized=True),
            *one.encode_batch_fast(TEXTS),
        ]

    ours, theirs = backends(shape)
    for _ in range(2):
        assert all(map(is_ours, calls(ours)))
        assert plain(calls(ours)) == plain(calls(theirs))
        for one in (ours, theirs):
            one.enable_truncation(12, stride=1, direction="left")
            one.enable_padding(direction="left", pad_id=7, pad_token="?", pad_to_multiple_of=5)
            one.encode_special_tokens = True


ODD_CALLS = {
    "no text": lambda one: one.encode(None),
    "a surrogate": lambda one: one.encode("a\ud800"),
    "a number for a flag": lambda one: one.encode("a", add_special_tokens=1),
    "words unannounced": lambda one: one.encode(["a", "b"]),
    "a text for words": lambda one: one.encode("a b", is_pretokenized=True),
    "an array of texts": lambda one: one.encode_batch(np.array(["a", "north"])),
    "a generator": lambda one: one.encode_batch(text for text in TEXTS),
    "no texts": lambda one: one.encode_batch([]),
    "half a pair": lambda one: one.encode_batch([("a", None)]),
    "a triple": lambda one: one.encode_batch([("a", "b", "c")]),
    "quick pairs": lambda one: one.encode_batch_fast([("a", "b")]),
    "no second text": lambda one: (one.enable_truncation(3, 0), one.encode("a b c d", "e")),
    "a wide stride": lambda one: one.enable_truncation(4, stride=9),
    "only the second": lambda one: (
        one.enable_truncation(3, strategy="only_second"),
        one.encode(TEXTS[0]),
    ),
    "a stride past a pair's share": lambda one: (
        one.enable_truncation(9, stride=4),
        one.encode(TEXTS[0], TEXTS[0]),
    ),
    "a direction": lambda one: one.enable_padding(direction="up"),
    "unknown ids": lambda one: one.decode([9, 2**31, 99]),
    "a negative id": lambda one: one.decode([9, -100]),
    "a huge id": lambda one: one.decode([2**32]),
    "a float": lambda one: one.decode([9.0]),
    "an array": lambda one: one.decode_batch(np.array([[90, 91], [92, 93]])),
    "rows for ids": lambda one: one.decode([[9]]),
    "a range": lambda one: one.decode(range(90, 99)),
    "a set": lambda one: one.decode_batch([{9}]),
    "post-processing": lambda one: one.post_process(one.encode("a"), one.encode("north")),
    "a stage of no kind": lambda one: setattr(one, "decoder", 3),
}


@pytest.mark.parametrize("name", ODD_CALLS)
def test_odd_calls_and_errors(name):
    ours, theirs = backends("bert")
    assert outcome(ODD_CALLS[name], ours) == outcome(ODD_CALLS[name], theirs)


def test_an_encoding_is_looked_into_changed_and_pickled():
    def uses(one):
        encoding = one.encode(TEXTS[0], PAIRS[0])
        encoding.ids.clear()
        look_ups = [name for name in dir(tokenizers.Encoding) if "_to_" in name]
        seen = [outcome(getattr(encoding, name), at) for name in look_ups for at in (2, 99, -1)]
        seen += plain([pickle.loads(pickle.dumps(encoding)), copy.deepcopy(encoding)])
        encoding.truncate(6, stride=2)
        encoding.pad(9, direction="left")
        return seen, plain(encoding), len(encoding), plain(encoding.merge([one.encode("a")] * 2))

    ours, theirs = backends("roberta")
    assert uses(ours) == uses(theirs)


def template(single):
    return processors.TemplateProcessing(single, "$A $B:1", [("[SEP]", 3)])


CHANGES = {
    "normalizer in place": ("bert", lambda one: setattr(one.normalizer, "lowercase", False)),
    "no normalizer": ("bert", lambda one: setattr(one, "normalizer", None)),
    "a step of a sequence": (
        "llama2",
        lambda one: one.normalizer.__setitem__(0, normalizers.Lowercase()),
    ),
    "pre-tokenizer in place": (
        "gpt2",
        lambda one: setattr(one.pre_tokenizer, "add_prefix_space", True),
    ),
    "pre-tokenizer": ("bert", lambda one: setattr(one, "pre_tokenizer", pre_tokenizers.Digits())),
    "post-processor": ("bert", lambda one: setattr(one, "post_processor", template("[SEP] $A"))),
    "trimming": ("roberta", lambda one: setattr(one.post_processor, "trim_offsets", False)),
    "decoder in place": ("bert", lambda one: setattr(one.decoder, "prefix", "#")),
    "decoder": ("gpt2", lambda one: setattr(one, "decoder", decoders.Fuse())),
    "model in place": ("bert", lambda one: setattr(one.model, "max_input_chars_per_word", 3)),
    "added tokens": (
        "llama2",
        lambda one: one.add_tokens(["north", AddedToken("<x>", rstrip=True)]),
    ),
    "a special token made plain": ("bert", lambda one: one.add_tokens(["[SEP]"])),
    "a normalized token made special": (
        "llama2",
        lambda one: (one.add_tokens(["<x>"]), one.add_special_tokens(["<x>"])),
    ),
    "the model's own special piece": (
        "t5",
        lambda one: setattr(one, "encode_special_tokens", True),
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_after_the_first_call_is_followed(name):
    shape, change = CHANGES[name]
    ours, theirs = backends(shape)
    before = results(ours)
    untouched = copy.deepcopy(ours)
    assert change(ours) == change(theirs)
    assert results(ours) == results(theirs) != before
    assert is_ours(ours.encode("a"))
    assert results(untouched) == before
    assert results(pickle.loads(pickle.dumps(ours))) == results(copy.deepcopy(theirs))


def test_a_stage_is_followed_for_as_long_as_a_caller_holds_it():
    ours, theirs = backends("bert")
    stages = [one.normalizer for one in (ours, theirs)]
    for lowercase in (False, True, False):
        for stage in stages:
            stage.lowercase = lowercase
        assert results(ours) == results(theirs)


def test_a_long_table_that_replaces_another_in_place_is_followed():
    def table(image):
        return normalizers.Precompiled(charsmap_bytes({"a": image, "#": "#" * 5000}))

    ours, theirs = backends("gpt2")
    stages = [normalizers.Sequence([table("b")]) for _ in range(2)]
    ours.normalizer, theirs.normalizer = stages
    for image in "cd":
        assert ours.encode("a").tokens == theirs.encode("a").tokens != [image]
        for stage in stages:
            stage[0] = table(image)


def test_a_new_or_trained_model_is_followed():
    ours = Backend(tokenizers.Tokenizer(models.BPE()), Policy(strict=True))
    assert ours.encode("north").ids == []
    ours.train_from_iterator(["north"], tokenizers.trainers.BpeTrainer(show_progress=False))
    assert ours.encode("north").tokens == ["north"]
    ours.model = models.WordLevel({"?": 0}, "?")
    assert ours.encode("north").tokens == ["?"]


def test_scores_are_the_hosts_and_not_those_of_its_file():
    score = -3.9176294803619385
    scores = [("?", 0.0), ("a", score), ("b", 0.0), ("ab", float(np.nextafter(score, -9)))]
    host = tokenizers.Tokenizer(models.Unigram(scores, 0))
    spec = Backend(host, Policy(strict=True)).mirror.for_encoding(False).spec
    assert spec.model.scores == tuple(score for _, score in scores)


class Shouting:
    def normalize(self, text):
        text.uppercase()


def shout(one):
    one.normalizer = normalizers.Normalizer.custom(Shouting())


def strand_a_token(one):
    one.add_tokens(["North"])
    one.normalizer.lowercase = False


LEFT_TO_THE_HOST = {
    "a custom component": ("bert", shout, "host-state"),
    "a token normalized earlier": ("bert", strand_a_token, "host-state"),
    "dropout": ("gpt2", lambda one: setattr(one.model, "dropout", 1.0), "saved-dropout"),
}


@pytest.mark.parametrize("name", LEFT_TO_THE_HOST)
def test_what_lodestar_cannot_run_is_the_hosts_with_one_warning(name):
    shape, change, rule = LEFT_TO_THE_HOST[name]
    ours, theirs = backends(shape, strict=False)
    strict, _ = backends(shape)
    for one in (ours, theirs, strict):
        one.encode("a")
        change(one)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert results(ours) == results(theirs) == results(ours)
    assert [rule in str(each.message) for each in caught] == [True]
    with pytest.raises(Refusal, match=rule):
        strict.encode("a")


def test_calls_can_be_awaited():
    async def calls(one):
        return plain([await one.async_encode("north"), await one.async_decode_batch([[90]])])

    ours, theirs = backends("bert")
    assert asyncio.run(calls(ours)) == asyncio.run(calls(theirs))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    shape=st.sampled_from(["bert", "roberta", "llama2"]),
    cut=st.tuples(
        st.integers(0, 12),
        st.integers(0, 4),
        st.sampled_from(["longest_first", "only_first", "only_second"]),
    ),
    texts=st.lists(st.text("no rth.é", max_size=20), min_size=1, max_size=2),
    fill=st.fixed_dictionaries(
        dict.fromkeys(["length", "pad_to_multiple_of"], st.none() | st.integers(0, 9))
    ),
    add_special_tokens=st.booleans(),
)
def test_any_settings_give_the_hosts_result_or_error(shape, cut, texts, fill, add_special_tokens):
    def call(one):
        one.enable_padding(**fill)
        one.enable_truncation(*cut[:1], stride=cut[1], strategy=cut[2])
        return one.encode(*texts, add_special_tokens=add_special_tokens)

    ours, theirs = backends(shape)
    assert outcome(call, ours) == outcome(call, theirs)
