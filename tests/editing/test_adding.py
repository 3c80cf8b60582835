"""An added word is one token and makes no text longer, as the oracle encodes the result."""

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import models, pre_tokenizers
from typer.testing import CliRunner

import lodestar
from lodestar.cli.application import build
from lodestar.editing.adding import Additions
from lodestar.formats.tokenizer_json.writer import to_json
from tests.support import audited as a
from tests.support.letters import byte_level_file
from tests.support.shapes import FIXTURES
from tests.support.shared import SHARED, corpus, needs_shared

SHAPES = ["bert", "clip", "gpt2", "llama2", "llama3", "mistral", "roberta", "t5"]
GLUE = ["", " ", "  ", "\n", ".", "(", "-", "s", "ing", "the", "e", "T"]


def adding(path, words):
    """The oracle on a file, and on that file with these words."""
    spec = Additions(words).applied(lodestar.load(path).spec, "auto", [])
    return tokenizers.Tokenizer.from_file(str(path)), tokenizers.Tokenizer.from_str(to_json(spec))


def ids(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False).ids


def assert_one_token(old, new, word):
    assert new.get_vocab().items() >= old.get_vocab().items()
    assert len(ids(new, word)) == 1
    assert ids(new, f"the {word}")[:-1] == ids(new, "the")
    for text in (word, f"the {word}"):
        if len(ids(old, text)) == len(ids(new, text)):
            assert ids(new, text) == ids(old, text)


def assert_no_worse(old, new, text):
    before, after = ids(old, text), ids(new, text)
    if not {"[UNK]", "<unk>"} & set(map(old.id_to_token, before)):
        assert len(after) <= len(before), text
    if old.decode(before) == text:
        assert new.decode(after) == text


@pytest.mark.parametrize("shape", SHAPES)
@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    words=st.lists(st.text("thein", min_size=2, max_size=7), min_size=1, max_size=3), data=st.data()
)
def test_words_are_one_token_and_no_text_is_longer(shape, words, data):
    old, new = adding(FIXTURES / f"{shape}.json", words)
    texts = st.lists(st.sampled_from([*words, *GLUE]), max_size=6).map("".join)
    for word in words:
        assert_one_token(old, new, word)
        for token in old.get_vocab().values():
            if word in (text := old.decode([token])):
                assert_no_worse(old, new, f"a {text}")
    for text in data.draw(st.lists(texts, min_size=10, max_size=20)):
        assert_no_worse(old, new, text)


@needs_shared
@pytest.mark.parametrize("name", ["gpt2", "llama-2", "t5-small", "bert-base-uncased"])
def test_real_checkpoints_take_words_of_every_kind(name):
    words = ["statin", "mRNA", "the", "Gödel", "COVID-19", "量子力学"]
    old, new = adding(SHARED / "checkpoints" / name / "tokenizer.json", words)
    assert ids(new, "a devastating, stating") == ids(old, "a devastating, stating")
    for word in words:
        assert_one_token(old, new, word)
    near = [left + word + right for word in words for left in GLUE for right in GLUE]
    for text in near + corpus("english", 50_000).splitlines():
        assert_no_worse(old, new, text)


@pytest.mark.parametrize("trainer", ["bpe", "wordpiece", "unigram"])
@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
def test_a_vocabulary_trained_with_the_defaults_takes_words(tmp_path, trainer):
    text = FIXTURES.with_name("text.txt")
    getattr(lodestar.train, trainer)(text, vocab_size=500).save(tmp_path / "tokenizer.json")
    words = ["statin", "hen", "other"]
    old, new = adding(tmp_path / "tokenizer.json", words)
    for word in words:
        assert_one_token(old, new, word)
    near = [left + word + right for word in words for left in GLUE for right in GLUE]
    for each in near + text.read_text("utf-8").splitlines():
        assert_no_worse(old, new, each)


def test_a_word_that_would_cut_another_is_refused_with_the_remedy(tmp_path):
    source = a.write_folder(tmp_path / "in", byte_level_file())
    lodestar.edit(source, tmp_path / "words", add="keeper")
    with pytest.raises(ValueError, match=r"after it could take more tokens.*--add-anywhere"):
        lodestar.edit(tmp_path / "words", tmp_path / "out", add="a k")
    assert not (tmp_path / "out").exists()


def tiny(tmp_path, model, pre_tokenizer=None):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = tokenizers.decoders.WordPiece()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path / "tokenizer.json"


def numbered(tokens):
    return {token: at for at, token in enumerate(tokens.split())}


WORDS = numbered("? a b c + ##a ##b ##c ##+ ##b+cc")


@pytest.mark.parametrize(
    ("model", "cutting", "word"),
    [
        (models.Unigram([("?", 0), ("a", -1), ("b", -1)], 0), None, "ab"),
        (models.WordPiece(WORDS, unk_token="?"), pre_tokenizers.FixedLength(5), "ca"),
        (models.WordPiece(WORDS, unk_token="?"), pre_tokenizers.WhitespaceSplit(), "ab"),
    ],
    ids=["a piece could win a tie", "a cut moves later cuts", "a token runs past the word"],
)
def test_a_word_that_could_lengthen_a_text_is_refused(tmp_path, model, cutting, word):
    with pytest.raises(ValueError, match="take more tokens"):
        adding(tiny(tmp_path, model, cutting), [word])


@pytest.mark.parametrize("request_", [{"add_anywhere": "bc"}, {"add": "<bc>"}])
def test_the_oracles_kind_has_one_id_wherever_it_stands(tmp_path, request_):
    source = a.write_folder(tmp_path / "in", byte_level_file())
    lodestar.edit(source, tmp_path / "out", **request_)
    (token,) = request_.values()
    expected = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    expected.add_tokens([token])
    new = tokenizers.Tokenizer.from_file(str(tmp_path / "out/tokenizer.json"))
    assert ids(new, f"a{token}c {token}") == ids(expected, f"a{token}c {token}")


def test_a_list_of_words_is_read_as_editors_save_it(tmp_path):
    (tmp_path / "words.txt").write_bytes("\ufeffbeacon\r\n\r\nzygote \r\n".encode())
    listed = lodestar.edit("builtin:demo", tmp_path / "listed", add_from=tmp_path / "words.txt")
    assert (
        listed.added
        == lodestar.edit("builtin:demo", tmp_path / "a", add=["beacon", "zygote"]).added
    )


def test_a_json_array_is_a_list_of_words(tmp_path):
    (tmp_path / "words.json").write_text('[\n  "zygote",\n  "<a>"\n]')
    report = lodestar.edit("builtin:demo", tmp_path / "out", add_from=tmp_path / "words.json")
    assert (
        report.added == lodestar.edit("builtin:demo", tmp_path / "a", add=["zygote", "<a>"]).added
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("added_tokens.json", '{"<a>": 600}', "no JSON array of strings"),
        ("cut.json", '["zygote", "be', "no JSON array of strings"),
        ("counts.txt", "beacon\nzygote\t12", "line 2: .* or a record"),
        ("counts.csv", "zygote,12", "line 1: .* or a record"),
        ("words.jsonl", '{"word": "zygote"}', "line 1: .* or a record"),
    ],
)
def test_records_are_not_taken_for_words(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        lodestar.edit("builtin:demo", tmp_path / "out", add_from=tmp_path / name)


def test_a_token_in_bytes_is_shown_with_its_text(tmp_path):
    arguments = ["edit", str(FIXTURES / "gpt2.json"), "-o", str(tmp_path / "out"), "--add", "கடல"]
    shown = CliRunner().invoke(build(["edit"]), arguments).stdout
    assert '"à®ķà®Łà®²" for "கடல"' in shown
