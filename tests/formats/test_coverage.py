"""What becomes of the text that a stated pattern does not match."""

import json
from base64 import b64encode

import pytest
import tokenizers
from tokenizers import Regex, models, pre_tokenizers

import lodestar
from lodestar import Recipe
from lodestar.unicode.byte_alphabet import ALPHABET
from tests.support.formats import BYTES, ids_of, refusal, tekken, tiktoken_ids

RANKS = b"".join(b"%s %d\n" % (b64encode(byte), rank) for rank, byte in enumerate(BYTES))
PIECES = ["<unk>", "[UNK]", "a", "b", "ab", ",", "!"]
VOCAB = {piece: at for at, piece in enumerate(PIECES)}
TEXTS = ["ab, a  b!!", " ,ab\n"]


def two_files(folder, vocab):
    (folder / "merges.txt").write_text("a b\n")
    (folder / "vocab.json").write_text(json.dumps(vocab))
    return folder / "vocab.json"


@pytest.fixture(params=["vocab.txt", "a.spm", "vocab.json"])
def plain_list(request, tmp_path):
    """A list that is not byte-level, and its model in the oracle."""
    path = tmp_path / request.param
    if path.suffix == ".json":
        return two_files(tmp_path, VOCAB), models.BPE(VOCAB, [("a", "b")])
    if path.suffix == ".txt":
        path.write_text("\n".join(PIECES))
        return path, models.WordPiece(VOCAB, unk_token="[UNK]")
    path.write_bytes(b"".join(b64encode(piece.encode()) + b" -1 1\n" for piece in PIECES))
    return path, models.Unigram([(piece, -1.0) for piece in PIECES], 0)


def oracle_ids(model, *steps):
    theirs = tokenizers.Tokenizer(model)
    theirs.pre_tokenizer = pre_tokenizers.Sequence(list(steps))
    return ids_of(theirs, TEXTS)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_byte_level_vocabulary_keeps_each_gap(tmp_path):
    vocab = {token: at for at, token in enumerate([*ALPHABET, "ab"])}
    ours = lodestar.load(two_files(tmp_path, vocab), recipe=Recipe(" ?[a-z]+"))
    split = pre_tokenizers.Split(Regex(" ?[a-z]+"), "isolated")
    in_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    assert ids_of(ours, TEXTS) == oracle_ids(models.BPE(vocab, [("a", "b")]), split, in_bytes)


@pytest.mark.filterwarnings("error::UserWarning")
def test_any_other_list_drops_only_white_space(plain_list):
    path, model = plain_list
    ours = lodestar.load(path, recipe=Recipe("[a-z]+"))
    assert ids_of(ours, TEXTS) == oracle_ids(model, pre_tokenizers.BertPreTokenizer())


@pytest.mark.parametrize("field", ["pattern", "pre_tokenizer"])
def test_a_stored_recipe_keeps_its_ids(plain_list, field):
    path, model = plain_list
    recipe = path.with_name(f"{path.name}.recipe.json")
    recipe.write_text(json.dumps({"version": 1, field: "[a-z]+"}))
    matches = pre_tokenizers.Split(Regex("[a-z]+"), "removed", invert=True)
    with pytest.warns(UserWarning, match="'Hello world' loses 'H'"):
        ours = lodestar.load(path)
        assert lodestar.diff(path, ours, recipe=recipe).verdict == "identical"
    assert ids_of(ours, TEXTS) == oracle_ids(model, matches)


@pytest.mark.parametrize(
    "pattern", [r"\\p{L}+|\\s+", "./pat.txt", r"\w+|\s", r"[ -~]+|\s", r"(\w)\1|[^o]"]
)
def test_a_rank_file_warns_of_the_text_that_it_drops(pattern):
    with pytest.warns(UserWarning, match="drops the text that it does not match: .* loses"):
        ours = lodestar.load(RANKS, recipe=Recipe(pattern))
    assert ids_of(ours, TEXTS) == tiktoken_ids(RANKS, pattern, {}, TEXTS)


def test_so_does_tekken():
    with pytest.warns(UserWarning, match="'Hello world' loses 'H'"):
        lodestar.load(json.dumps(tekken(pattern="[a-z]+")).encode())


@pytest.mark.filterwarnings("error::UserWarning")
def test_dropping_white_space_or_what_the_normalizer_replaces_is_meant():
    lodestar.load(RANKS, recipe=Recipe(r"\S+"))
    lodestar.load(RANKS, recipe=Recipe("[^A-Z]+", normalizer={"type": "Lowercase"}))


def test_berts_names_are_offered_only_where_they_are_taken():
    assert "only a vocab.txt" in refusal(RANKS, recipe=Recipe("bert-uncased")).reason
    assert "bert-uncased" not in refusal(RANKS, recipe=Recipe("brt")).reason
    assert "bert-uncased" in refusal(b"[UNK]\na\n", recipe=Recipe("brt")).reason


@pytest.mark.filterwarnings("ignore:the pattern")
@pytest.mark.parametrize(
    ("pattern", "lost"), [(r"\\p{L}+|\\s+", ["Hello world"]), (r"\w+", ["'"]), (r"\S+", [])]
)
def test_check_reports_what_a_pattern_drops(pattern, lost):
    converted = lodestar.load(RANKS, recipe=Recipe(pattern)).to_str().encode()
    for report in lodestar.check(RANKS, recipe=Recipe(pattern)), lodestar.check(converted):
        found = [(each.rule, each.witness["lost"]) for each in report.errors]
        assert found == [("text-dropped", text) for text in lost]
