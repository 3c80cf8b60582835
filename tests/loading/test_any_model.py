import asyncio
import io
import json
import pickle

import pytest

import lodestar
from lodestar.checkpoint.locating import locate
from lodestar.loading import read_leniently
from lodestar.rules import narrow
from tests.support.documents import bpe, refused, unigram
from tests.support.shared import SHARED, folders, needs_shared

DATA = json.dumps(bpe()).encode()
VOCAB = {"t": 0, "o": 1, "k": 2, "e": 3, "n": 4, "to": 5, "ke": 6, "ken": 7}
MERGES = [("t", "o"), ("k", "e"), ("ke", "n")]


def test_every_kind_of_source_gives_the_same_bytes(tmp_path):
    path, stream = tmp_path / "tokenizer.json", io.BytesIO(DATA)
    path.write_bytes(DATA)
    assert {locate(each).data for each in (path, str(tmp_path), bytearray(DATA), stream)} == {DATA}
    assert not stream.closed
    with pytest.raises(FileNotFoundError, match="builtin:demo"):
        locate("builtin:../demo")
    with pytest.raises(lodestar.Refusal, match="no-source"):
        lodestar.load(None)


def test_an_endless_stream_stops_at_the_limit():
    class Endless:
        def read(self, size):
            return b" " * size

    lodestar.load(io.BytesIO(DATA), limits=lodestar.Limits(max_file_bytes=len(DATA)))
    with pytest.raises(lodestar.Refusal, match="file-too-large"):
        lodestar.load(Endless(), limits=lodestar.Limits(max_file_bytes=len(DATA)))


@pytest.mark.parametrize("bad", [{"max_id": -1}, {"max_merges": 2**29 + 1}, {"max_id": 1.0}])
def test_limits_are_validated(bad):
    with pytest.raises((TypeError, ValueError), match="max_"):
        lodestar.Limits(**bad)


@pytest.mark.parametrize("option", ["revision", "subfolder"])
def test_an_option_that_cannot_apply_to_a_source_raises(tmp_path, option):
    (path := tmp_path / "tokenizer.json").write_bytes(DATA)
    for source in (path, DATA, "builtin:demo", *[tmp_path] * (option == "revision")):
        with pytest.raises(ValueError, match=f"{option} 'v2' needs"):
            lodestar.load(source, **{option: "v2"})


def test_a_vocabulary_written_directly_is_frozen_and_checked():
    vocabulary = lodestar.BpeVocabulary(
        VOCAB, MERGES, byte_level=True, pattern=lodestar.patterns.GPT2
    )
    tokenizer = pickle.loads(pickle.dumps(lodestar.BpeTokenizer(vocabulary)))
    assert (tokenizer.encode("token").tokens, tokenizer.decode([5, 7])) == (["to", "ken"], "token")
    assert {vocabulary} == {asyncio.run(lodestar.load_bpe_async(tokenizer.to_str().encode()))}
    with pytest.raises(AttributeError):
        vocabulary.merges = ()
    with pytest.raises(lodestar.Refusal, match="merge-result-not-in-vocab"):
        lodestar.BpeVocabulary(VOCAB, [("o", "t")])


@pytest.mark.parametrize(("skip", "tokens"), [(True, ["▁", "to"]), (False, ["▁", "▁", "to"])])
def test_both_spellings_of_the_escape_are_one_value(skip, tokens):
    escape = lodestar.WhitespaceEscape(skip_if_present=skip)
    vocabulary = lodestar.BpeVocabulary(VOCAB | {"▁": 8}, MERGES, escape=escape)
    assert vocabulary.escape == escape
    assert lodestar.BpeTokenizer(vocabulary).encode(" to").tokens == tokens


def test_two_files_as_people_save_them():
    vocab, merges = json.dumps(VOCAB).encode(), "\ufeff#version: 0.2\r\nt o\r\n\r\nk e\r\nke n\r\n"
    assert list(lodestar.load_bpe_files(vocab, merges.encode()).merges) == MERGES
    with pytest.raises(lodestar.Refusal, match="line 6"):
        lodestar.load_bpe_files(vocab, merges.encode() + b"o t")


def test_each_narrow_loader_takes_its_own_model_only():
    vocabulary = lodestar.load_unigram(json.dumps(unigram()).encode())
    assert lodestar.UnigramTokenizer(vocabulary).encode("ab").ids == [1, 0]
    assert refused(DATA, lodestar.load_unigram) == ("not-unigram", "/model")
    assert refused(DATA, lodestar.load_wordpiece) == ("not-wordpiece", "/model")


@needs_shared
def test_each_shared_case_gets_its_rule_and_place():
    for case in map(json.loads, (SHARED / "cases" / "index.jsonl").read_bytes().splitlines()):
        loader, data = (
            getattr(lodestar, case["loader"]),
            (SHARED / "cases" / case["file"]).read_bytes(),
        )
        if case["rule"]:
            assert refused(data, loader) == (case["rule"], case["where"])
        else:
            loader(data)


@needs_shared
def test_no_rule_refuses_a_checkpoint_and_load_bpe_takes_seventeen():
    taken = 0
    for name in folders("checkpoints"):
        spec, refusals = read_leniently(locate(SHARED / "checkpoints" / name).data)
        assert refusals == []
        taken += hasattr(spec.model, "merges") and not any(narrow.violations(spec, spec.model))
    assert taken == 17
