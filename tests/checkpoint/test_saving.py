import json

import pytest

import lodestar
from lodestar.loading import load
from tests.support import audited as a
from tests.support.letters import llama_file, oracle, ours
from tests.support.live import fields
from tests.support.shared import SHARED, needs_shared

TEXT = " ab é</s> c"


@pytest.fixture(scope="module")
def tok():
    return ours(llama_file()).with_options(add_eos=True)


def test_save_keeps_the_settings_and_overwrites_only_on_request(tok, tmp_path):
    path = tmp_path / "tokenizer.json"
    changed = tok.with_truncation(5, stride=1).with_padding("left", length=7)
    tok.save(path)
    with pytest.raises(FileExistsError):
        changed.save(path)
    assert load(path).spec == tok.spec
    changed.save(path, overwrite=True)
    assert load(path).spec == changed.spec
    assert fields(oracle(path.read_text("utf-8")).encode(TEXT)) == fields(changed.encode(TEXT))


def test_auto_tokenizer_loads_the_folder_with_the_same_ids(tok, tmp_path):
    from transformers import AutoTokenizer

    tok.save_pretrained(tmp_path / "new" / "folder")
    auto = AutoTokenizer.from_pretrained(tmp_path / "new" / "folder")
    ids = tok.encode(TEXT).ids
    assert auto(TEXT)["input_ids"] == ids
    assert auto.decode(ids, skip_special_tokens=True) == tok.decode(ids)
    assert (auto.bos_token_id, auto.eos_token_id, auto.pad_token_id) == (0, 1, 2)
    assert len(auto) == tok.vocab_size


def test_an_existing_folder_loses_nothing(tok, tmp_path):
    for name in ("weights.bin", "tokenizer_config.json"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError):
        tok.save_pretrained(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"] * 2
    tok.save_pretrained(tmp_path, overwrite=True)
    assert (tmp_path / "weights.bin").read_text() == "mine"
    assert load(tmp_path).spec == tok.spec
    with pytest.raises(NotADirectoryError):
        tok.save_pretrained(tmp_path / "weights.bin", overwrite=True)


TEMPLATE = "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"
CHAT = a.chat_file()
END = len(CHAT["model"]["vocab"])
ENTRY = {"content": "<|end|>", "special": True, "normalized": False}
CONFIG = {"eos_token": "<|end|>", "pad_token": "<s>", "model_max_length": 77, "mine": [1]}
LAYOUTS = {
    "in the config": {"tokenizer_config": CONFIG | {"chat_template": TEMPLATE}},
    "in files": {
        "tokenizer_config": {"model_max_length": 77},
        "special_tokens_map": {"eos_token": {"content": "<|end|>"}, "pad_token": "<s>"},
        "chat_template_jinja": TEMPLATE.encode(),
    },
    "by its class": {
        "tokenizer_config": {"chat_template": TEMPLATE, "model_max_length": 77}
        | {"bos_token": "<s>", "unk_token": None, "eos_token": "<|end|>"},
        "config": {"model_type": "gpt2"},
    },
}


def seen(folder):
    """What AutoTokenizer makes of a folder, once its ids are known to be lodestar's."""
    from transformers import AutoTokenizer

    auto, tok = AutoTokenizer.from_pretrained(folder), load(folder)
    text = f"{TEXT}<|end|> 12345 abc"
    assert (auto(text)["input_ids"], auto.get_vocab()) == (tok.encode(text).ids, tok.get_vocab())
    roles = {key: str(token) for key, token in auto.special_tokens_map.items()}
    return roles, auto.chat_template, auto.model_max_length


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("over", [None, *LAYOUTS])
def test_a_checkpoint_keeps_its_template_and_roles(tmp_path, layout, over):
    source = a.write_folder(tmp_path / "in", CHAT, **LAYOUTS[layout])
    if over:
        files = json.loads(json.dumps(LAYOUTS[over], default=bytes.decode).replace("{{", "old{{"))
        files = {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
        a.write_folder(tmp_path / "out", CHAT, **files)
    load(source).save_pretrained(tmp_path / "out", overwrite=True)
    (roles, *rest), (expected, *others) = seen(tmp_path / "out"), seen(source)
    assert rest == others
    assert roles.items() >= expected.items() if over else roles == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_bare_tokenizer_changes_no_setting_of_the_folder(tmp_path, layout):
    folder = a.write_folder(tmp_path / "out", CHAT, **LAYOUTS[layout])
    before = seen(folder)
    ours(CHAT).save_pretrained(folder, overwrite=True)
    assert seen(folder) == before


def test_named_templates_go_to_a_new_folder(tmp_path):
    source = a.write_folder(tmp_path / "in", CHAT, **LAYOUTS["in files"])
    (source / "additional_chat_templates").mkdir()
    (source / "additional_chat_templates/tools.jinja").write_text("tools")
    lodestar.convert(source, tmp_path / "out")
    assert seen(tmp_path / "out")[1] == {"default": TEMPLATE, "tools": "tools"}


def test_what_spoke_of_another_tokenizer_is_brought_in_step(tok, tmp_path):
    config = CONFIG | {"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": {END: ENTRY}}
    folder = a.write_folder(
        tmp_path / "out",
        CHAT,
        tokenizer_config=config,
        config={"eos_token_id": END, "suppress_tokens": [CHAT["model"]["vocab"]["a"]]},
        added_tokens={"<|end|>": END},
        vocab=CHAT["model"]["vocab"],
    )
    tok.save_pretrained(folder, overwrite=True)
    assert seen(folder) == ({"eos_token": "</s>", "pad_token": "<s>"}, None, 77)
    written = {name: json.loads(data) for name, data in contents(folder).items()}
    assert written["config.json"] == {"eos_token_id": 1, "suppress_tokens": [tok.token_to_id("a")]}
    assert written["vocab.json"] == tok.get_vocab(with_added_tokens=False)
    assert (written["added_tokens.json"], written["tokenizer_config.json"]["mine"]) == ({}, [1])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer_model": b"pieces"}, r"tokenizer\.model: it holds another vocabulary"),
        ({"tokenizer.model_v3": b"pieces"}, "it holds another vocabulary"),
        ({"chat_template_jinja": TEMPLATE.encode()}, "the chat template writes"),
        ({"config": {"image_token_id": END}}, "image_token_id.*the new vocabulary lacks"),
        ({"tokenizer_config_json": b'{"chat_template": "cut sh'}, "it is not JSON"),
    ],
)
def test_what_cannot_be_brought_in_step_stops_the_write(tok, tmp_path, files, message):
    folder = a.write_folder(tmp_path / "out", CHAT, **files)
    before = contents(folder)
    with pytest.raises(lodestar.Refusal, match=message):
        tok.save_pretrained(folder, overwrite=True)
    assert contents(folder) == before


def test_an_edit_keeps_the_files_of_its_output_folder(tmp_path):
    source = a.write_folder(tmp_path / "in", CHAT)
    others = {"generation_config": {"eos_token_id": END}, **LAYOUTS["in files"]}
    out = a.write_folder(tmp_path / "out", CHAT, **others)
    before = seen(out)
    report = lodestar.edit(source, out, prune_to=["c"], overwrite=True)
    assert seen(out) == before
    stops = json.loads((out / "generation_config.json").read_bytes())["eos_token_id"]
    assert stops == report.id_map[END] != END


def test_a_folder_that_is_half_swapped_loads_nowhere(tok, tmp_path, monkeypatch):
    from transformers import AutoTokenizer

    folder = a.write_folder(tmp_path / "out", CHAT, tokenizer_config=CONFIG)
    with monkeypatch.context() as killed:
        killed.setattr("lodestar._util.files._move_in", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            tok.save_pretrained(folder, overwrite=True)
    with pytest.raises(lodestar.Refusal, match=r"unfinished|cut short"):
        load(folder)
    with pytest.raises(KeyError, match="added_tokens"):
        AutoTokenizer.from_pretrained(folder)
    tok.save_pretrained(folder, overwrite=True)
    assert seen(folder)[2] == 77
    assert contents(folder).keys() == {"tokenizer.json", "tokenizer_config.json"}


def test_a_class_that_cannot_be_overruled_stops_another_pipeline(tok, tmp_path):
    folder = a.write_folder(tmp_path / "out", CHAT, config={"model_type": "qwen2"})
    with pytest.raises(lodestar.Refusal, match="builds Qwen2Tokenizer"):
        tok.save_pretrained(folder, overwrite=True)


@needs_shared
@pytest.mark.parametrize("name", ["bert-base-uncased", "gpt2", "mistral-v0.1", "t5-small"])
def test_a_real_checkpoint_keeps_its_class(tmp_path, name):
    from transformers import AutoTokenizer

    source = SHARED / "checkpoints" / name
    load(source).save_pretrained(tmp_path)
    old, new = map(AutoTokenizer.from_pretrained, (source, tmp_path))
    assert (type(new), new.special_tokens_map) == (type(old), old.special_tokens_map)
    assert (new(TEXT), new.model_max_length) == (old(TEXT), old.model_max_length)
