"""`check` finds an error in a config exactly where AutoTokenizer fails on it."""

from contextlib import nullcontext

import pytest
from transformers import AutoTokenizer, TokenizersBackend

import lodestar
from lodestar.checkpoint.config_faults import METHODS
from tests.support.folders import pieces, rank_file, two_files, word_list, write
from tests.support.letters import byte_level_file

FILES = {"tokenizer.json": byte_level_file()}
CONFIG, MAP = "tokenizer_config.json", "special_tokens_map.json"
TOKEN = {"content": "<s>"}
TYPED = TOKEN | {"__type": "AddedToken"}
GPT2 = {"tokenizer_class": "GPT2Tokenizer"}

BROKEN = [
    (CONFIG, b'{"eos_token": "</', ""),
    (CONFIG, b"<!DOCTYPE html><html>", ""),
    (CONFIG, b"\xef\xbb\xbf{}", ""),
    (CONFIG, [], ""),
    (CONFIG, {"add_special_tokens": True}, "/add_special_tokens"),
    (CONFIG, {"padding_side": "up"}, "/padding_side"),
    (CONFIG, {"truncation_side": None}, "/truncation_side"),
    (CONFIG, {"model_max_length": "512"}, "/model_max_length"),
    (CONFIG, {"model_input_names": None}, "/model_input_names"),
    (CONFIG, {"tokenizer_class": 1}, "/tokenizer_class"),
    (CONFIG, {"auto_map": None}, "/auto_map"),
    (CONFIG, {"eos_token": 2}, "/eos_token"),
    (CONFIG, {"eos_token": ["</s>"]}, "/eos_token"),
    (CONFIG, {"eos_token": TOKEN}, "/eos_token"),
    (CONFIG, {"eos_token": TYPED | {"lstrip": "no"}}, "/eos_token/lstrip"),
    (CONFIG, {"additional_special_tokens": [TOKEN]}, "/additional_special_tokens/0"),
    (CONFIG, {"extra_special_tokens": "<s>"}, "/extra_special_tokens"),
    (CONFIG, {"extra_special_tokens": {"a_token": 1}}, "/extra_special_tokens/a_token"),
    (CONFIG, {"extra_special_tokens": {"a_token": TOKEN}}, "/extra_special_tokens/a_token"),
    (CONFIG, {"added_tokens_decoder": None}, "/added_tokens_decoder"),
    (CONFIG, {"added_tokens_decoder": {"0": "<s>"}}, "/added_tokens_decoder/0"),
    (CONFIG, {"added_tokens_decoder": {"first": TOKEN}}, "/added_tokens_decoder/first"),
    (CONFIG, {"chat_template": ["text"]}, "/chat_template/0"),
    (CONFIG, {"split_special_tokens": "no"}, "/split_special_tokens"),
    (CONFIG, {**GPT2, "add_prefix_space": "yes"}, "/add_prefix_space"),
    (CONFIG, {**GPT2, "add_prefix_space": None}, "/add_prefix_space"),
    (CONFIG, {**GPT2, "init_inputs": [1]}, "/init_inputs"),
    (MAP, b"{", ""),
    (MAP, {"pad": "<pad>"}, "/pad"),
    (MAP, {"additional_special_tokens": [TOKEN]}, "/additional_special_tokens/0"),
    (MAP, {"extra_special_tokens": [TOKEN | {"special": True}]}, "/extra_special_tokens/0/special"),
    ("added_tokens.json", {"<s>": "0"}, "/<s>"),
    ("config.json", {"model_type": "gpt2", "vocab_size": "9"}, "/vocab_size"),
    ("config.json", {"model_type": "gpt2", "eos_token_id": "</s>"}, "/eos_token_id"),
    ("config.json", {"model_type": ["gpt2"]}, "/model_type"),
    ("chat_template.jinja", b"\xff", ""),
]
SOUND = [
    (CONFIG, {"eos_token": TYPED, "pad_token": None, "model_max_length": 1e30}),
    (CONFIG, {"additional_special_tokens": None, "chat_template": None, "add_prefix_space": None}),
    (CONFIG, {"additional_special_tokens": [TYPED], "extra_special_tokens": {}}),
    (CONFIG, {"added_tokens_decoder": {"0": TOKEN}, "padding": True, "vocab_size": 3}),
    (CONFIG, {"auto_map": {"AutoProcessor": "a.B"}}),
    (MAP, {"eos_token": TOKEN, "extra_special_tokens": [TOKEN]}),
    ("added_tokens.json", {"<s>": 0}),
]


def use(folder):
    return AutoTokenizer.from_pretrained(folder)("a")


@pytest.mark.parametrize(("name", "content", "where"), BROKEN)
def test_a_config_that_transformers_cannot_load_is_an_error(tmp_path, name, content, where):
    write(tmp_path, FILES | {name: content})
    with pytest.raises(Exception):  # noqa: B017, as transformers raises all kinds
        use(tmp_path)
    errors = {each.rule: each.where for each in lodestar.check(tmp_path).errors}
    assert errors["config-invalid"] == f"{name}#{where}"
    with pytest.raises(ValueError, match=name):
        lodestar.to_transformers(tmp_path)


@pytest.mark.parametrize(("name", "content"), SOUND)
def test_an_odd_config_that_loads_is_none(tmp_path, name, content):
    use(write(tmp_path, FILES | {name: content}))
    assert not lodestar.check(tmp_path).errors
    assert lodestar.to_transformers(tmp_path)("a")["input_ids"] == use(tmp_path)["input_ids"]


@pytest.mark.parametrize(
    ("name", "files", "options", "fails"),
    [
        ("GPT2", two_files(), {"bos_token": "<a b>", "add_bos_token": True}, True),
        ("GPT2", two_files(), {"eos_token": "<a:b>", "add_eos_token": True}, True),
        ("GPT2", two_files(), {"bos_token": "<a b>"}, False),
        ("GPT2", FILES, {"bos_token": "<a b>", "add_bos_token": True}, False),
        ("Roberta", two_files("roberta"), {"cls_token": "<a b>"}, False),
        ("Bert", word_list(), {"sep_token": "<a b>"}, True),
        ("Deberta", FILES, {"cls_token": "$c"}, True),
        ("Albert", pieces("spiece.model"), {}, True),
        ("Albert", pieces("spiece.model"), {"cls_token": "<s>", "sep_token": "</s>"}, False),
        ("Llama", rank_file(), {"extra_special_tokens": [TYPED]}, True),
        ("PreTrained", rank_file(), {"additional_special_tokens": [TYPED]}, True),
        ("PreTrained", rank_file(), {"additional_special_tokens": ["<s>"]}, False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_token_that_its_class_cannot_take_is_an_error(tmp_path, name, files, options, fails):
    write(tmp_path, files, tokenizer_config={"tokenizer_class": f"{name}TokenizerFast", **options})
    with pytest.raises((TypeError, ValueError)) if fails else nullcontext():
        use(tmp_path)
    assert ("config-invalid" in {each.rule for each in lodestar.check(tmp_path).errors}) == fails


def test_the_methods_are_those_of_transformers():
    public = (name for name in dir(TokenizersBackend) if not name.startswith("_"))
    assert [
        name for name in public if callable(getattr(TokenizersBackend, name))
    ] == METHODS.split()
