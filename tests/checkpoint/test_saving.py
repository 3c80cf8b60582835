import pytest

from lodestar.loading import load
from tests.support.letters import llama_file, oracle, ours
from tests.support.live import fields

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
