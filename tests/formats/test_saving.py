"""Piece lists are written with a recipe, and read back with the same ids."""

import ast
import json
import re
from dataclasses import replace

import pytest
import tokenizers

import lodestar
from lodestar.formats.splitting import in_bytes, isolating
from lodestar.loading import from_spec
from lodestar.spec.pre_tokenizers import chained
from lodestar.spec.vocab import Vocab
from tests.support.formats import MIXED, TEXTS, fixture, ids_of, refusal, tiktoken_ids
from tests.support.shapes import FIXTURES


def changed(name, **options):
    spec = fixture(name).spec
    return from_spec(replace(spec, model=replace(spec.model, **options)))


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("gpt2", "a.tiktoken"),
        ("llama3", "a.TIKTOKEN"),
        ("qwen2", "a.tiktoken"),
        ("bert", "vocab.txt"),
        ("word-level", "a.txt"),
        ("t5", "a.spm"),
        ("llama2", "vocab.json"),
    ],
)
def test_round_trip(tmp_path, name, file):
    lodestar.convert(FIXTURES / f"{name}.json", tmp_path / file)
    oracle = tokenizers.Tokenizer.from_file(str(FIXTURES / f"{name}.json"))
    clean = (tmp_path / file).read_bytes()
    for data in clean, b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n") + b"\r\n\r\n":
        (tmp_path / file).write_bytes(data)
        back = lodestar.load(tmp_path / file)
        assert ids_of(back) == ids_of(oracle)
        assert back.decode_batch(ids_of(back)) == oracle.decode_batch(ids_of(oracle))


@pytest.mark.parametrize("pattern", [None, lodestar.patterns.LLAMA3, r"\s*\S+", "[a-z]+"])
def test_tiktoken_reads_what_is_written(tmp_path, pattern):
    spec = fixture("gpt2").spec
    if pattern:
        spec = replace(spec, pre_tokenizer=chained(in_bytes([isolating(pattern)])))
    ours = from_spec(spec)
    ours.save(tmp_path / "a.tiktoken")
    recipe = json.loads((tmp_path / "a.tiktoken.recipe.json").read_bytes())
    data = (tmp_path / "a.tiktoken").read_bytes()
    assert tiktoken_ids(data, recipe["pattern"], recipe["special_ids"], MIXED) == ids_of(
        ours, MIXED
    )


def test_scores_survive_float32(tmp_path):
    ours = changed("t5", scores=tuple(score / 3 for score in fixture("t5").spec.model.scores))
    ours.save(tmp_path / "a.spm")
    assert lodestar.load(tmp_path / "a.spm").spec.model == ours.spec.model


def test_ids_out_of_merge_order_give_a_witness(tmp_path):
    vocab = fixture("gpt2").spec.model.vocab
    made = ["".join(pair) for pair in fixture("gpt2").spec.model.merges]
    swapped = dict(vocab) | dict(zip(made, map(vocab.get, reversed(made)), strict=True))
    ours = changed("gpt2", vocab=Vocab(swapped))
    with pytest.raises(lodestar.Refusal, match="ids-not-kept") as raised:
        ours.save(tmp_path / "a.tiktoken")
    found = re.search(
        r"otherwise: (.+) gives (\[.*\]), and would give (\[.*\])", raised.value.reason
    )
    text, before, after = map(ast.literal_eval, found.groups())
    assert ours.encode(text).ids == before != after
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "file"),
    [(name, "a.tiktoken") for name in ("llama2", "falcon", "roberta", "clip", "bert")]
    + [("gpt2", "a.txt"), ("gpt2", "a.spm")],
)
def test_unfit_pipelines_write_nothing(tmp_path, name, file):
    with pytest.raises(lodestar.Refusal, match="format-unfit"):
        fixture(name).save(tmp_path / file)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("token", ["a\nb", "a\r", "a ", ""])
def test_tokens_that_a_line_would_lose(tmp_path, token):
    vocab = fixture("bert").spec.model.vocab
    with pytest.raises(lodestar.Refusal, match="format-unfit"):
        changed("bert", vocab=Vocab({**vocab, token: len(vocab)})).save(tmp_path / "a.txt")


def test_nothing_is_overwritten_unasked(tmp_path):
    ours, recipe = fixture("bert"), tmp_path / "a.txt.recipe.json"
    recipe.write_text("mine")
    with pytest.raises(FileExistsError):
        ours.save(tmp_path / "a.txt")
    with pytest.raises(ValueError, match=r"no \.gguf"):
        ours.save(tmp_path / "a.gguf")
    assert list(tmp_path.iterdir()) == [recipe]
    assert lodestar.convert(ours, tmp_path / "a.txt", overwrite=True) == [
        tmp_path / "a.txt",
        recipe,
    ]


@pytest.mark.parametrize(
    ("name", "file"), [("gpt2", "a.tiktoken"), ("bert", "a.txt"), ("t5", "a.spm")]
)
def test_a_list_needs_its_recipe_and_all_its_lines(tmp_path, name, file):
    path, recipe = lodestar.convert(fixture(name), tmp_path / file)
    moved = recipe.rename(tmp_path / "moved.json")
    assert refusal(path).rule == "no-recipe"
    assert ids_of(lodestar.load(path.read_bytes(), recipe=moved)) == ids_of(fixture(name), TEXTS)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    assert refusal(path, recipe=moved).rule == "recipe-mismatch"
