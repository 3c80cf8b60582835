import pytest

from tests.support.letters import byte_level_file, oracle, ours, template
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
