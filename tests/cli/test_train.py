import gzip
import inspect
import json
import os
import pty
import signal
import subprocess
import sys

import pytest
import tiktoken
import tokenizers
from tiktoken.load import load_tiktoken_bpe
from typer.testing import CliRunner

import lodestar
from lodestar.cli.application import build
from lodestar.cli.train import SUBCOMMANDS
from lodestar.train.options import TrainerOptions
from tests.support.training import lines

pytestmark = pytest.mark.filterwarnings("ignore:this tokenizer does not give back")

APP = build(["train"])
COMMAND = [sys.executable, "-m", "lodestar", "train"]
HELD_OUT = [*lines(40, seed=1), "Unseen: Ωμέγα 😀", " two  spaces \n\n"]


def train(*arguments, **options):
    return CliRunner().invoke(APP, ["train", *map(str, arguments)], **options)


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_bytes("".join(lines()).encode())


@pytest.mark.parametrize("trainer", ["bpe", "wordpiece", "unigram"])
def test_the_command_writes_what_the_function_returns(trainer, tmp_path):
    result = train(trainer, "corpus.txt", "-o", "new/t.json", "-n", 500, "-s", "<s>", "--json")
    expected = getattr(lodestar.train, trainer)(
        "corpus.txt", vocab_size=500, special_tokens=["<s>"]
    )
    assert json.loads(result.stdout) == expected.training_stats
    assert (tmp_path / "new/t.json").read_text("utf-8") == expected.to_str(pretty=True)


@pytest.mark.parametrize(
    "arguments",
    [
        "bpe -s <|end|>",
        "bpe --byte-fallback",
        "bpe --pre-tokenizer whitespace",
        "bpe --like builtin:demo",
        "wordpiece",
        "unigram",
        "unigram --pre-tokenizer spaces",
        "grapheme",
    ],
)
def test_each_output_passes_check(arguments):
    assert train(*arguments.split(), "corpus.txt", "-o", "t.json", "-n", 700).exit_code == 0
    assert [f.rule for f in lodestar.check("t.json").findings if f.severity != "note"] == []


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("bpe", "t.tiktoken"),
        ("bpe --pattern llama3 --seeding bytes", "t.tiktoken"),
        ("bpe --pre-tokenizer pattern --seeding bytes", "t.tiktoken"),
        ("wordpiece --normalizer lowercase", "vocab.txt"),
        ("unigram", "t.spm"),
    ],
)
def test_a_piece_list_loads_back_with_the_ids_of_its_json(arguments, name, tmp_path, monkeypatch):
    for output in (name, "t.json"):
        result = train(*arguments.split(), "corpus.txt", "-n", 600, "-s", "<s>", "-o", output)
        assert result.exit_code == 0, result.output
    oracle = tokenizers.Tokenizer.from_file("t.json")
    expected = [oracle.encode(text).ids for text in HELD_OUT]
    assert [encoding.ids for encoding in lodestar.load(name).encode_batch(HELD_OUT)] == expected
    if name.endswith(".tiktoken"):
        monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
        pattern = json.loads((tmp_path / f"{name}.recipe.json").read_bytes())["pattern"]
        ranks = load_tiktoken_bpe(name)
        native = tiktoken.Encoding("t", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        assert native.encode_ordinary_batch(HELD_OUT) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bpe -o corpus.txt", "exists"),
        ("bpe -o t.tiktoken --pre-tokenizer whitespace", "tiktoken"),
        ("unigram -o t.tiktoken", "tiktoken"),
        ("bpe -o vocab.txt", "WordPiece"),
        ("bpe -o corpus.txt/t.json", "Not a directory"),
        ("count -o t.json", ".counts"),
        ("mdl -o t.spm", "only a folder or a .json"),
        ("grapheme --akuru -o folder", "transformers cannot load"),
        ("bpe -o t.json --normalizer {type}", "neither a name nor valid JSON"),
        ('bpe -o t.json --normalizer {"type":"NFX"}', "NFX"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_reading(arguments, message, tmp_path):
    result = train(*arguments.split(), "missing.txt")
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["corpus.txt"]


@pytest.mark.parametrize("command", SUBCOMMANDS)
def test_a_command_has_the_defaults_of_its_function(command, monkeypatch):
    name, output = ("count_words", "t.counts") if command == "count" else (command, "t.json")
    own = inspect.signature(getattr(lodestar.train, name)).parameters.values()
    defaults = vars(TrainerOptions()) | {each.name: each.default for each in own}
    given = {}

    def record(corpus, progress, **keywords):
        given.update(keywords)
        raise ValueError

    monkeypatch.setattr(lodestar.train, name, record)
    train(command, "corpus.txt", "-o", output)
    assert len(given) > 10
    assert given == {keyword: defaults[keyword] for keyword in given}


BERT = {f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}


@pytest.mark.parametrize(
    ("arguments", "roles"),
    [
        ("bpe -n 600", {"eos_token": "<|endoftext|>"}),
        ("bpe -n 600 -s </s> -s <pad>", {"eos_token": "</s>", "pad_token": "<pad>"}),
        ("unigram -n 600", {"eos_token": "<|endoftext|>", "unk_token": "<unk>"}),
        ("mdl", {"eos_token": "<|endoftext|>"}),
        ("grapheme -n 600", {f"{r}_token": f"<{r}>" for r in ("unk", "pad", "bos", "eos")}),
        ("wordpiece -n 600", BERT),
        ("bpe -n 600 --like old", {"eos_token": "<turn>", "pad_token": "</s>"}),
    ],
)
def test_a_folder_loads_in_transformers_with_its_roles_and_packs(arguments, roles, tmp_path):
    from transformers import AutoTokenizer

    train("bpe", "corpus.txt", "-n", 300, "-s", "</s>", "-s", "<turn>", "-o", "old")
    (tmp_path / "old/tokenizer_config.json").write_text(json.dumps(roles))
    result = train(*arguments.split(), "corpus.txt", "-o", "new-1.5b")
    assert result.exit_code == 0, result.output
    theirs, ours = AutoTokenizer.from_pretrained("new-1.5b"), lodestar.load("new-1.5b")
    assert theirs.special_tokens_map == roles
    assert theirs(HELD_OUT).input_ids == [encoding.ids for encoding in ours.encode_batch(HELD_OUT)]
    if roles is BERT:
        assert theirs("", ".").token_type_ids == [0, 0, 1, 1]
        assert ours.encode("", "").tokens == ["[CLS]", "[SEP]", "[SEP]"]
    lodestar.pack("new-1.5b", "corpus.txt", "shards")
    end = roles.get("eos_token", "[SEP]")
    assert lodestar.Pack("shards")[0][-1] == theirs.convert_tokens_to_ids(end)


def test_no_special_leaves_out_the_customary_tokens():
    train("bpe", "corpus.txt", "-n", 300, "--no-special", "-o", "t.json")
    assert lodestar.load("t.json").spec.added == ()


def test_bad_records_on_stdin_stop_or_are_counted():
    data = gzip.compress(b'{"body": "ab ab"}\nnot json\n')
    arguments = ("bpe", "-", "--format", "jsonl", "--field", "body", "-n", 258, "-o", "t.json")
    result = train(*arguments, input=data)
    assert (result.exit_code, "line 2" in result.stderr) == (2, True)
    with pytest.warns(lodestar.train.TrainingWarning, match="skipped 1 bad"):
        result = train(*arguments, "--skip-bad", "--json", input=data)
    assert json.loads(result.stdout)["skipped_records"] == 1


def test_saved_counts_serve_as_a_corpus(tmp_path):
    result = train("count", "corpus.txt", "--for", "unigram", "-o", "c.counts", "--json")
    assert (
        json.loads(result.stdout)["words"]
        == lodestar.train.count_words("corpus.txt", trainer="unigram").occurrences
    )
    train("unigram", "c.counts", "corpus.txt", "-n", 500, "-o", "a.json")
    train("unigram", "corpus.txt", "corpus.txt", "-n", 500, "-o", "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


def test_ctrl_c_leaves_no_output(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "bpe", "-", "-o", "t.json"], **pipes) as process:
        process.stdin.write(b"more than a pipe holds\n" * 100_000)
        process.send_signal(signal.SIGINT)
        _, message = process.communicate(timeout=60)
    assert (process.returncode, message) == (130, b"lodestar: interrupted\n")
    assert [path.name for path in tmp_path.iterdir()] == ["corpus.txt"]


def test_a_terminal_is_shown_progress():
    terminal, stderr = pty.openpty()
    command = [*COMMAND, "bpe", "corpus.txt", "-n", "300", "-o", "t.json"]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(command, stderr=stderr, env=environment, check=True, timeout=60)
    assert b"reading" in os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(stderr)


def test_a_folder_with_no_end_of_text_token_gets_a_warning():
    with pytest.warns(lodestar.train.TrainingWarning, match="no eos_token"):
        assert train("bpe", "corpus.txt", "-o", "t", "-n", 300, "-s", "<pad>").exit_code == 0


@pytest.mark.filterwarnings("ignore:the vocabulary has")
@pytest.mark.parametrize(("trainer", "output"), [("bpe", "t.json"), ("count", "t.counts")])
def test_each_sources_share_is_shown(trainer, output, tmp_path):
    url = (tmp_path / "corpus.txt").as_uri()
    result = train(trainer, "corpus.txt", url, "--weight", f"{url}=1/3", "-o", output)
    rows = [line.split() for line in result.stdout.splitlines()[-2:]]
    assert [(row[0], row[-1]) for row in rows] == [("corpus.txt", "75.00%"), (url, "25.00%")]


@pytest.mark.parametrize("weight", ["corpus.txt", "=2", "corpus.txt=1/0", "corpus.txt=two"])
def test_a_weight_is_a_source_and_a_number(weight):
    result = train("bpe", "corpus.txt", "--weight", weight, "-o", "t.json")
    assert "write a source and a number" in result.stderr
