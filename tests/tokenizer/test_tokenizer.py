import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lodestar
from lodestar import Refusal
from lodestar.tokenizer import Tokenizer
from tests.support.decoder_chains import chain_file
from tests.support.letters import llama_file, oracle, ours
from tests.support.live import fields

TEXTS = ["ab c", "", "é</s> a", "c" * 9]


class Named(Tokenizer):
    def __init__(self, spec, name):
        super().__init__(spec, engine="reference", training_stats={"merges": 3})
        self._name = name


@pytest.fixture(scope="module", params=["reference", "auto"])
def tok(request):
    return ours(llama_file(), engine=request.param)


def test_a_batch_large_enough_for_threads_is_like_the_oracles():
    tok, theirs, texts = ours(llama_file()), oracle(llama_file()), [*TEXTS, "ab é " * 7000]
    assert [one.ids for one in tok.encode_batch(iter(texts))] == [
        one.ids for one in theirs.encode_batch(texts)
    ]


@pytest.mark.parametrize(
    ("arguments", "truncation", "padding"),
    [
        ({}, None, None),
        ({"padding": True}, None, {}),
        ({"padding": 7, "truncation": 5}, 5, {"length": 7}),
        ({"padding": "max_length", "truncation": True, "max_length": 13}, 13, {"length": 13}),
    ],
)
@pytest.mark.parametrize("inputs", [TEXTS, [("ab", "c c c"), "a"], []])
def test_a_call_gives_model_inputs(tok, inputs, arguments, truncation, padding):
    theirs = oracle(llama_file())
    if truncation:
        theirs.enable_truncation(truncation)
    if padding is not None:
        theirs.enable_padding(pad_id=2, **padding)
    expected = theirs.encode_batch(inputs)
    assert tok(inputs, **arguments) == {
        "input_ids": [one.ids for one in expected],
        "attention_mask": [one.attention_mask for one in expected],
    }


def test_a_call_on_one_text_is_flat_and_obeys_the_tokenizers_truncation(tok):
    ids = oracle(llama_file()).encode("ccc").ids
    short = tok.with_truncation(2)
    assert short("ccc") == {"input_ids": ids[:2], "attention_mask": [1, 1]}
    assert short("ccc", truncation=False)["input_ids"] == ids


def test_special_as_text_holds_in_every_call(tok):
    text, on = "a</s>", {"special_as_text": True}
    theirs = oracle(llama_file())
    theirs.encode_special_tokens = True
    expected = theirs.encode(text)
    assert 1 in tok.encode(text).ids
    assert fields(tok.encode(text, **on)) == fields(expected)
    assert tok.encode_batch([text], **on)[0].ids == tok(text, **on)["input_ids"] == expected.ids
    assert tok.encode_flat([text], **on)[0].tolist() == expected.ids
    assert tok.count(text, **on) == len(expected)
    assert 1 not in tok.encode([text], [text], is_pretokenized=True, **on).ids


def test_special_as_text_also_hides_the_models_own_pieces():
    file = llama_file(post_processor=None, pre_tokenizer=None, decoder=None)
    pieces = [[piece, -1.0] for piece in ("<s>", "</s>", "<pad>", "<unk>", *"</s>")]
    file["model"] = {"type": "Unigram", "unk_id": 3, "vocab": pieces}
    theirs = oracle(file)
    theirs.encode_special_tokens = True
    assert theirs.encode("</s>").tokens == ["</s>"]
    assert ours(file).encode("</s>", special_as_text=True).tokens == [*"</s>"]


@pytest.mark.parametrize(
    ("call", "place"),
    [
        (lambda tok, bad: tok.encode(bad), "the text"),
        (lambda tok, bad: tok.count(bad), "the text"),
        (lambda tok, bad: tok.encode("a", bad), "the pair of the text"),
        (lambda tok, bad: tok.encode(["a", bad], is_pretokenized=True), "word 1 of the text"),
        (lambda tok, bad: tok.encode_batch(["a", bad]), "text 1"),
        (lambda tok, bad: tok.encode_flat(["a", bad]), "text 1"),
        (lambda tok, bad: tok(["a", bad]), "text 1"),
    ],
)
def test_a_bad_text_is_named(tok, call, place):
    with pytest.raises(Refusal, match=f"^{place} has .* U.D800, at index 2") as refusal:
        call(tok, "é😀\ud800")
    assert (refusal.value.rule, refusal.value.where) == ("text-not-well-formed", "")
    with pytest.raises(TypeError, match=f"^{place} must be a str, not bytes"):
        call(tok, b"a")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tok: tok.encode(None), "not NoneType"),
        (lambda tok: tok.encode(["a"]), "encode_batch"),
        (lambda tok: tok.encode("a", is_pretokenized=True), "a list of words, not str"),
        (lambda tok: tok.encode_batch("ab"), "a list of texts, not str"),
        (lambda tok: tok.encode_batch([("a", "b", "c")]), "text 0 must be a str or a pair"),
        (lambda tok: tok.encode_flat("ab"), "a list of texts, not str"),
        (lambda tok: tok.decode(5), "a list of integers, not int"),
        (lambda tok: tok.decode([5.0]), "integer"),
        (lambda tok: tok.decode_batch([5]), "a list of integers, not int"),
    ],
)
def test_a_wrong_type_is_named(tok, call, message):
    with pytest.raises(TypeError, match=message):
        call(tok)


def test_ids_may_be_any_iterable(tok):
    ids, bounds = tok.encode_flat(np.array(["ab é"]))
    assert (ids.dtype, bounds.tolist()) == (np.uint32, [0, len(ids)])
    assert tok.decode_batch([ids, iter(ids), tuple(ids), list(ids)]) == ["ab é"] * 4
    assert tok.decode_batch(np.stack([ids, ids])) == ["ab é"] * 2


def test_the_vocabulary_is_the_oracles():
    tok, theirs = ours(chain_file(None)), oracle(chain_file(None))
    for with_added in (True, False):
        assert tok.get_vocab(with_added) == theirs.get_vocab(with_added)
        assert tok.get_vocab_size(with_added) == theirs.get_vocab_size(with_added)
    ids, tokens = range(tok.vocab_size + 1), [*tok.get_vocab(), "xy"]
    assert [*map(tok.id_to_token, ids)] == [*map(theirs.id_to_token, ids)]
    assert [*map(tok.token_to_id, tokens)] == [*map(theirs.token_to_id, tokens)]


def test_it_is_immutable(tok):
    before = tok.to_str()
    tok.with_truncation(2).with_padding(length=9).with_options(add_eos=True).with_dropout(0.5)
    tok.get_vocab().clear()
    with pytest.raises(AttributeError, match="immutable"):
        tok.padding = None
    assert tok.to_str() == before
    assert tok.training_stats is None


@pytest.mark.parametrize("clone", [lambda one: pickle.loads(pickle.dumps(one)), copy.deepcopy])
def test_a_subclass_survives_changes_and_pickling(tok, clone):
    named = Named(tok.spec, "mine").with_truncation(3)
    other = clone(named)
    assert (type(other), other._name, other.engine) == (Named, "mine", "reference")
    assert other.training_stats == {"merges": 3}
    assert other.encode("c c") == named.encode("c c")
    assert clone(tok).engine == tok.engine


def test_threads_agree_from_the_first_use():
    tok = ours(llama_file())
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda t: tok.decode(tok.encode(t, special_as_text=True).ids), TEXTS * 20)
    assert list(texts) == TEXTS * 20


def test_forked_children_encode_and_draw_their_own_dropout(tok):
    text, context = "ab<s>" * 60, multiprocessing.get_context("fork")
    dropping, results = tok.with_dropout(0.5), context.Queue()
    expected = tok.encode_flat([text] * 3, threads=2)[0].tolist()

    def work():
        results.put((tok.encode_flat([text] * 3, threads=2)[0].tolist(), dropping.encode(text).ids))

    children = [context.Process(target=work, daemon=True) for _ in range(2)]
    for child in children:
        child.start()
    first, second = results.get(timeout=60), results.get(timeout=60)
    assert first[0] == second[0] == expected
    assert first[1] != second[1]


@pytest.mark.parametrize("engine", ["auto", "reference"])
def test_a_batch_given_to_decode_is_sent_to_decode_batch(engine):
    with pytest.raises(TypeError, match="decode_batch"):
        lodestar.load("builtin:demo", engine=engine).decode([[1, 2]])
