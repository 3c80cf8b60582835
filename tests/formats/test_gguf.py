"""GGUF vocabularies, against llama.cpp's recorded ids and the tokenizers that they came from."""

import io
import json
import pickle
import re
import struct
from functools import partial
from pathlib import Path

import gguf
import pytest
import tokenizers
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

import lodestar
from lodestar import Recipe, patterns
from lodestar.formats.gguf import metadata
from lodestar.formats.gguf.splits import FAMILIES
from lodestar.formats.interface import File
from lodestar.formats.table import identify
from lodestar.oniguruma import parse
from lodestar.unicode.byte_alphabet import to_alphabet
from tests.formats import llama_cpp
from tests.support import formats
from tests.support.formats import MIXED, gguf_keys, ids_of, refusal, write_gguf
from tests.support.shapes import FIXTURES
from tests.support.shared import SHARED, needs_shared

PLAIN = [text for text in MIXED if "<" not in text]


def oracle_ids(name, texts=MIXED, **options):
    return ids_of(tokenizers.Tokenizer.from_file(str(FIXTURES / f"{name}.json")), texts, **options)


def gpt2_file(folder, **keys):
    return write_gguf(
        folder / "a.gguf", **{"model": "gpt2", "pre": "gpt-2"} | gguf_keys("gpt2") | keys
    )


@pytest.mark.parametrize("order", gguf.GGUFEndian)
@pytest.mark.parametrize(("name", "pre"), [("gpt2", "gpt-2"), ("llama3", "llama-bpe")])
def test_byte_level(tmp_path, name, pre, order):
    keys = gguf_keys(name)
    path = write_gguf(tmp_path / "a.bin", order, model="gpt2", pre=pre, bos_token_id=7, **keys)
    ours = lodestar.load(path)
    assert ids_of(ours, MIXED, add_special_tokens=False) == oracle_ids(
        name, add_special_tokens=False
    )
    assert ours.encode("").ids == ([7] if name == "llama3" else [])
    assert lodestar.load(io.BytesIO(path.read_bytes())).spec == ours.spec


@pytest.mark.parametrize(("model", "kind"), [("llama", "bpe"), ("t5", "unigram")])
def test_scored(tmp_path, model, kind):
    is_bpe = kind == "bpe"
    data = formats.trained_sentencepiece(
        model_type=kind, byte_fallback=is_bpe, remove_extra_whitespaces=False
    )
    pieces = sentencepiece_model_pb2.ModelProto.FromString(data).pieces
    path = write_gguf(
        tmp_path / "a.gguf",
        model=model,
        tokens=[piece.piece for piece in pieces],
        scores=[piece.score for piece in pieces],
        token_type=[piece.type for piece in pieces],
        add_space_prefix=True,
        eos_token_id=2,
        unknown_token_id=0,
    )
    ours, theirs = lodestar.load(path), SentencePieceProcessor(model_proto=data)
    texts = [text for text in PLAIN if is_bpe or text.strip(" ")]
    assert ids_of(ours, texts) == theirs.encode(texts, add_bos=is_bpe, add_eos=not is_bpe)
    assert ours.encode("</s>", add_special_tokens=False).ids == [2]
    formats.assert_oracle_agrees(ours, MIXED)


def test_wordpiece(tmp_path):
    keys = gguf_keys("bert")
    roles = {"bos": "[CLS]", "seperator": "[SEP]", "unknown": "[UNK]"}
    ids = {f"{role}_token_id": keys["tokens"].index(token) for role, token in roles.items()}
    keys["tokens"] = [
        token if kind == 3 else token[2:] if token.startswith("##") else f"▁{token}"
        for token, kind in zip(keys["tokens"], keys["token_type"], strict=True)
    ]
    ours = lodestar.load(write_gguf(tmp_path / "a.gguf", model="bert", **keys, **ids))
    texts = [text for text in MIXED if "▁" not in text]
    assert ids_of(ours, texts) == oracle_ids("bert", texts)


RECORDED = json.loads(llama_cpp.RECORD.read_text())


def our_ids(folder, keys, text):
    return lodestar.load(llama_cpp.case_file(folder, keys), engine="reference").encode(text).ids


@pytest.mark.parametrize("name", llama_cpp.SAME)
def test_text_is_cut_as_in_llama_cpp(tmp_path, name):
    assert our_ids(tmp_path, *llama_cpp.SAME[name]) == RECORDED[name]


@pytest.mark.parametrize("name", llama_cpp.WAIVED)
def test_a_flaw_that_llama_cpp_lets_pass_can_be_waived(tmp_path, name):
    rule, keys, text = llama_cpp.WAIVED[name]
    path = llama_cpp.case_file(tmp_path, keys)
    assert f"allow {rule}" in refusal(path).reason
    assert lodestar.load(path, allow=[rule]).encode(text).ids == RECORDED[name]


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("special by spelling", ["a", "</", "s", ">"]),
        ("overlapping special tokens", ["<a><", "bc", ">"]),
        ("phi-3", ["<s>", "</s>"]),
        ("a long s", ["a", "'Å¿", "t"]),
        ("a mark in a word", ["eÌĤ"]),
        ("a tilde", ["a", "Ġ~"]),
        ("bert: the space mark", ["<s>", "<unk>", "</s>"]),
        ("bert: a lone mark", ["<s>", "▁a", "</s>"]),
    ],
)
def test_known_differences(tmp_path, name, tokens):
    keys, text = llama_cpp.DIFFERENT[name]
    ids = our_ids(tmp_path, keys, text)
    assert ids != RECORDED[name]
    assert [keys["tokens"][at] for at in ids] == tokens


@pytest.mark.parametrize("name", llama_cpp.CUT_AT_MARKS)
def test_a_vowel_sign_stays_in_its_word(tmp_path, name):
    keys, text = llama_cpp.DIFFERENT[f"{name}: vowel signs"]
    published = tokenizers.Regex(patterns.TEKKEN if name == "tekken" else patterns.O200K)
    pieces = tokenizers.pre_tokenizers.Split(published, "isolated").pre_tokenize_str(text)
    ids = our_ids(tmp_path, keys | {"add_bos_token": False}, text)
    assert [keys["tokens"][at] for at in ids] == [to_alphabet(p.encode()) for p, _ in pieces]
    assert ids[-1] not in RECORDED[f"{name}: vowel signs"]


@pytest.mark.parametrize("name", ["north-star", "qwen2"])
def test_a_pattern_goes_before_the_name(tmp_path, name, recwarn):
    path = gpt2_file(tmp_path, pre=name)
    assert ids_of(lodestar.load(path, recipe=Recipe("gpt2")), MIXED) == oracle_ids("gpt2")
    assert any("own pre-tokenizer, qwen2" in str(w.message) for w in recwarn) == (name == "qwen2")
    assert refusal(path, recipe=Recipe("gpt2", ["<x>"])).rule == "recipe-mismatch"
    assert refusal(gpt2_file(tmp_path, model="bert"), recipe=Recipe("gpt2")).rule == "recipe-unused"


@pytest.mark.parametrize("in_a_file", [False, True])
def test_text_between_a_patterns_matches_is_kept(tmp_path, in_a_file):
    keys, text = llama_cpp.SAME["bloom"]
    recipe = Recipe(pattern := FAMILIES["bloom"].patterns[0])
    if in_a_file:
        (recipe := tmp_path / "recipe.json").write_text(json.dumps({"pattern": pattern}))
    ours = lodestar.load(llama_cpp.case_file(tmp_path, keys | {"pre": "north"}), recipe=recipe)
    assert ours.encode(text).ids == RECORDED["bloom"]


@pytest.mark.parametrize("own", [{}, {"pre": "north"}])
@pytest.mark.parametrize(
    ("stated", "case"),
    [
        *((name, name) for name in ("llama-bpe", "llama3", "deepseek-v3", "kimi-k2", "gemma4")),
        ("Llama-3", "llama3"),
        ("jina-v2-de", "jina's mask"),
    ],
)
def test_a_known_name_stands_in_for_the_files_own(tmp_path, own, stated, case):
    keys, text = llama_cpp.SAME[case]
    path = llama_cpp.case_file(tmp_path, llama_cpp.without("pre", keys) | own)
    ours = lodestar.load(path, recipe=Recipe(stated))
    assert ours.encode(text).ids == RECORDED[case]
    assert ours.spec == lodestar.load(llama_cpp.case_file(tmp_path, keys)).spec


def test_a_mistyped_pattern_is_not_passed_over(tmp_path):
    path = gpt2_file(tmp_path, pre="north")
    assert "such as llama-bpe" in refusal(path, recipe=Recipe("lama-bpe")).reason
    with pytest.warns(UserWarning, match="matches nothing"):
        lodestar.load(path, recipe=Recipe("./pattern.txt"))


@pytest.mark.parametrize("in_a_file", [False, True])
def test_among_several_files_a_known_name_declines_the_pattern(tmp_path, in_a_file):
    named = gpt2_file(tmp_path, pre="qwen2").rename(tmp_path / "named.gguf")
    unnamed, recipe = gpt2_file(tmp_path, pre="north-star"), Recipe("gpt2")
    if in_a_file:
        (recipe := tmp_path / "recipe.json").write_text('{"version": 1, "pattern": "gpt2"}')
    assert lodestar.diff(named, unnamed, recipe=recipe).stage == "pre_tokenizer"
    with pytest.raises(lodestar.Refusal, match="recipe-unused"):
        lodestar.diff(named, named, recipe=recipe)


def test_roles_and_templates_are_handed_on(tmp_path):
    templates = [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]
    for stated in "a", templates:
        file = File(gpt2_file(tmp_path, eos_token_id=5, chat_template=stated).read_bytes())
        config = identify(file, lodestar.Limits()).config(file, lodestar.Limits())
        assert config.pop("eos_token") == gguf_keys("gpt2")["tokens"][5]
        found = config.pop("chat_template")
        assert (found if stated == "a" else sorted(found, key=str), config) == (stated, {})


def test_tensors_are_not_read(tmp_path):
    path = gpt2_file(tmp_path)
    limits = lodestar.Limits(max_file_bytes=path.stat().st_size)
    with path.open("r+b") as file:
        file.seek(8)
        file.write(struct.pack("<Q", 2**40))  # the count of tensors
        file.truncate(2**33)
    assert ids_of(lodestar.load(tmp_path, limits=limits), MIXED) == oracle_ids("gpt2")
    assert refusal(path, limits=lodestar.Limits(max_file_bytes=999)).rule == "file-too-large"


def test_metadata_are_read_in_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "_FIRST_READ", 1)
    assert ids_of(lodestar.load(gpt2_file(tmp_path)), MIXED) == oracle_ids("gpt2")


def test_unknown_names_are_refused(tmp_path):
    found = refusal(gpt2_file(tmp_path, pre="north-star"))
    assert (found.rule, "'north-star'" in found.reason) == ("unknown-pre-tokenizer", True)
    assert refusal(gpt2_file(tmp_path, pre="")).rule == "unknown-pre-tokenizer"
    assert refusal(gpt2_file(tmp_path, model="north")).rule == "unknown-component"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (llama_cpp.SCORED | {"scores": [-1] * 265}, "write it as float32"),
        (llama_cpp.scored_keys("llama", {"ab": float("nan")}), "not finite"),
    ],
)
def test_scores_that_leave_the_ids_to_accident_have_no_waiver(tmp_path, keys, cause):
    assert cause in refusal(llama_cpp.case_file(tmp_path, keys), allow=["wrong-type"]).reason


@pytest.mark.parametrize("name", ["plamo2", "ties with no one order"])
def test_a_model_with_no_standard_form_runs_and_is_not_written(tmp_path, name):
    path = llama_cpp.case_file(tmp_path, llama_cpp.SAME[name][0])
    ours = lodestar.load(path)
    encoding = pickle.loads(pickle.dumps(ours)).encode("ab é", add_special_tokens=False)
    assert (ours.decode(encoding.ids), encoding.offsets[-1]) == ("ab é", (3, 4))
    for write in ours.save, partial(lodestar.convert, path):
        with pytest.raises(lodestar.Refusal, match="ids-not-kept"):
            write(tmp_path / "tokenizer.json")


@pytest.mark.parametrize("name", ["rwkv: absent bytes", "t5: a character that scores nan"])
def test_a_waived_model_with_no_standard_form_has_offsets_and_is_not_written(tmp_path, name):
    rule, keys, _ = llama_cpp.WAIVED[name]
    ours = lodestar.load(llama_cpp.case_file(tmp_path, keys), allow=[rule])
    assert ours.spec == lodestar.load(tmp_path / "a.gguf", allow=[rule]).spec
    encoding = pickle.loads(pickle.dumps(ours)).encode("aba", add_special_tokens=False)
    assert (encoding.tokens, encoding.offsets) == (["ab", "a"], [(0, 2), (2, 3)])
    with pytest.raises(lodestar.Refusal, match="ids-not-kept"):
        ours.to_str()


@pytest.mark.parametrize(("text", "cause"), [("z", "no unknown token"), ("bb", "no token matches")])
def test_rwkv_fails_where_llama_cpp_gives_no_id_or_never_ends(tmp_path, text, cause):
    keys = llama_cpp.without("unknown_token_id", llama_cpp.piece_keys("rwkv", "a", "ba"))
    ours = lodestar.load(llama_cpp.case_file(tmp_path, keys), allow=["list-malformed"])
    with pytest.raises(ValueError, match=cause):
        ours.encode(text)


def test_bad_files_are_refused(tmp_path):
    for keys in {"tokens": [1, 2]}, {"tokens": "a"}, {"token_type": [1]}, {"add_bos_token": 1}:
        assert refusal(gpt2_file(tmp_path, **keys)).rule == "gguf-invalid"
    start = b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1) + b"k" + struct.pack("<I", 9)
    for item_type, count in (8, 2**63), (4, 2**63), (9, 1):
        assert (
            refusal(start + struct.pack("<IQ", item_type, count) + bytes(99)).rule == "gguf-invalid"
        )
    assert refusal(b"GGUF" + struct.pack("<IQQ", 3, 0, 2**60)).rule == "gguf-invalid"
    formats.assert_damage_is_refused(gpt2_file(tmp_path).read_bytes(), tmp_path / "b.gguf")


@pytest.mark.parametrize("key", ["bos_token_id", "fim_pad_token_id", "token_type_count"])
def test_an_id_of_another_type_is_refused_as_in_llama_cpp(tmp_path, key):
    data = gpt2_file(tmp_path, **{key: 2}).read_bytes()
    signed = data.replace(key.encode() + b"\x04", key.encode() + b"\x05")
    assert f"{key} is not a uint32" in refusal(signed, allow=["gguf-invalid"]).reason


def test_text_in_the_place_of_a_flag_is_shown_as_text(tmp_path):
    assert "is \\x1b[2J." in str(refusal(gpt2_file(tmp_path, add_bos_token="\x1b[2J")))


def test_the_manual_lists_every_family():
    page = (Path(__file__).parents[2] / "docs/formats.md").read_text(encoding="utf-8")
    listed = page.partition("these names load:")[2].partition(". ")[0]
    assert sorted(re.findall("`(.+?)`", listed)) == sorted([*FAMILIES, "gemma4", "sarvam-moe"])
    assert all(parse(pattern) for family in FAMILIES.values() for pattern in family.patterns)


@needs_shared
@pytest.mark.parametrize("name", ["bert-bge", "gpt-2", "llama-spm", "phi-3", "qwen2"])
def test_real_files(name):
    path = SHARED / f"formats/llama.cpp/ggml-vocab-{name}.gguf"
    texts = Path(f"{path}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [
        list(map(int, line.split())) for line in Path(f"{path}.out").read_text().splitlines()
    ]
    ours = lodestar.load(path)
    assert ids_of(ours, texts, add_special_tokens=False) == expected
    formats.assert_oracle_agrees(ours, texts)


def test_a_file_may_have_many_keys(tmp_path):
    keys, text = llama_cpp.SAME["rwkv"]
    path = llama_cpp.case_file(tmp_path, keys | {f"key_{at}": at for at in range(20_000)})
    assert lodestar.load(path).encode(text).ids == RECORDED["rwkv"]
    limits = lodestar.Limits(max_merges=0, max_vocab_size=1000)
    assert refusal(path, limits=limits).rule == "too-many-tokens"


def test_a_byte_that_an_added_token_is_spelt_as_decodes_as_itself(tmp_path):
    ours = lodestar.load(llama_cpp.case_file(tmp_path, llama_cpp.with_control("é")))
    assert ours.decode(ours.encode("a\u9000").ids) == "a\u9000"
