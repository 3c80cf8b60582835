"""A file keeps its version, or goes to the other one with a word on what that changes."""

import json
import warnings

import pytest

import lodestar
from lodestar.checkpoint.roles import token_for
from lodestar.explaining.inspection import facts
from tests.support.live import oracle_for
from tests.support.second_oracle import SecondOracle
from tests.support.shapes import SHAPES, as_bytes, shape, shape_path
from tests.support.shared import needs_second_oracle

TEXT = "The pilot's 1234 lights, café\n  灯台"


def with_roles():
    document = shape("llama2", "2.0") | {"role_to_token": {"eos_token": "<s>", "tool": "<x>"}}
    first = document["added_tokens"][0]
    size = len(document["model"]["vocab"])
    document["added_tokens"].append(first | {"id": size, "content": "<x>", "control": True})
    return as_bytes(document)


def converted(source, path, to, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lodestar.convert(source, path, to=to, **options)
    file = path / "tokenizer.json" if path.is_dir() else path
    return json.loads(file.read_bytes()), [str(each.message) for each in caught]


@needs_second_oracle
@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_goes_both_ways(name, tmp_path):
    ids = oracle_for(shape(name)).encode(TEXT).ids
    newer, warned = converted(shape_path(name), tmp_path / "2.json", "tokenizers-1")
    assert (newer["version"], SecondOracle(newer).encode([TEXT])[0][0]) == ("2.0", ids)
    older, _ = converted(shape_path(name, "2.0"), tmp_path / "1.json", "tokenizers-0")
    assert (older["version"], oracle_for(older).encode(TEXT).ids) == ("1.0", ids)
    assert lodestar.load(tmp_path / "2.json").spec == lodestar.load(shape_path(name, "2.0")).spec
    report = lodestar.diff(shape_path(name), tmp_path / "2.json")
    assert report.verdict == ("different" if warned else "equivalent")
    if warned:
        text = report.witness
        assert [oracle_for(shape(name)).encode(text).ids] != SecondOracle(newer).ids([text])


def test_a_change_to_rare_characters_is_written_with_a_warning(tmp_path):
    _, warned = converted(shape_path("bert"), tmp_path / "2.json", "tokenizers-1")
    assert r"'a\u061da' gives" in warned[0]


def test_a_change_to_ordinary_text_takes_approximate(tmp_path):
    strip = {"type": "Strip", "strip_left": True, "strip_right": False}
    source = as_bytes(shape("mistral") | {"normalizer": strip})
    with pytest.raises(lodestar.Refusal, match=r"' a' gives .* --approximate") as raised:
        lodestar.convert(source, tmp_path / "2.json", to="tokenizers-1")
    assert raised.value.rule == "ids-not-kept"
    assert not any(tmp_path.iterdir())
    assert converted(source, tmp_path / "2.json", "tokenizers-1", approximate=True)[1]


def test_what_reads_only_version_1_gets_it_or_a_refusal(tmp_path):
    lodestar.load(shape_path("gpt2", "2.0")).save_pretrained(tmp_path / "gpt2")
    assert lodestar.load(tmp_path / "gpt2").spec.version == "1.0"
    bert = lodestar.load(shape_path("bert", "2.0"))
    for write in (
        lambda: bert.save_pretrained(tmp_path / "b"),
        lambda: bert.save(tmp_path / "b.txt"),
    ):
        with pytest.raises(lodestar.Refusal, match=r"u061d.*--to tokenizers-0"):
            write()
    assert [path.name for path in tmp_path.iterdir()] == ["gpt2"]
    assert converted(bert, tmp_path / "b", "tokenizers-0")[0]["version"] == "1.0"


def test_to_transformers_does_the_same(tmp_path):
    source = lodestar.load(with_roles())
    converted(source, tmp_path, "tokenizers-1")
    for given in (source, tmp_path):
        made = lodestar.to_transformers(given)
        assert (made(TEXT)["input_ids"], made.eos_token) == (source.encode(TEXT).ids, "<s>")
    with pytest.raises(lodestar.Refusal, match="u061d"):
        lodestar.to_transformers(shape_path("bert", "2.0"))


def test_a_folder_that_transformers_cannot_load_is_told_and_the_mend_works(tmp_path):
    from transformers import AutoTokenizer

    _, warned = converted(shape_path("gpt2"), tmp_path / "new", "tokenizers-1")
    assert ["AutoTokenizer cannot load" in each for each in warned] == [True]
    with pytest.raises(Exception, match="Unknown tokenizer version"):
        AutoTokenizer.from_pretrained(tmp_path / "new")
    (error,) = lodestar.check(tmp_path / "new").errors
    assert (error.rule, error.where) == ("transformers-cannot-load", "tokenizer.json#/version")
    assert "convert --to tokenizers-0" in error.message
    assert not converted(tmp_path / "new", tmp_path / "old", "tokenizers-0")[1]
    assert not lodestar.check(tmp_path / "old").errors
    ids = AutoTokenizer.from_pretrained(tmp_path / "old").encode(TEXT)
    assert ids == oracle_for(shape("gpt2")).encode(TEXT).ids


@pytest.mark.parametrize("name", ["LlamaTokenizer", "BertTokenizer"])
def test_no_finding_says_what_autotokenizer_makes_of_version_2(name, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(as_bytes(shape("llama2", "2.0")))
    assert not lodestar.check(tmp_path).errors
    config = {"tokenizer_class": name, "split_special_tokens": True, "pad_token": "<absent>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    told = {
        each.rule: "AutoTokenizer" in each.message for each in lodestar.check(tmp_path).findings
    }
    assert told == {"config-token-mismatch": False, "transformers-cannot-load": True}


def test_a_wrong_extension_is_told_with_the_format_that_was_named(tmp_path):
    with pytest.raises(ValueError, match=r"with --to tokenizers-1, the name must end in \.json"):
        lodestar.convert(shape_path("gpt2"), tmp_path / "x.tiktoken", to="tokenizers-1")


def test_roles_and_control_survive_saving_and_editing(tmp_path):
    tok = lodestar.load(with_roles())
    assert token_for(tok.spec, "eos").content == "<s>"
    tok.with_options(add_eos=True).save(tmp_path / "saved.json")
    assert lodestar.load(tmp_path / "saved.json").encode("a").ids[-1] == tok.token_to_id("<s>")
    changes = {"rename": {"<x>": "<y>"}, "add": ["harbour"], "size": 400}
    lodestar.edit(tmp_path / "saved.json", tmp_path / "edited", **changes)
    edited = json.loads((tmp_path / "edited" / "tokenizer.json").read_bytes())
    assert (edited["version"], edited["role_to_token"]) == (
        "2.0",
        {"eos_token": "<s>", "tool": "<y>"},
    )
    assert [token["content"] for token in edited["added_tokens"] if token["control"]] == ["<y>"]


def test_a_byte_level_model_takes_an_added_token_that_version_1_would_garble(tmp_path):
    lodestar.edit(shape_path("gpt2", "2.0"), tmp_path / "new.json", add_special=["<é>"])
    tok = lodestar.load(tmp_path / "new.json")
    assert tok.decode([tok.token_to_id("<é>")], skip_special_tokens=False) == "<é>"


def test_roles_go_to_a_folders_config_and_their_loss_is_told(tmp_path):
    lodestar.load(with_roles()).save_pretrained(tmp_path / "folder")
    config = json.loads((tmp_path / "folder" / "tokenizer_config.json").read_bytes())
    assert config["eos_token"] == "<s>"
    _, warned = converted(with_roles(), tmp_path / "1.json", "tokenizers-0")
    assert ["control" in warned[0], "role_to_token" in warned[1]] == [True, True]


@pytest.mark.parametrize("read", [lodestar.load, lodestar.load_bpe, lodestar.load_unigram])
def test_an_unknown_version_is_named_first(read):
    data = as_bytes({"novel": 1, "model": {"type": "WordPiece"}, "version": "3.0"})
    with pytest.raises(lodestar.Refusal) as raised:
        read(data)
    assert raised.value.rule == "unknown-version"
    assert [finding.rule for finding in lodestar.check(data).errors] == ["unknown-version"]


@pytest.mark.parametrize(
    ("read", "kind", "name"),
    [
        (lodestar.load_bpe, lodestar.BpeTokenizer, "gpt2"),
        (lodestar.load_bpe, lodestar.BpeTokenizer, "mistral"),
        (lodestar.load_wordpiece, lodestar.WordPieceTokenizer, "bert"),
        (lodestar.load_unigram, lodestar.UnigramTokenizer, "t5"),
    ],
)
def test_narrow_loaders(read, kind, name):
    path, text = shape_path(name, "2.0"), TEXT + "\u061d"
    assert kind(read(path)).encode(text).ids == lodestar.load(path).encode(text).ids


@pytest.mark.parametrize("name", SHAPES)
def test_check_finds_what_it_does_in_version_1(name):
    old, new = (lodestar.check(shape_path(name, version)) for version in ("1.0", "2.0"))
    assert [each.rule for each in new.findings] == [each.rule for each in old.findings]


def with_added(name, *entries):
    """A shape of version 2.0 with more added tokens, each a written id and a text."""
    document = shape(name, "2.0")
    first = document["added_tokens"][0] | {"special": False}
    document["added_tokens"] += [first | {"id": at, "content": text} for at, text in entries]
    return document


@needs_second_oracle
@pytest.mark.parametrize("keeps_its_own", [True, False])
def test_the_ids_that_add_tokens_writes_only_count(keeps_its_own, tmp_path):
    document, text = with_added("bert", (5, "zzz"), (6, "the"), (7, "qqq")), "[MASK] zzz the qqq"
    if not keeps_its_own:
        listed = enumerate(reversed(document["added_tokens"]))
        document["added_tokens"] = [entry | {"id": at} for at, entry in listed]
    ids = SecondOracle(document).encode([text])[0][0]
    assert lodestar.load(as_bytes(document)).encode(text).ids == ids
    assert "error" not in {each.severity for each in lodestar.check(as_bytes(document)).findings}
    converted(as_bytes(document), tmp_path / "old.json", "tokenizers-0")
    assert lodestar.load(tmp_path / "old.json").encode(text).ids == ids


def test_ids_that_count_on_from_a_gap_are_meant(tmp_path):
    source = as_bytes(with_added("bert", (600, "zzz"), (601, "qqq")))
    with pytest.raises(lodestar.Refusal, match="added-token-id-conflict"):
        lodestar.load(source)
    lodestar.edit(source, tmp_path / "fixed.json", fix=True)
    assert lodestar.load(tmp_path / "fixed.json").token_to_id("qqq") == 601


def test_an_added_token_that_version_1_garbles_is_told(tmp_path):
    size = lodestar.load(shape_path("gpt2")).vocab_size
    with pytest.warns(UserWarning, match="'café' decodes to other text"):
        lodestar.load(as_bytes(with_added("gpt2", (size, "café")))).save_pretrained(tmp_path / "a")


@needs_second_oracle
@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
@pytest.mark.parametrize(
    ("name", "trainer"),
    [("llama3", "bpe"), ("llama2", "bpe"), ("bert", "wordpiece"), ("t5", "unigram")],
)
def test_training_like_a_file_keeps_its_version(name, trainer):
    like = shape(name, "2.0")
    like["role_to_token"] = {"eos_token": like["added_tokens"][-1]["content"]}
    tok = getattr(lodestar.train, trainer)([TEXT] * 3, like=as_bytes(like), vocab_size=300)
    written, text = json.loads(tok.to_str()), f"{TEXT} 1\u061d \u32ff"
    assert (written["version"], written["role_to_token"]) == ("2.0", like["role_to_token"])
    assert SecondOracle(tok.to_str()).encode([text])[0][0] == tok.encode(text).ids
    assert lodestar.loads(tok.to_str()).spec == tok.spec


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("t5", [("Metaspace", "/piece_normalizer"), ("Split", "/pre_tokenizer")]),
        ("gpt2", [("Split", "/pre_tokenizer"), ("byte_level", "/model/byte_level")]),
    ],
)
def test_explain_shows_the_steps_that_the_file_has(name, steps):
    old, new = (lodestar.explain(shape_path(name, version), TEXT) for version in ("1.0", "2.0"))
    assert [(stage.name, stage.where) for stage in new.stages[-2:]] == steps
    assert [word.tokens for word in new.words] == [word.tokens for word in old.words]


def test_inspect_and_check_name_the_piece_normalizer():
    source = as_bytes(shape("t5", "2.0") | {"normalizer": None})
    stages = facts(lodestar.load(source))["pipeline"]
    assert stages["piece_normalizer"] == [
        'Metaspace(replacement="▁", prepend="always", whitespace_match="any_unicode")'
    ]
    assert [step.partition("(")[0] for step in stages["pre_tokenizer"]] == ["Split"]
    places = {
        finding.rule: finding.where for finding in lodestar.check(source, notes=True).findings
    }
    assert places["lossy-round-trip"].endswith("#/piece_normalizer")


def test_a_prefix_space_is_no_fault_of_the_decoder():
    document = shape("llama3", "2.0") | {"piece_normalizer": {"type": "PrefixSpace"}}
    assert "decoder-mismatch" not in {f.rule for f in lodestar.check(as_bytes(document)).findings}


@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
@pytest.mark.parametrize("name", ["llama3", "qwen2", "llama2", "mistral"])
def test_saved_counts_like_version_2_train_as_the_text_does(name, tmp_path):
    options, path = {"like": shape_path(name, "2.0")}, tmp_path / "a.counts"
    lodestar.train.count_words([TEXT] * 3, **options).save(path)
    first, second = (lodestar.train.bpe(corpus, **options) for corpus in ([TEXT] * 3, path))
    assert first.to_str() == second.to_str()


@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
def test_a_byte_level_unigram_is_trained_in_version_1():
    tok = lodestar.train.unigram([TEXT] * 3, like=shape_path("llama3", "2.0"))
    assert oracle_for(json.loads(tok.to_str())).encode(TEXT).ids == tok.encode(TEXT).ids


def test_a_config_lists_only_the_flags_that_transformers_knows(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(with_roles())
    (config := tmp_path / "tokenizer_config.json").write_text('{"added_tokens_decoder": {}}')
    lodestar.load(tmp_path).save_pretrained(tmp_path / "out")
    listed = json.loads((tmp_path / "out" / config.name).read_bytes())["added_tokens_decoder"]
    keys = {"content", "single_word", "lstrip", "rstrip", "normalized", "special"}
    assert {key for entry in listed.values() for key in entry} == keys
