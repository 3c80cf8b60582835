"""What `edit` writes is loaded by the oracle, whose ids are what is compared."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers

import lodestar
from lodestar import patterns
from lodestar.editing import read_id_map, read_spellings, request
from lodestar.editing.numbering import renumbered
from tests.support import audited as a
from tests.support.formats import gguf_keys, write_gguf
from tests.support.letters import (
    LLAMA_DECODER,
    added,
    byte_level_file,
    llama_file,
    oracle,
    template,
)
from tests.support.pipelines import random_pipeline
from tests.support.shapes import FIXTURES

SHAPES = ["bert", "clip", "gpt2", "llama2", "llama3", "mistral", "roberta", "t5", "word-level"]
CORPUS = ["The keeper trimmed the lamp at dusk.", "Ships steer by the north star, and by the light"]
UNSEEN = "Zebras quiz the jovial fox: 12 naïve 日本 😀"
BYTES = byte_level_file()
SIZE = len(BYTES["model"]["vocab"])


def written(folder):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def fixture(shape):
    return tokenizers.Tokenizer.from_file(str(FIXTURES / f"{shape}.json"))


def config(folder, name):
    return json.loads((folder / f"{name}.json").read_bytes())


def round_trip(tokenizer, text):
    return tokenizer.decode(tokenizer.encode(text, add_special_tokens=False).ids, False)


@pytest.mark.parametrize("shape", SHAPES)
def test_pruning_to_a_corpus_keeps_its_tokens_and_the_coverage(tmp_path, shape):
    report = lodestar.edit(FIXTURES / f"{shape}.json", tmp_path, prune_to=CORPUS)
    old, new = fixture(shape), written(tmp_path)
    assert sorted(new.get_vocab().values()) == list(range(report.new_size))
    assert report.removed == old.get_vocab_size() - new.get_vocab_size() > 0
    assert read_id_map(tmp_path / "id_map.json") == report.id_map
    for text in CORPUS:
        assert new.encode(text).ids == [report.id_map[at] for at in old.encode(text).ids]
    if shape != "word-level":
        assert round_trip(new, UNSEEN) == round_trip(old, UNSEEN)


@pytest.mark.parametrize("corpus", [None, CORPUS])
@pytest.mark.parametrize("shape", SHAPES)
def test_pruning_to_a_size_gives_that_size(tmp_path, shape, corpus):
    size = fixture(shape).get_vocab_size() - 60
    report = lodestar.edit(
        FIXTURES / f"{shape}.json", tmp_path, size=size, prune_to=corpus, add_special="<new>"
    )
    new = written(tmp_path)
    assert (new.get_vocab_size(), new.token_to_id("<new>")) == (size, size - 1)
    assert "unreachable-tokens" not in [finding.rule for finding in report.findings]


def test_a_tight_size_keeps_what_the_corpus_uses_most(tmp_path):
    source = a.write_folder(tmp_path / "in", BYTES)
    lodestar.edit(source, tmp_path / "out", prune_to=["abc\nabc\nabc a a"], size=262)
    assert written(tmp_path / "out").encode("abc a  ").tokens == ["abc", "Ġ", "a", "Ġ", "Ġ"]


def test_a_size_that_would_break_coverage_is_refused(tmp_path):
    source = a.write_folder(tmp_path / "in", BYTES)
    with pytest.raises(ValueError, match="take 260"):
        lodestar.edit(source, tmp_path / "out", size=259)
    assert not (tmp_path / "out").exists()


def test_every_id_in_the_folder_follows_a_pruning(tmp_path):
    frame = template("<s> A", "<s> A B")
    frame["special_tokens"]["<s>"] |= {"ids": [SIZE], "tokens": ["<|end|>"]}
    pad = a.padding(4, SIZE) | {"pad_token": "<|end|>"}
    entry = {"content": "<|end|>", "special": True, "lstrip": True}
    source = a.write_folder(
        tmp_path / "in",
        a.chat_file(post_processor=frame, padding=pad),
        tokenizer_config={"added_tokens_decoder": {str(SIZE): entry}, "sep_token": "ĠĠ"},
        config={
            "text_config": {"vocab_size": 300, "eos_token_id": SIZE},
            "image_token_index": SIZE,
            "layers": SIZE,
        },
        generation_config={
            "eos_token_id": [1, SIZE],
            "forced_decoder_ids": [[SIZE, SIZE], [2, None]],
            "suppress_tokens": [261, -1],
        },
        added_tokens={"<|end|>": SIZE},
        chat_template_jinja=a.CHAT.encode(),
        merges_txt=b"a b",
    )
    out = tmp_path / "out"
    report = lodestar.edit(source, out, prune_to=["c"], add_special=["<|tool|>"])
    end = written(out).token_to_id("<|end|>")
    assert end == report.id_map[SIZE] == 262
    assert written(out).encode("c").ids == [end, 103, end, end]
    assert config(out, "config") == {
        "text_config": {"vocab_size": end + 2, "eos_token_id": end},
        "image_token_index": end,
        "layers": SIZE,
    }
    assert config(out, "generation_config") == {
        "eos_token_id": [1, end],
        "forced_decoder_ids": [[SIZE, end], [2, None]],
        "suppress_tokens": [report.id_map[261], -1],
    }
    entries = config(out, "tokenizer_config")["added_tokens_decoder"]
    assert (entries[str(end)], entries[str(end + 1)]["content"]) == (entry, "<|tool|>")
    assert config(out, "added_tokens") == {"<|end|>": end, "<|tool|>": end + 1}
    assert (out / "chat_template.jinja").read_text() == a.CHAT
    assert not (out / "merges.txt").exists()
    assert any("merges.txt" in note for note in report.notes)


@pytest.mark.parametrize("shape", SHAPES)
def test_added_tokens_follow_the_old_ids(tmp_path, shape):
    report = lodestar.edit(
        FIXTURES / f"{shape}.json", tmp_path, add_anywhere=["zyx"], add_special=["<|q|>"]
    )
    old, new = fixture(shape), written(tmp_path)
    first = max(old.get_vocab().values()) + 1
    assert report.added == {"zyx": first, "<|q|>": first + 1}
    assert new.get_vocab() == old.get_vocab() | report.added
    assert {first, first + 1} <= set(new.encode("a zyx <|q|>").ids)
    assert new.decode([first + 1]) == ""


def test_an_added_word_keeps_its_spaces_under_a_prepend_normalizer(tmp_path):
    lodestar.edit(
        a.write_folder(tmp_path / "in", a.prepending_file()), tmp_path / "out", add="beacon"
    )
    assert round_trip(written(tmp_path / "out"), "one beacon two") == "one beacon two"


def test_a_token_that_holds_another_added_token_still_matches(tmp_path):
    report = lodestar.edit(
        a.write_folder(tmp_path / "in", BYTES), tmp_path / "out", add_anywhere="x<s>"
    )
    assert written(tmp_path / "out").encode("x<s>").ids == [report.added["x<s>"]]


def test_a_word_that_would_be_garbled_is_reached_by_merges(tmp_path):
    source = a.write_folder(tmp_path / "in", a.chat_file())
    lodestar.edit(source, tmp_path / "out", add="café")
    new = written(tmp_path / "out")
    assert len(new.encode("café café").ids) == 2
    assert round_trip(new, "café café") == "café café"
    assert new.token_to_id("<|end|>") == SIZE
    with pytest.raises(ValueError, match="garble"):
        lodestar.edit(source, tmp_path / "other", add_special="<é>")
    with pytest.raises(ValueError, match="does not encode as one token"):
        lodestar.edit(source, tmp_path / "other", add="café", add_special="af")


def test_a_new_token_does_not_fall_into_a_gap_or_on_a_used_id(tmp_path):
    file = a.with_model(BYTES, vocab=BYTES["model"]["vocab"] | {"abc": SIZE})
    lodestar.edit(a.write_folder(tmp_path / "in", file), tmp_path / "out", add_special="<x>")
    assert written(tmp_path / "out").get_vocab() == oracle(file).get_vocab() | {"<x>": SIZE + 1}


@pytest.mark.parametrize("shape", ["gpt2", "llama2"])
def test_extending_keeps_every_id_and_shortens_the_corpus(tmp_path, shape):
    old, corpus = fixture(shape), ["zygzag zygzag quokka quokka"] * 3
    size = old.get_vocab_size() + 5
    lodestar.edit(
        FIXTURES / f"{shape}.json", tmp_path, extend_on=corpus, size=size, add_special="<x>"
    )
    new = written(tmp_path)
    assert new.get_vocab_size() == size
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert len(new.encode(corpus[0]).ids) < len(old.encode(corpus[0]).ids)


STALE = template("<s> A", "<s> A B")
STALE["special_tokens"]["<s>"]["ids"] = [9999]
FIXABLE = {
    "truncation-on": (byte_level_file(truncation=a.truncation(4)), {}),
    "padding-on": (byte_level_file(padding=a.padding(4)), {}),
    "saved-dropout": (a.with_model(BYTES, dropout=0.1), {}),
    "added-token-id-conflict": (a.with_added(BYTES, "<x>", id=300), {}),
    "unk-not-in-vocab": (a.with_model(a.with_added(BYTES, "<?>"), unk_token="<?>"), {}),
    "stale-template-id": (byte_level_file(post_processor=STALE), {}),
    "decoder-mismatch": (a.prepending_file() | {"decoder": None}, {}),
    "eos-not-turn-end": (
        a.chat_file(),
        {"chat_template_jinja": a.CHAT.encode(), "config": {"eos_token_id": 1}},
    ),
    "class-overrides-pipeline": (
        a.digits_file(patterns.LLAMA3),
        {"tokenizer_config": {"tokenizer_class": "GPT2Tokenizer"}},
    ),
    "cleanup-eats-spaces": (BYTES, {"tokenizer_config": {"clean_up_tokenization_spaces": True}}),
}


@pytest.mark.parametrize("rule", FIXABLE)
def test_a_fix_cures_its_finding_and_keeps_the_ids(tmp_path, rule):
    file, others = FIXABLE[rule]
    report = lodestar.edit(
        a.write_folder(tmp_path / "in", file, **others), tmp_path / "out", fix=True
    )
    assert report.fixed == (rule,)
    assert not lodestar.check(tmp_path / "out").findings
    meant = file["model"]["vocab"] | {each["content"]: each["id"] for each in file["added_tokens"]}
    assert written(tmp_path / "out").get_vocab() == meant


def test_a_class_that_the_type_of_model_picks_is_not_called_fixed(tmp_path):
    config = {"model_type": "qwen2"}
    source = a.write_folder(tmp_path / "in", a.digits_file(patterns.LLAMA3), config=config)
    report = lodestar.edit(source, tmp_path / "out", fix=True)
    assert not report.fixed
    assert "class-overrides-pipeline" in {finding.rule for finding in report.findings}
    assert "tokenizer_config.json" not in report.files


@pytest.mark.parametrize("fix", [False, True])
def test_auto_tokenizer_keeps_its_ids_until_a_fix_gives_it_the_files(tmp_path, fix):
    from transformers import AutoTokenizer

    file = json.loads((FIXTURES / "llama2.json").read_bytes())
    config = {"tokenizer_class": "LlamaTokenizer"}
    source = a.write_folder(tmp_path / "in", file, tokenizer_config=config)
    lodestar.edit(source, tmp_path / "out", add="beacon", fix=fix)
    old, new = map(AutoTokenizer.from_pretrained, (source, tmp_path / "out"))
    text = " the north</s>star"
    assert old.encode(text) != written(tmp_path / "out").encode(text).ids
    assert new.encode(text) == (written(source).encode(text).ids if fix else old.encode(text))
    assert new.special_tokens_map == old.special_tokens_map
    assert new.tokenize("beacon beacon") == ["▁beacon"] * 2


def test_restored_ids_leave_the_configs_as_they_were_meant(tmp_path):
    file = a.with_added(a.with_added(BYTES, "<x>", id=SIZE + 1), "<y>", id=SIZE)
    source = a.write_folder(tmp_path / "in", file, config={"eos_token_id": SIZE})
    report = lodestar.edit(source, tmp_path / "out", fix=True)
    assert report.id_map[SIZE] == SIZE + 1
    assert (
        written(tmp_path / "out").id_to_token(config(tmp_path / "out", "config")["eos_token_id"])
        == "<y>"
    )


def test_what_has_no_safe_fix_is_left_and_reported(tmp_path):
    source = a.write_folder(tmp_path / "in", a.chat_file(), config={"vocab_size": SIZE})
    report = lodestar.edit(source, tmp_path / "out", fix=True)
    assert (report.fixed, [each.rule for each in report.findings]) == ((), ["id-beyond-vocab-size"])
    assert (tmp_path / "out/config.json").read_bytes() == (source / "config.json").read_bytes()


def test_a_result_that_fails_its_check_is_not_written(tmp_path, monkeypatch):
    def lose_a_byte(spec, id_map):
        kept = sorted(id_map.keys() - {spec.model.vocab["w"]})
        return renumbered(spec, {old: new for new, old in enumerate(kept)})

    monkeypatch.setattr(request, "renumbered", lose_a_byte)
    with pytest.raises(ValueError, match="Hello orld"):
        lodestar.edit(a.write_folder(tmp_path / "in", BYTES), tmp_path / "out", size=262)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_nothing_is_overwritten_unasked_and_the_source_never(tmp_path):
    source = a.write_folder(tmp_path / "in", BYTES)
    out = a.write_folder(tmp_path / "out", BYTES, model_bin=b"weights")
    with pytest.raises(FileExistsError):
        lodestar.edit(source, out, add="xy")
    for same in (source, source / "tokenizer.json"):
        with pytest.raises(ValueError, match="is the source"):
            lodestar.edit(source, same, add="xy", overwrite=True)
    lodestar.edit(source, out, add_special="xy", overwrite=True)
    assert {path.name for path in out.iterdir()} == {"id_map.json", "model.bin", "tokenizer.json"}
    assert written(out).token_to_id("xy") == SIZE


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({}, "nothing to do"),
        ({"add": [""]}, "empty"),
        ({"size": 9999}, "--extend-on"),
        ({"size": 10, "extend_on": CORPUS}, "counts all tokens"),
        ({"prune_to": [""]}, "corpus is empty"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(tmp_path, request_, message):
    with pytest.raises(ValueError, match=message):
        lodestar.edit("builtin:demo", tmp_path / "out", **request_)


def test_a_damaged_config_stops_the_edit(tmp_path):
    source = a.write_folder(tmp_path / "in", BYTES, config_json=b"{")
    with pytest.raises(ValueError, match=r"config\.json: it is not JSON"):
        lodestar.edit(source, tmp_path / "out", add="xy")


@pytest.mark.parametrize(("version", "spellings"), [(1, {}), (2, {3: [1, 4]})])
def test_id_maps_of_each_version_open_and_a_newer_one_is_refused(tmp_path, version, spellings):
    sample = Path(__file__).with_name("samples") / f"id_map.v{version}.json"
    assert (read_id_map(sample), read_spellings(sample)) == ({0: 0, 1: 1, 5: 2}, spellings)
    (tmp_path / "map.json").write_text(json.dumps(json.loads(sample.read_text()) | {"version": 3}))
    with pytest.raises(ValueError, match="Upgrade"):
        read_id_map(tmp_path / "map.json")


def test_the_command_writes_one_file_with_its_map_beside_it(tmp_path):
    (tmp_path / "corpus.txt").write_bytes("\ufeffthe light\r\n\r\nthe sea\r\n".encode())
    arguments = ["edit", "builtin:demo", "-o", "small.json", "--prune-to", "corpus.txt", "--json"]
    arguments += ["--documents", "lines"]
    command = [sys.executable, "-m", "lodestar", *arguments]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=60))
    clean = lodestar.edit("builtin:demo", tmp_path / "clean", prune_to=["the light\n", "the sea\n"])
    assert report["id_map"] == {str(old): new for old, new in clean.id_map.items()}
    assert read_id_map(tmp_path / "small.id_map.json") == clean.id_map
    assert (tmp_path / "small.json").read_bytes() == (
        tmp_path / "clean/tokenizer.json"
    ).read_bytes()


@pytest.mark.parametrize("decoder", [LLAMA_DECODER, {"type": "Fuse"}])
def test_a_character_falls_back_to_bytes_only_where_they_decode(tmp_path, decoder):
    file = a.with_tokens(llama_file(decoder=decoder), more=["é"])
    source, out = a.write_folder(tmp_path / "in", file), tmp_path / "out"
    lodestar.edit(source, out, prune_to=["c"], allow=["byte-fallback-decoder"])
    assert (written(out).token_to_id("é") is None) == (decoder == LLAMA_DECODER)
    assert round_trip(written(out), "é a") == round_trip(oracle(file), "é a")


def numbered(*tokens):
    return {token: at for at, token in enumerate(("<unk>", *tokens))}


def word_pieces(*tokens, **blocks):
    model = {"type": "WordPiece", "vocab": numbered(*tokens), "unk_token": "<unk>"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": False}
    return {"model": model, "decoder": decoder} | blocks


def pruned(tmp_path, file, **options):
    lodestar.edit(json.dumps(file).encode(), tmp_path / "out", prune_to=["a"], **options)
    return written(tmp_path / "out")


def test_a_word_piece_stays_if_a_character_has_no_token_for_its_place(tmp_path):
    new = pruned(tmp_path, word_pieces("a", "x", "##a", "##y", "aa", "ax", "##ax", "ya", "##ya"))
    assert new.get_vocab().keys() == {"<unk>", "a", "x", "##a", "##y", "ax", "##ax", "ya"}


def test_a_token_that_is_looked_up_whole_stays_if_its_characters_are_no_tokens(tmp_path):
    model = {"type": "BPE", "vocab": numbered("a", "aa", "ax"), "merges": [], "unk_token": "<unk>"}
    new = pruned(tmp_path, {"model": model | {"ignore_merges": True}})
    assert new.get_vocab().keys() == {"<unk>", "a", "ax"}


def test_a_decoder_that_fails_on_some_text_does_not_stop_pruning(tmp_path):
    strip = {"type": "Strip", "content": "a", "start": 2, "stop": 2}
    new = pruned(tmp_path, word_pieces("a", "##a", "aa", decoder=strip))
    assert new.get_vocab().keys() == {"<unk>", "a", "##a"}


def test_a_token_stays_if_the_decoder_cannot_join_its_parts(tmp_path):
    file = word_pieces("a", "##a", "aa", decoder={"type": "Fuse"})
    with pytest.raises(ValueError, match="the decoder cannot join take 4"):
        pruned(tmp_path, file, size=3)
    assert round_trip(pruned(tmp_path, file), "aa") == "aa"


@pytest.mark.parametrize("seed", [61, 74, 100, 117, 189, 226, 231, 293])
def test_random_pipelines_with_odd_decoders_are_pruned(tmp_path, seed):
    pipeline = random_pipeline(seed)
    report = lodestar.edit(pipeline.json.encode(), tmp_path, prune_to=pipeline.texts[:3])
    old, new = tokenizers.Tokenizer.from_str(pipeline.json), written(tmp_path)
    for tokenizer in (old, new):
        tokenizer.no_truncation()
    for text in pipeline.texts[:3]:
        assert new.encode(text).ids == [report.id_map[at] for at in old.encode(text).ids]


def test_an_added_token_on_the_id_of_another_is_named(tmp_path):
    file = word_pieces(added_tokens=[added(5, "<x>")])
    file["model"]["vocab"] = {"<unk>": 0, "a": 1, "##a": 2, "b": 5, "aa": 6}
    with pytest.raises(ValueError, match='"b" and "<x>" load with one id'):
        pruned(tmp_path, file, allow=["added-token-id-conflict"])


@pytest.mark.parametrize("shape", ["gpt2", "t5", "bert"])
def test_a_renamed_token_keeps_its_id_and_its_role(tmp_path, shape):
    lodestar.edit(FIXTURES / f"{shape}.json", tmp_path / "in", add_special="<spare>")
    (tmp_path / "in/tokenizer_config.json").write_text('{"pad_token": "<spare>"}')
    report = lodestar.edit(tmp_path / "in", tmp_path / "out", rename={"<spare>": "<|turn|>"})
    vocab = written(tmp_path / "in").get_vocab()
    vocab["<|turn|>"] = vocab.pop("<spare>")
    assert written(tmp_path / "out").get_vocab() == vocab
    assert vocab["<|turn|>"] in written(tmp_path / "out").encode("a<|turn|>").ids
    assert report.id_map == {at: at for at in vocab.values()}
    assert config(tmp_path / "out", "tokenizer_config") == {"pad_token": "<|turn|>"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"<none>": "<x>"}, "no such token"),
        ({"abc": "<x>"}, "not reserved"),
        ({"w": "<x>"}, "not reserved"),
        ({"<|end|>": "abc"}, "another token's text"),
        ({"<|end|>": "<x>"}, "the chat template writes"),
    ],
)
def test_a_token_in_use_is_not_renamed(tmp_path, names, message):
    source = a.write_folder(tmp_path / "in", a.chat_file(), chat_template_jinja=a.CHAT.encode())
    with pytest.raises(ValueError, match=message):
        lodestar.edit(source, tmp_path / "out", rename=names)


@pytest.mark.parametrize("model_type", ["qwen2", "gpt2"])
def test_a_gguf_keeps_its_ids_whatever_class_its_config_implies(tmp_path, model_type):
    from transformers import AutoTokenizer

    (source := tmp_path / "in").mkdir()
    write_gguf(source / "a.gguf", model="gpt2", pre="llama3", bos_token_id=7, **gguf_keys("llama3"))
    (source / "config.json").write_text(json.dumps({"model_type": model_type}))
    report = lodestar.edit(source, tmp_path / "out", add_special="<q>")
    is_forced = model_type == "qwen2"
    assert ("config.json" not in report.files) == ("left out" in str(report.notes)) == is_forced
    text = f"{UNSEEN} e\u0301 12345"
    expected = [7, *fixture("llama3").encode(text, add_special_tokens=False).ids]
    theirs = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert theirs.encode(f"{text}<q>") == [*expected, report.added["<q>"]]
    report = lodestar.edit(source, tmp_path / "all", add_special="<q>", ignore_auto_class=True)
    assert "config.json" in report.files
