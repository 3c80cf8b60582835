"""Choosing the format, and finding what goes with a file."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers

import lodestar
from lodestar import Recipe
from tests.support.formats import fixture, ids_of, refusal, trained_sentencepiece
from tests.support.shapes import FIXTURES
from tests.support.shared import SHARED, needs_shared

SAMPLE = Path(__file__).with_name("recipe-1.json")
WORDS = "[UNK]\n[CLS]\n[SEP]\nnorth\n##ern\n,\n"


def save_model(name, folder):
    return tokenizers.Tokenizer.from_file(str(FIXTURES / f"{name}.json")).model.save(str(folder))


def test_two_files(tmp_path):
    vocab, merges = save_model("gpt2", tmp_path)
    expected = ids_of(tokenizers.ByteLevelBPETokenizer(vocab, merges))
    assert [ids_of(lodestar.load(source)) for source in (tmp_path, vocab, merges)] == [expected] * 3
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "OtherTokenizer"}')
    assert refusal(tmp_path).rule == "no-recipe"
    assert ids_of(lodestar.load(tmp_path, recipe=Recipe("gpt2"))) == expected
    (tmp_path / "tokenizer_config.json").unlink()
    Path(merges).unlink()
    with pytest.raises(FileNotFoundError, match=r"merges\.txt"):
        lodestar.load(vocab)


@pytest.mark.parametrize("lowercase", [True, False])
def test_bert_by_name_or_by_config(tmp_path, lowercase):
    (vocab,) = save_model("bert", tmp_path)
    expected = ids_of(tokenizers.BertWordPieceTokenizer(vocab, lowercase=lowercase))
    recipe = Recipe("bert-uncased" if lowercase else "bert-cased")
    assert ids_of(lodestar.load(vocab, recipe=recipe)) == expected
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": lowercase}))
    assert ids_of(lodestar.load(tmp_path)) == expected


def test_tokenizer_json_wins_in_a_folder(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(trained_sentencepiece())
    assert lodestar.load(tmp_path).get_vocab() == lodestar.load(trained_sentencepiece()).get_vocab()
    fixture("gpt2").save(tmp_path / "tokenizer.json")
    assert lodestar.load(tmp_path).spec == fixture("gpt2").spec


def test_recipe_files(tmp_path):
    vocab, recipe = tmp_path / "vocab.txt", tmp_path / "vocab.txt.recipe.json"
    vocab.write_text(WORDS)
    assert lodestar.load(vocab, recipe=SAMPLE).encode("Northern, x").ids == [1, 3, 4, 5, 0, 2]
    splintr = {"pre_tokenizer": {"type": "Whitespace"}, "pattern": None, "word_marker": None}
    recipe.write_text(json.dumps(splintr | {"special_tokens": ["[SEP]", "<new>"]}))
    assert lodestar.load(vocab).encode("north,[SEP]<new>").ids == [3, 5, 2, 6]
    for fields, rule in [
        ({"version": 2}, "unknown-version"),
        ({"patern": "a"}, "unknown-field"),
        ({"special_tokens": "a"}, "wrong-type"),
        ({"special_tokens": {"[SEP]": 5}}, "recipe-mismatch"),
        ({"normalizer": {"type": "Nope"}}, "unknown-component"),
        ({"model": {"type": "BPE"}}, "recipe-mismatch"),
        ({"pattern": "cl100k"}, "recipe-mismatch"),
        ({"pre_tokenizer": "metaspace", "word_marker": "_"}, "recipe-mismatch"),
        ({"scores": [0]}, "recipe-mismatch"),
    ]:
        recipe.write_text(json.dumps(splintr | fields))
        assert refusal(vocab).rule == rule


def test_a_recipe_is_never_ignored(tmp_path):
    standard, ranks, recipe = FIXTURES / "gpt2.json", tmp_path / "a.tiktoken", Recipe("gpt2")
    fixture("gpt2").save(ranks)
    for source in standard, trained_sentencepiece():
        assert refusal(source, recipe=recipe).rule == "recipe-unused"
    assert lodestar.diff(standard, ranks, recipe=Recipe("llama3")).verdict == "different"
    with pytest.raises(lodestar.Refusal, match="recipe-unused"):
        lodestar.diff(standard, standard, recipe=recipe)


def test_bad_lists_and_archives(tmp_path):
    vocab, recipe = tmp_path / "vocab.txt", Recipe("spaces")
    for text, rule in ("\n" + WORDS, "list-malformed"), (WORDS + ",", "duplicate-key"):
        vocab.write_text(text)
        assert refusal(vocab, recipe=recipe).rule == rule
        oracle = tokenizers.Tokenizer(tokenizers.models.WordPiece.from_file(str(vocab)))
        ours = lodestar.load(vocab, recipe=recipe, allow=[rule])
        assert ids_of(ours, ["northern", ","]) == ids_of(oracle, ["northern", ","])
    packed = gzip.compress(bytes(2**22))
    assert refusal(packed, limits=lodestar.Limits(max_file_bytes=2**16)).rule == "file-too-large"
    assert refusal(packed[:99]).rule == "gzip-invalid"
    (tmp_path / "a.model").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in refusal(tmp_path / "a.model").reason


def test_the_command(tmp_path):
    (tmp_path / "vocab.txt").write_text(WORDS)
    command = [sys.executable, "-m", "lodestar", "convert", "vocab.txt", "-o", "a.json"]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, "no-recipe" in refused.stderr) == (2, True)
    subprocess.run([*command, "--pattern", "bert-uncased"], cwd=tmp_path, check=True)
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "a.json")).encode("North").ids == [1, 3, 2]


@needs_shared
def test_real_lists():
    roberta, bert = SHARED / "formats/roberta-base", SHARED / "formats/bert-base-uncased/vocab.txt"
    files = str(roberta / "vocab.json"), str(roberta / "merges.txt")
    assert ids_of(lodestar.load(roberta)) == ids_of(tokenizers.ByteLevelBPETokenizer(*files))
    ours = lodestar.load(bert, recipe=Recipe("bert-uncased"))
    assert ids_of(ours) == ids_of(tokenizers.BertWordPieceTokenizer(str(bert)))
