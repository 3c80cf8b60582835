"""The plugin, and what vLLM and SGLang ask of a tokenizer. `make clients` runs the real ones."""

import copy
import json
import tomllib
from importlib.metadata import EntryPoint

import pytest
import tokenizers
from transformers import AutoTokenizer

import lodestar
from tests.support.hosted import TEXTS, checkpoint, is_ours
from tests.support.shapes import ROOT

GROUPS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]


@pytest.fixture(autouse=True)
def unpatched_afterwards():
    yield
    lodestar.unpatch()


def start(group):
    EntryPoint("lodestar", GROUPS[group]["lodestar"], group).load()()


@pytest.mark.parametrize("group", ["vllm.general_plugins", "sglang.srt.plugins"])
@pytest.mark.parametrize("value", ["1", "0", ""])
def test_the_plugin_is_active_only_on_request(tmp_path, monkeypatch, group, value):
    monkeypatch.setenv("LODESTAR", value)
    start(group)
    made = AutoTokenizer.from_pretrained(checkpoint(tmp_path, "gpt2"))
    assert is_ours(made("a")[0]) == (value == "1")


@pytest.mark.parametrize("has_plugin", [True, False])
def test_a_server_can_copy_stream_and_read_the_pipeline(tmp_path, monkeypatch, has_plugin):
    theirs = AutoTokenizer.from_pretrained(checkpoint(tmp_path, "gpt2"))
    monkeypatch.setenv("LODESTAR", str(int(has_plugin)))
    start("vllm.general_plugins")
    ours = copy.copy(
        (AutoTokenizer.from_pretrained if has_plugin else lodestar.to_transformers)(tmp_path)
    )
    ours.__class__ = type("Cached", (type(ours),), {})
    backend = copy.deepcopy(ours)._tokenizer
    backend.added_token_ids = {}
    stream = tokenizers.decoders.DecodeStream(ids=ours.encode("Say:"), skip_special_tokens=True)
    assert "".join(stream.step(backend, each) or "" for each in ours.encode(TEXTS[2])) == TEXTS[2]
    assert json.loads(copy.copy(backend).to_str()) == json.loads(theirs._tokenizer.to_str())
    assert is_ours(ours("a")[0])
