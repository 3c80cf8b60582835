import json

import pytest

import lodestar
from tests.support import audited as a
from tests.support.letters import byte_level_file

CHAT = a.chat_file()
END = len(CHAT["model"]["vocab"])


def edited(tmp_path, config, **request):
    source = a.write_folder(tmp_path / "in", CHAT, generation_config=config)
    report = lodestar.edit(source, tmp_path / "out", **(request or {"prune_to": ["c"]}))
    return report, json.loads((tmp_path / "out/generation_config.json").read_bytes())


def holding(at, word, size):
    """A config with ids in every shape that models have, among numbers that are none."""
    return {
        "vocab_size": size,
        "decoder_vocab_size": size,
        "decoder_start_token_id": at,
        "no_timestamps_token_id": at,
        "eos_index": at,
        "begin_suppress_tokens": [word, at],
        "bad_words_ids": [[word], [word, at]],
        "force_words_ids": [[[word], [at]]],
        "forced_decoder_ids": [[END, at], [2, None]],
        "sequence_bias": [[[word, at], END]],
        "lang_to_id": {"<|en|>": at},
        "task_specific_params": {"summary": {"forced_bos_token_id": at, "max_new_tokens": END}},
        "thinker_config": {"text_config": {"vocab_size": size, "eos_token_id": [at]}},
        "visual": {"image_start_id": at, "fullatt_block_indexes": [END], "num_image_tokens": END},
        "decoder": {"vocab_size": size, "pad_token_id": at},
        "codec_config": {"vocab_size": 64, "eos_token_id": END},
        "alignment_heads": [[END, END]],
        "extra_ids": END,
        "ignore_index": END,
        "mm_tokens_per_image": END,
        "pad_token_id": -1,
    }


def test_every_id_follows_and_its_token_stays(tmp_path):
    word = CHAT["model"]["vocab"]["abc"]
    report, config = edited(tmp_path, holding(END, word, END + 1))
    assert report.id_map[END] != END
    assert config == holding(report.id_map[END], report.id_map[word], report.new_size)


@pytest.mark.parametrize(
    "config",
    [
        {"stop_id": END},
        {"eos": END},
        {"stop_words": [[END]]},
        {"image_token_id": str(END)},
        {"image_token_id": float(END)},
        {"image_token": END},
        {"codebook_eos_token_id": END},
        {"logit_bias": {str(END): 1.5}},
        {"speech": {"vocab_size": 4096, "eos_token_id": END}},
    ],
)
def test_a_number_that_may_be_an_id_is_not_guessed(tmp_path, config):
    with pytest.raises(lodestar.Refusal, match=f"{END} may be the id"):
        edited(tmp_path, config)
    assert not (tmp_path / "out").exists()
    assert edited(tmp_path / "adding", config, add_special="<x>")[1] == config


@pytest.mark.parametrize("request_", [{"prune_to": ["c"]}, {"add_special": "<x>"}])
def test_an_id_with_no_token_is_neither_dropped_nor_given_away(tmp_path, request_):
    with pytest.raises(lodestar.Refusal, match=r"image_token_index.*the id of no token"):
        edited(tmp_path, {"vocab_size": 512, "image_token_index": END + 1}, **request_)


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config": {"added_tokens_decoder": {END + 1: {"content": "<pad2>"}}}},
        {"added_tokens": {"<pad2>": END + 1}},
        {"tokenizer_config": {"pad_token": "<pad2>"}},
    ],
)
def test_a_token_that_only_a_config_adds_keeps_its_id(tmp_path, files):
    lodestar.edit(
        a.write_folder(tmp_path / "in", CHAT, **files), tmp_path / "out", add_special="<x>"
    )
    new = lodestar.load(tmp_path / "out")
    assert (new.token_to_id("<pad2>"), new.token_to_id("<x>")) == (END + 1, END + 2)


def test_the_ids_of_a_decoder_of_sound_stay_as_they_are(tmp_path):
    """MusicGen's shape: generation speaks of the decoder's codes, and not of text."""
    parts = {"text_encoder": {"vocab_size": END + 1}, "decoder": {"vocab_size": 100}}
    codes = {"bos_token_id": 100, "pad_token_id": 100, "decoder_start_token_id": 100}
    file = a.with_model(CHAT, vocab={t: END - 1 - at for t, at in CHAT["model"]["vocab"].items()})
    file["added_tokens"] = [CHAT["added_tokens"][-1]]
    source = a.write_folder(tmp_path / "in", file, config=parts, generation_config=codes)
    assert lodestar.edit(source, tmp_path / "out", prune_to=["c"]).id_map[100] != 100
    assert json.loads((tmp_path / "out/generation_config.json").read_bytes()) == codes


def test_a_role_that_only_the_class_gives_survives_a_pruning(tmp_path):
    file = a.with_tokens(byte_level_file(), more=["<|endoftext|>"])
    source = a.write_folder(tmp_path / "in", file, config={"model_type": "gpt2"})
    lodestar.edit(source, tmp_path / "out", prune_to=["c"])
    assert "<|endoftext|>" in lodestar.load(tmp_path / "out").get_vocab()
