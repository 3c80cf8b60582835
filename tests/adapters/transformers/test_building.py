"""`to_transformers`, for checkpoints, lone files and loaded tokenizers."""

import copy
import pickle

import numpy as np
import pytest
import tokenizers
from transformers import AutoTokenizer, TokenizersBackend

import lodestar
from tests.support.hosted import CLASSES, PAIRS, TEXTS, checkpoint, is_ours, patched, plain
from tests.support.shapes import as_bytes, shape, shape_path

OPTIONS = [
    *((name, {}) for name in CLASSES),
    ("gpt2", {"add_prefix_space": True}),
    ("bert", {"do_lower_case": False}),
    ("llama2", {"add_bos_token": False, "add_eos_token": True}),
    ("t5", {"split_special_tokens": True, "local_files_only": True}),
]


def results(one):
    batch = one(TEXTS, PAIRS)
    return plain(batch), one.batch_decode(batch["input_ids"]), one.padding_side


@pytest.mark.parametrize(("name", "options"), OPTIONS)
def test_a_checkpoint_gives_what_auto_tokenizer_gives(tmp_path, name, options):
    ours = lodestar.to_transformers(checkpoint(tmp_path, name), **options)
    theirs = AutoTokenizer.from_pretrained(tmp_path, **options)
    assert type(ours) is type(theirs) and type(theirs.backend_tokenizer) is tokenizers.Tokenizer
    assert results(ours) == results(theirs)
    assert is_ours(ours("a")[0])


@pytest.mark.parametrize("name", ["llama2", "t5"])
@pytest.mark.parametrize("as_source", [shape_path, lambda name: lodestar.load(shape_path(name))])
def test_a_file_or_a_tokenizer_is_run_as_it_is_with_the_customary_roles(name, as_source):
    ours = lodestar.to_transformers(as_source(name))
    assert results(ours) == results(TokenizersBackend(tokenizer_file=str(shape_path(name))))
    assert (ours.eos_token, ours.unk_token) == ("</s>", "<unk>")


def test_a_tokenizer_brings_its_configs_and_its_changes(tmp_path):
    loaded = lodestar.load(checkpoint(tmp_path, "bert", padding_side="left"))
    (tmp_path / "config.json").write_text('{"type_vocab_size": 2}')
    assert "token_type_ids" in lodestar.to_transformers(lodestar.load(tmp_path))("a")
    changed = loaded.with_options(add_bos=False)
    ours = lodestar.to_transformers(changed)
    assert (ours.encode("north"), ours.padding_side) == (changed.encode("north").ids, "left")


@pytest.mark.parametrize(
    ("is_checkpoint", "option"),
    [
        (True, "do_lower_case"),
        (True, "special_as_text"),
        (True, "fix_mistral_regex"),
        (True, "paddingside"),
        (False, "add_prefix_space"),
        (False, "cache_dir"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(tmp_path, is_checkpoint, option):
    source = checkpoint(tmp_path, "gpt2") if is_checkpoint else shape_path("bert")
    with pytest.raises(ValueError, match=option):
        lodestar.to_transformers(source, **{option: True})


@pytest.mark.parametrize(
    ("name", "options", "before", "after"),
    [
        ("llama2", {"add_eos_token": True}, ["<s>"], ["</s>"]),
        ("llama2", {"add_eos_token": True, "eos_token": "<unk>"}, ["<s>"], ["<unk>"]),
        ("llama2", {"add_bos_token": False}, [], []),
        ("llama2", {"add_bos_token": None, "trust_remote_code": False}, ["<s>"], []),
        ("bert", {"add_eos_token": False}, ["[CLS]"], []),
        ("bert", {"add_bos_token": True}, ["[CLS]"], ["[SEP]"]),
        ("t5", {"add_bos_token": False}, [], ["</s>"]),
    ],
)
def test_an_option_for_one_end_of_a_files_texts_leaves_the_other(
    tmp_path, name, options, before, after
):
    ours = lodestar.to_transformers(shape_path(name), **options)
    ours.save_pretrained(tmp_path)
    for one in (ours, AutoTokenizer.from_pretrained(tmp_path)):
        assert one("north").tokens() == [*before, *one.tokenize("north"), *after]


def test_the_options_of_load_hold_for_a_checkpoint_and_under_the_patch(tmp_path):
    document = shape("gpt2")
    document["model"]["dropout"] = 1.0
    checkpoint(tmp_path, "gpt2", tokenizer_class="TokenizersBackend")
    (tmp_path / "tokenizer.json").write_bytes(as_bytes(document))
    with pytest.raises(lodestar.Refusal, match="saved-dropout"):
        lodestar.to_transformers(tmp_path)
    with pytest.raises(lodestar.Refusal, match="too-many-tokens"):
        lodestar.to_transformers(tmp_path, limits=lodestar.Limits(max_vocab_size=5))
    with patched():
        ours = lodestar.to_transformers(tmp_path, allow=["saved-dropout"], engine="reference")
    assert ours.tokenize("the") == ["t", "h", "e"]
    assert ours.backend_tokenizer.mirror.for_encoding(False).engine == "reference"


def test_files_with_a_byte_order_mark_load_or_are_named(tmp_path):
    checkpoint(tmp_path, "llama2")
    (tmp_path / "tokenizer.json").write_text(shape_path("llama2").read_text("utf-8"), "utf-8-sig")
    assert lodestar.to_transformers(tmp_path).encode("a") == lodestar.load(tmp_path).encode("a").ids
    (tmp_path / "tokenizer_config.json").write_text("{}", "utf-8-sig")
    with pytest.raises(ValueError, match=r"tokenizer_config.json: .*BOM"):
        lodestar.to_transformers(tmp_path)


def test_a_saved_folder_loads_without_lodestar(tmp_path):
    ours = lodestar.to_transformers("builtin:demo", padding_side="left")
    ours.add_special_tokens({"pad_token": "<pad>"})
    ours.save_pretrained(tmp_path)
    assert results(AutoTokenizer.from_pretrained(tmp_path)) == results(ours)


def test_a_model_that_tokenizers_lacks_keeps_its_ids(tmp_path):
    vocab = ["<unk>", "<pad>", "<bos>", "<eos>", "Ġ", "ක", "ා", "කා", "කාකා"]
    document = {"vocab": {token: at for at, token in enumerate(vocab)}, "merges": [["කා", "කා"]]}
    loaded = lodestar.loads(as_bytes(document | {"pretokenizer": {}}))
    ours = lodestar.to_transformers(loaded)
    for one in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert one.encode("කාකා ක") == loaded.encode("කාකා ක").ids == [8, 4, 5]
    ours.save_pretrained(tmp_path)
    assert lodestar.load(tmp_path).encode("කාකා ක").ids == [8, 4, 5]
    with pytest.raises(ValueError, match="does not have this model"):
        ours.backend_tokenizer.encode("ක", add_special_tokens=np.True_)
