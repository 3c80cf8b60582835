"""The kernel's finisher gives what the reference's does, whatever was read before."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar.reference.finishing import COLUMNS
from lodestar.tokenizer.encoding import plain
from lodestar.tokenizer.tokenizer import pipeline_of
from tests.support import live
from tests.support.letters import byte_level_file, llama_file, oracle, ours, template
from tests.tokenizer.test_pipeline import batches, both, paddings, processors, truncations


def engines(file):
    return [ours(file, engine=engine) for engine in ("kernel", "reference")]


@settings(max_examples=200)
@given(
    processors,
    truncations,
    paddings,
    batches,
    st.lists(st.sampled_from(COLUMNS), unique=True).map(tuple),
    st.booleans(),
)
def test_columns_as_lists_and_arrays(processor, truncation, padding, batch, names, arrays):
    tok, _ = both(processor, True, truncation, padding)

    def described(engine):
        spec = tok.spec
        one = lodestar.Tokenizer(spec, engine=engine)
        pipeline = pipeline_of(one, True, False, spec.truncation, spec.padding)
        # The second call comes after offsets were read, and so works them out with the ids.
        for _ in range(2):
            encodings, columns = pipeline.columns(*batch, names, arrays)
            yield [*map(plain, encodings)]
            for rows in columns.values():
                yield (rows.shape, rows.dtype, rows.tolist()) if type(rows) is np.ndarray else rows

    assert live.ours(lambda: [*described("kernel")]) == live.ours(lambda: [*described("reference")])


@given(st.lists(st.sampled_from(COLUMNS), max_size=6))
def test_a_field_does_not_depend_on_what_was_read_before(names):
    kernel, reference = engines(llama_file())
    for name in names:
        for text in ("ab é", "a</s> c"):
            assert getattr(kernel.encode(text), name) == getattr(reference.encode(text), name)


def test_dropout_draws_alike_for_texts_pairs_and_words():
    def described(tok):
        tok = tok.with_dropout(0.5, seed=1).with_truncation(7)
        made = tok.encode_batch(["ab ab ab", ("ab ab", "ab " * 90)])
        return [*map(plain, [*made, tok.encode(["ab", "", "ab ab"], ["ab"], True)])]

    kernel, reference = map(described, engines(byte_level_file()))
    assert kernel == reference


def test_words_may_be_any_iterable_and_of_any_length():
    words = ["ab", "", "é" * 40, "ab " * 600, "ab"]
    kernel, reference = engines(llama_file())
    expected = plain(reference.encode(words, is_pretokenized=True))
    for given_words in (words, tuple(words), iter(words), np.array(words)):
        assert plain(kernel.encode(given_words, is_pretokenized=True)) == expected


@pytest.mark.parametrize(
    ("inputs", "is_split"),
    [
        ([None], False),
        (["a", ("a", 1)], False),
        ([("a", "b", "c")], False),
        (["a"], True),
        ([["a", 1]], True),
        ([["a", "\ud800"]], True),
        ([("a", "é\ud800")], False),
    ],
)
def test_both_engines_name_a_fault_alike(inputs, is_split):
    messages = set()
    for tok in engines(llama_file()):
        with pytest.raises((TypeError, lodestar.Refusal), match=r"text \d") as caught:
            tok.encode_batch(inputs, is_split)
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_a_batch_on_threads_gives_what_single_calls_do():
    tok = ours(llama_file()).with_truncation(300, stride=3)
    inputs = [("ab c " * (at * 9), "é" * at) for at in range(70)]
    assert tok.encode_batch(inputs) == [tok.encode(*pair) for pair in inputs]


def test_threads_may_read_one_encoding():
    tok, text = ours(llama_file()).with_truncation(900), "ab c " * 4000
    reads = [lambda e: e.offsets, lambda e: [window.tokens for window in e.overflowing]] * 2
    expected = [read(tok.encode(text)) for read in reads]
    with ThreadPoolExecutor(4) as pool:
        for encoding in [tok.encode(text) for _ in range(10)]:
            assert [*pool.map(lambda read, e=encoding: read(e), reads)] == expected


@pytest.mark.parametrize("engine", ["kernel", "reference"])
@pytest.mark.parametrize(
    ("ids", "tokens", "shown"),
    [([0, 1, 1], ["<s>"], ["<s>", "", ""]), ([0], ["<s>", "</s>"], ["<s>"]), ([], ["<s>"], [])],
)
def test_a_template_with_unequal_lists_gives_a_token_for_each_id(engine, ids, tokens, shown):
    file = byte_level_file(post_processor=template("<s> A", "<s> A B"))
    file["post_processor"]["special_tokens"]["<s>"] |= {"ids": ids, "tokens": tokens}
    tokenizer = lodestar.load(
        json.dumps(file).encode(), allow=["template-token-lengths"], engine=engine
    )
    encoding = tokenizer.encode("x")
    assert encoding.ids == oracle(file).encode("x").ids
    assert encoding.tokens == [*shown, "x"]


def test_a_call_gives_arrays():
    for tok in engines(llama_file()):
        tok = tok.with_padding(pad_token="</s>")
        made = tok(["a", "ab c"], padding=True, return_tensors="np")
        assert {name: rows.tolist() for name, rows in made.items()} == tok(["a", "ab c"], True)
        assert tok("a", return_tensors="np")["input_ids"].tolist() == [tok("a")["input_ids"]]
        with pytest.raises(ValueError, match="pass padding=True"):
            tok(["a", "ab c"], return_tensors="np")
