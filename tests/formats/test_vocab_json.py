"""vocab.json with merges.txt: no pattern is guessed, and no merge is missed."""

import json

import pytest
import tokenizers
from tokenizers import pre_tokenizers

import lodestar
from lodestar import Recipe, patterns
from tests.support.formats import ids_of, refusal
from tests.support.shapes import FIXTURES
from tests.support.shared import SHARED, needs_shared

LETTERS = "abcdefghijkl"
PAIRS = [f"{left} {right}\n" for left in LETTERS for right in LETTERS]


def two_files(folder, merges, pairs=PAIRS):
    tokens = ["Ġ", *LETTERS, *(pair[0] + pair[2] for pair in pairs)]
    (folder / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text(merges)
    return folder / "vocab.json", folder / "merges.txt"


@pytest.mark.parametrize(
    ("merges", "pairs", "cause"),
    [
        ("", PAIRS, "has no merges"),
        ("#version: 0.2\n", PAIRS, "has no merges"),
        ("a a\na b", PAIRS, "after 2 merges"),
        ("a a\na b\n", PAIRS, "after 2 merges"),
        ("".join(PAIRS[:-1]), PAIRS, "from 'll'"),
        ("<!DOCTYPE html>", PAIRS, "HTML"),
    ],
    ids=["empty", "a header", "inside a line", "at a line break", "the last line", "a page"],
)
def test_a_failed_download_of_the_merges_is_named(tmp_path, merges, pairs, cause):
    files = two_files(tmp_path, merges, pairs)
    for read in (lambda: lodestar.load(tmp_path), lambda: lodestar.load_bpe_files(*files)):
        with pytest.raises(lodestar.Refusal, match=cause) as raised:
            read()
        assert raised.value.source == str(files[1])


@pytest.mark.parametrize(
    ("merges", "pairs"),
    [
        ("", PAIRS[:1]),
        ("#version: 0.2\n", PAIRS[:5]),
        ("".join(PAIRS).strip(), PAIRS),
        ("".join(PAIRS[:-1]), [*PAIRS[:-1], "< >", PAIRS[-1]]),
    ],
    ids=["a toy", "words by hand", "no last line break", "added past a special token"],
)
def test_few_merges_that_may_be_meant_load(tmp_path, merges, pairs):
    oracle = tokenizers.ByteLevelBPETokenizer(*map(str, two_files(tmp_path, merges, pairs)))
    assert ids_of(lodestar.load(tmp_path), ["ab lk"]) == ids_of(oracle, ["ab lk"])


def test_added_runs_of_spaces_need_a_recipe_and_no_merges(tmp_path):
    vocab, _ = two_files(tmp_path, "".join(PAIRS))
    ids = json.loads(vocab.read_text())
    vocab.write_text(json.dumps(ids | {"  ": len(ids), "    ": len(ids) + 1}))
    assert refusal(tmp_path).rule == "no-recipe"
    assert lodestar.load(tmp_path, recipe=Recipe("gpt2", ["  "])).encode("  ").ids == [len(ids)]


@pytest.mark.parametrize(
    ("entry", "rule"),
    [('"a": 5', "duplicate-key"), ('"x": null', "wrong-type"), ('"x": "5"', "wrong-type")],
)
def test_an_entry_that_the_oracle_lets_pass_can_be_waived(tmp_path, entry, rule):
    vocab, merges = two_files(tmp_path, "a b")
    vocab.write_text(f'{{"a": 0, "b": 1, "ab": 2, {entry}}}')
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE.from_file(str(vocab), str(merges)))
    assert f"allow {rule}" in refusal(vocab, recipe=Recipe("none")).reason
    ours = lodestar.load(vocab, recipe=Recipe("none"), allow=[rule])
    assert ours.encode("abxa").ids == theirs.encode("abxa").ids
    vocab.write_text(f'{{"a": 0, "b": 1, "ab": 2.0, {entry}}}')
    assert refusal(vocab, recipe=Recipe("none"), allow=[rule]).rule == "wrong-type"


def test_whole_words_need_no_merges(tmp_path):
    vocabulary = lodestar.load_bpe_files(*two_files(tmp_path, ""), ignore_merges=True)
    assert lodestar.BpeTokenizer(vocabulary).encode("ab").tokens == ["ab"]


def test_merges_that_are_missing_on_purpose_can_be_allowed(tmp_path):
    oracle = tokenizers.ByteLevelBPETokenizer(*map(str, two_files(tmp_path, "a b\n")))
    ours = lodestar.load(tmp_path, allow=["list-malformed"])
    assert ids_of(ours, ["ab lk"]) == ids_of(oracle, ["ab lk"])


def saved_model(path, folder):
    """The oracle less its added tokens, and the two files that its model saves."""
    whole = tokenizers.Tokenizer.from_file(str(path))
    bare = tokenizers.Tokenizer(whole.model)
    bare.pre_tokenizer = whole.pre_tokenizer
    return bare, whole.model.save(str(folder))


def assert_no_pattern_is_guessed(folder, files):
    assert refusal(folder).rule == "no-recipe"
    with pytest.raises(lodestar.Refusal, match="no-recipe"):
        lodestar.load_bpe_files(*files)


@pytest.mark.parametrize("name", ["llama3", "clip"])
def test_merges_of_another_pattern_are_refused(tmp_path, name):
    assert_no_pattern_is_guessed(tmp_path, saved_model(FIXTURES / f"{name}.json", tmp_path)[1])


def test_a_stated_pattern_is_not_questioned(tmp_path):
    oracle, files = saved_model(FIXTURES / "llama3.json", tmp_path)
    recipe = Recipe("llama-3", model={"ignore_merges": True})
    assert ids_of(lodestar.load(tmp_path, recipe=recipe)) == ids_of(oracle)
    vocabulary = lodestar.load_bpe_files(*files, pattern=patterns.LLAMA3, ignore_merges=True)
    assert ids_of(lodestar.BpeTokenizer(vocabulary)) == ids_of(oracle)


@pytest.mark.parametrize("first", [None, pre_tokenizers.Digits(), pre_tokenizers.Punctuation()])
def test_a_finer_pattern_shows_in_what_was_never_joined(tmp_path, first):
    oracle = tokenizers.Tokenizer(tokenizers.models.BPE())
    steps = filter(None, [first, pre_tokenizers.ByteLevel(add_prefix_space=False)])
    oracle.pre_tokenizer = pre_tokenizers.Sequence(list(steps))
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet)
    letters = str.maketrans("0123456789", "abcdefghij")
    lines = [f"on {n} ({n}) {str(n).translate(letters)}" for n in range(2000)]
    oracle.train_from_iterator(lines, trainer)
    files = oracle.model.save(str(tmp_path))
    if first is None:
        assert ids_of(lodestar.load(tmp_path)) == ids_of(oracle)
    else:
        assert_no_pattern_is_guessed(tmp_path, files)


@needs_shared
@pytest.mark.parametrize("name", ["olmo-2", "starcoder", "falcon", "deepseek-coder", "clip"])
def test_real_pairs_of_other_patterns_are_refused(tmp_path, name):
    _, files = saved_model(SHARED / "checkpoints" / name / "tokenizer.json", tmp_path)
    assert_no_pattern_is_guessed(tmp_path, files)


@needs_shared
@pytest.mark.parametrize("name", ["gpt2", "roberta-base", "whisper-large-v3"])
def test_real_pairs_of_gpt2s_pattern_load_unless_cut(tmp_path, name):
    oracle, _ = saved_model(SHARED / "checkpoints" / name / "tokenizer.json", tmp_path)
    assert ids_of(lodestar.load(tmp_path)) == ids_of(oracle)
    merges = tmp_path / "merges.txt"
    merges.write_bytes(b"".join(merges.read_bytes().splitlines(keepends=True)[:-1]))
    assert refusal(tmp_path).rule == "list-malformed"


@pytest.mark.parametrize("line", ["a ", " a"])
def test_a_merge_of_the_empty_token_can_be_waived(tmp_path, line):
    files = two_files(tmp_path, f"{line}\na b\n", ["a b"])
    options = {"recipe": Recipe("gpt2"), "allow": ["merge-malformed"]}
    assert refusal(files[0], **options).rule == "merge-malformed"
    files[0].write_text(json.dumps({"Ġ": 0, "a": 1, "b": 2, "ab": 3, "": 4}))
    assert "allow merge-malformed" in refusal(files[0], recipe=Recipe("gpt2")).reason
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE.from_file(*map(str, files)))
    assert lodestar.load(files[0], **options).encode("aaba").ids == theirs.encode("aaba").ids


def test_an_id_past_32_bits_can_be_waived(tmp_path):
    (vocab := tmp_path / "vocab.json").write_text(json.dumps({"a": 2**32 + 5, "b": 1}))
    (merges := tmp_path / "merges.txt").write_text("#version: 0.2\n")
    oracle = tokenizers.Tokenizer(tokenizers.models.BPE.from_file(str(vocab), str(merges)))
    recipe = lodestar.Recipe("whitespace")
    assert refusal(vocab, recipe=recipe).rule == "wrong-type"
    ours = lodestar.load(vocab, recipe=recipe, allow=["wrong-type"])
    assert ours.encode("ab").ids == oracle.encode("ab").ids
