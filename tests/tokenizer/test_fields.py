import json
from itertools import product

import pytest

import lodestar
from tests.support.letters import BYTE_LEVEL, byte_level_file, oracle, ours, template
from tests.support.live import fields


def test_a_product_of_windows_costs_nothing_until_read_and_is_then_refused():
    encoding = ours(byte_level_file()).with_truncation(2).encode("c" * 5000, "b" * 5000)
    assert encoding.tokens == ["c", "b"]
    with pytest.raises(ValueError, match="past the limit of 65,536 windows"):
        _ = encoding.overflowing


def test_padded_windows_count_towards_the_limit():
    tok = ours(byte_level_file()).with_truncation(1).with_padding(length=2**20)
    with pytest.raises(ValueError, match="134,217,728 tokens in all"):
        _ = tok.encode("c" * 200).overflowing


def test_a_long_template_does_not_nest_calls():
    file = byte_level_file(post_processor=template("A" + " <s>" * 1500, "A B"))
    theirs = oracle(file)
    theirs.enable_truncation(1501)
    assert fields(ours(file).with_truncation(1501).encode("cc")) == fields(theirs.encode("cc"))


def test_a_template_that_repeats_a_text_gets_fewer_windows():
    file = byte_level_file(post_processor=template(" ".join("A" * 12), "A B"))
    encoding = ours(file).with_truncation(1).encode("cc")
    assert encoding.tokens == ["c"] * 12
    with pytest.raises(ValueError, match="past the limit"):
        _ = encoding.overflowing


ENDS = {"sep": ["</s>", 1], "cls": ["<s>", 0]}
PROCESSORS = [
    {"type": "BertProcessing", **ENDS},
    {"type": "RobertaProcessing", **ENDS, "trim_offsets": True, "add_prefix_space": True},
    BYTE_LEVEL,
    BYTE_LEVEL | {"add_prefix_space": True},
    template("<s> A", "B A"),
]


@pytest.mark.parametrize("engine", ["reference", "kernel"])
def test_a_first_token_keeps_its_space_until_a_token_is_put_before_its_text(engine):
    cut = {"max_length": 24, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    for chain in product(PROCESSORS, repeat=3):
        steps = {"type": "Sequence", "processors": chain}
        document = byte_level_file(post_processor=steps, truncation=cut)
        tok, theirs = lodestar.loads(json.dumps(document), engine=engine), oracle(document)
        for texts in [(" ab" * 40,), (" ab" * 20, " a" * 20)]:
            assert fields(tok.encode(*texts)) == fields(theirs.encode(*texts))
