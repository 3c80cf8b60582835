from dataclasses import replace

import pytest

from lodestar import Tokenizer, native
from lodestar.spec import AddedToken
from lodestar.tokenizer import engines
from tests.support.letters import byte_level_file, llama_file, oracle, ours


def test_without_the_kernel_auto_warns_once_and_kernel_is_an_error(monkeypatch):
    monkeypatch.setattr(native, "available", False)
    engines._warn_once.cache_clear()
    with pytest.warns(RuntimeWarning, match="kernel was not built") as caught:
        toks = [ours(llama_file()) for _ in range(2)]
    assert len(caught) == 1
    assert toks[0].engine == "reference"
    assert toks[0].encode("ab é").ids == oracle(llama_file()).encode("ab é").ids
    with pytest.raises(ValueError, match="kernel was not built"):
        ours(llama_file(), engine="kernel")


@pytest.mark.skipif(not native.available, reason="the kernel was not built")
def test_kernel_is_an_error_where_a_stage_runs_in_python():
    split = {"type": "Split", "pattern": {"Regex": r"(.)\1"}, "behavior": "Isolated"}
    file = llama_file(pre_tokenizer=split | {"invert": False})
    assert ours(file).engine == "mixed"
    with pytest.raises(ValueError, match="cannot run every stage"):
        ours(file, engine="kernel")


def test_an_unknown_engine_is_named():
    with pytest.raises(ValueError, match="not 'fast'"):
        ours(llama_file(), engine="fast")


@pytest.mark.parametrize("engine", ["reference", "auto"])
def test_special_as_text_drops_no_character_that_only_a_special_token_spells(engine):
    spec = ours(byte_level_file()).spec
    special = AddedToken(spec.model.vocab["!"], "!", special=True)
    tok = Tokenizer(replace(spec, added_tokens=(special,)), engine=engine)
    assert tok.encode("ab", special_as_text=True).tokens == ["ab"]
    with pytest.raises(ValueError, match="unknown token"):
        tok.encode("ab!", special_as_text=True)
