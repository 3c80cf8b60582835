"""Patterns that are refused by default, though their oracle runs them, and the way round."""

import json
import pickle

import pytest

import lodestar
from lodestar import Limits
from lodestar.oniguruma import parser
from tests.support.documents import bpe, refused
from tests.support.second_oracle import SecondOracle
from tests.support.shared import needs_second_oracle
from tests.support.steps_alone import FirstSteps, SecondSteps

TEXTS = ["abab", "b" * 200 + "ab", "ba ab"]
DEEP, WIDE = Limits(max_nesting=256), Limits(max_pattern_length=2**14)


def splitting(pattern, version="1.0"):
    regex = pattern if version == "1.0" else {"pattern": pattern, "syntax": "fancy_regex"}
    split = {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Removed", "invert": False}
    document = bpe() | {"version": version, "pre_tokenizer": split}
    document["model"] |= {"merges": [["a", "b"]]} | (
        {"byte_level": False} if version == "2.0" else {}
    )
    return document


@pytest.mark.parametrize(
    ("oracle", "pattern", "rule", "limits"),
    [
        (FirstSteps(), "(" * 300 + "ba" + ")" * 300, "nesting-too-deep", DEEP),
        (FirstSteps(), "(?i)ba|" + r"[\w]" * 10, "pattern-too-long", WIDE),
        pytest.param(
            SecondSteps(),
            "(ba|" * 60 + "c" + ")" * 60,
            "nesting-too-deep",
            DEEP,
            marks=needs_second_oracle,
        ),
    ],
    ids=range(3),
)
def test_the_limit_that_is_named_gives_the_oracles_ids(oracle, pattern, rule, limits, monkeypatch):
    monkeypatch.setattr(parser, "MAX_PARTS", 2000)
    text = json.dumps(document := splitting(pattern, oracle.version))
    name = "max_nesting" if limits is DEEP else "max_pattern_length"
    with pytest.raises(lodestar.Refusal, match=rf"raise {name}.*\[{rule}\]"):
        lodestar.loads(text, limits=WIDE if limits is DEEP else DEEP)
    tok = lodestar.loads(text, limits=limits)
    assert refused(document) == (rule, "/pre_tokenizer/pattern/Regex")
    expected = [oracle.ids(document, each) for each in TEXTS]
    for each in tok, pickle.loads(pickle.dumps(tok)), lodestar.loads(tok.to_str(), limits=limits):
        assert [each.encode(text).ids for text in TEXTS] == expected


@needs_second_oracle
def test_a_condition_on_an_absent_group_can_be_waived():
    document = splitting("b(?(1)a|b)| (?(9)a|b)", "2.0")
    assert refused(document) == ("pattern-unsupported", "/pre_tokenizer/pattern/Regex")
    tok = lodestar.loads(json.dumps(document), allow=["pattern-unsupported"])
    assert [tok.encode(text).ids for text in TEXTS[:2]] == SecondOracle(document).ids(TEXTS[:2])
    with pytest.raises(Exception, match="Panic"):
        SecondOracle(document).ids(TEXTS[2:])
    with pytest.raises(ValueError, match="absent group"):
        tok.encode(TEXTS[2])


def test_a_replace_that_fails_on_one_character_can_be_waived():
    step = {"type": "Replace", "pattern": {"Regex": "c(*ERROR)|(?<=b)"}, "content": "a"}
    document = bpe() | {"normalizer": step}
    assert refused(document) == ("pattern-unsupported", "/normalizer/pattern/Regex")
    tok = lodestar.loads(json.dumps(document), allow=["pattern-unsupported"])
    assert [tok.encode(text).ids for text in TEXTS] == [
        FirstSteps().ids(document, t) for t in TEXTS
    ]
    with pytest.raises(ValueError, match="panics"):
        tok.encode("c")


@needs_second_oracle
def test_a_long_repeat_runs_in_the_kernel_and_converts_if_tokenizers_1_takes_it(tmp_path):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    old.write_text(json.dumps(splitting(r"b\p{L}{1,200}")))
    lodestar.convert(old, new, to="tokenizers-1")
    assert (tok := lodestar.load(new)).engine == "kernel"
    assert [tok.encode(text).ids for text in TEXTS] == SecondOracle(new.read_text()).ids(TEXTS)
    old.write_text(json.dumps(splitting(r"b\p{L}{1,300}")))
    with pytest.raises(lodestar.Refusal, match=r"in version 1\.0.*pattern-invalid"):
        lodestar.convert(old, tmp_path / "other.json", to="tokenizers-1", approximate=True)
