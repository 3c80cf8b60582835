"""What a loaded tokenizer carries of its checkpoint: templates, roles, and their damage."""

import json
import pickle

import pytest

import lodestar
from lodestar.checkpoint.roles import token_for
from lodestar.checkpoint.side_files import SideFiles
from tests.support.audited import with_added, write_folder
from tests.support.formats import gguf_keys, write_gguf
from tests.support.letters import byte_level_file

FILE = with_added(byte_level_file(), "<|end|>")
END = FILE["added_tokens"][-1]["id"]


def side_files(**files):
    return SideFiles.of({f"{key}.json": json.dumps(value).encode() for key, value in files.items()})


def templates(files):
    return {name: each.value for name, each in files.chat_templates().items()}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, {}),
        ({"tokenizer_config": {"chat_template": "a"}}, {"default": "a"}),
        ({"tokenizer_config": {"chat_template": [{"name": "n", "template": "a"}]}}, {"n": "a"}),
        ({"tokenizer_config": {"chat_template": {"n": "a"}}}, {"n": "a"}),
        ({"chat_template": {"chat_template": "a"}}, {"default": "a"}),
        ({"processor_config": {"chat_template": "a"}}, {"default": "a"}),
    ],
)
def test_a_template_is_found_in_any_config(files, expected):
    assert templates(side_files(**files)) == expected


def test_template_files_hide_the_configs_and_travel_with_the_tokenizer(tmp_path):
    others = {"tokenizer_config": {"chat_template": "hidden"}, "chat_template_jinja": b"a\r\nb"}
    (write_folder(tmp_path, FILE, **others) / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates/tools.jinja").write_text("c")
    for loaded in (lodestar.load(tmp_path), lodestar.BpeTokenizer(lodestar.load_bpe(tmp_path))):
        copy = pickle.loads(pickle.dumps(loaded.with_truncation(9)))
        assert templates(copy.side_files) == {"default": "a\nb", "tools": "c"}


def test_a_gguf_file_brings_its_roles(tmp_path):
    keys = {"model": "gpt2", "pre": "gpt-2", "eos_token_id": 1}
    write_gguf(tmp_path / "a.gguf", **gguf_keys("gpt2") | keys)
    loaded = lodestar.load(tmp_path / "a.gguf")
    assert token_for(loaded.spec, "eos", loaded.side_files).id == 1


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "</s>"),
        ({"tokenizer_config": {"eos_token": {"content": "<|end|>"}}}, "<|end|>"),
        ({"tokenizer_config": {"eos_token": None}}, None),
        ({"tokenizer_config": {"eos_token": "<s>"}, "special_tokens_map": {"eos_token": "a"}}, "a"),
        ({"config": {"eos_token_id": 0}, "generation_config": {"eos_token_id": [END]}}, "<|end|>"),
        ({"config": {"text_config": {"eos_token_id": END}}}, "<|end|>"),
        ({"config": {"eos_token_id": 99}}, "</s>"),
        ({"config": {"eos_token_id": END, "model_type": "roberta"}}, "</s>"),
    ],
)
def test_a_role_comes_from_the_configs_or_else_by_custom(files, expected):
    token = token_for(lodestar.loads(json.dumps(FILE)).spec, "eos", side_files(**files))
    assert (token and token.content) == expected


@pytest.mark.parametrize("data", [b'{"eos_token": "<', b"<html>", b'{"eos_token": "<absent>"}'])
def test_a_damaged_config_raises_only_when_it_is_asked(tmp_path, data):
    loaded = lodestar.load(write_folder(tmp_path, FILE, tokenizer_config_json=data))
    with pytest.raises(lodestar.Refusal, match=r"tokenizer_config\.json.*config-invalid"):
        token_for(loaded.spec, "eos", loaded.side_files)
