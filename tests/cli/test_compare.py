import json
from dataclasses import asdict

import pytest
import tokenizers
from typer.testing import CliRunner

import lodestar
from lodestar import train
from lodestar.cli.application import build
from tests.support.training import lines, texts

pytestmark = pytest.mark.filterwarnings("ignore:this tokenizer does not give back")

APP = build(["compare"])
TEXTS = [*(line.rstrip("\n") for line in lines(30, seed=1)), "Ω unseen"]
ARGUMENTS = ["compare", "bpe.json", "$x_{$.json", "--corpus", "a.txt", "b.jsonl"]
DOCUMENTS = {"a.txt": ["\n\n".join(TEXTS)], "b.jsonl": TEXTS}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train.bpe(texts(), vocab_size=400).with_truncation(2).save("bpe.json")
    train.wordpiece(texts(), vocab_size=300).save("$x_{$.json")
    (tmp_path / "a.txt").write_bytes("\r\n\r\n".join(TEXTS).encode())
    (tmp_path / "b.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in TEXTS))


def test_the_figures_are_those_of_the_oracles_ids():
    results = json.loads(CliRunner().invoke(APP, [*ARGUMENTS, "--json"]).stdout)["results"]
    assert len(results) == 4
    for result in results:
        oracle = tokenizers.Tokenizer.from_file(result["model"])
        oracle.no_truncation()
        documents = DOCUMENTS[result["corpus"]]
        tokens = [
            token
            for text in documents
            for token in oracle.encode(text, add_special_tokens=False).tokens
        ]
        assert result["tokens_per_byte"] == len(tokens) / len("".join(documents).encode())
        assert result["tokens_per_word"] == len(tokens) / len(" ".join(TEXTS).split())
        assert result["unknown_rate"] == tokens.count("[UNK]") / len(tokens)
        assert result["vocab_use"] == len(set(tokens)) / oracle.get_vocab_size()
    assert results[1]["unknown_rate"] > 0


def test_the_command_prints_the_functions_report():
    report = lodestar.compare(["bpe.json", "$x_{$.json"], ["a.txt", "b.jsonl"])
    assert CliRunner().invoke(APP, ARGUMENTS).stdout == f"{report}\n"
    printed = json.loads(CliRunner().invoke(APP, [*ARGUMENTS, "--json"]).stdout)
    assert printed == {key: list(rows) for key, rows in asdict(report).items()}


def test_the_plot_shows_names_as_text_and_overwrites_nothing(tmp_path):
    assert CliRunner().invoke(APP, [*ARGUMENTS, "--plot", "p.SVG"]).exit_code == 0
    assert "x_{" in (tmp_path / "p.SVG").read_text()
    for name, message in (("p.SVG", "exists"), ("p.txt", "must end in")):
        result = CliRunner().invoke(APP, [*ARGUMENTS, "--plot", name])
        assert (result.exit_code, result.stdout, message in result.stderr) == (2, "", True)


def test_sizes_give_a_row_each_and_a_curve(tmp_path):
    arguments = ["compare", "bpe.json", "--corpus", "a.txt", "b.jsonl", "--sizes"]
    result = CliRunner().invoke(APP, [*arguments, "300, 400", "--plot", "curve.svg"])
    report = lodestar.compare("bpe.json", ["a.txt", "b.jsonl"], sizes=[300, 400])
    assert result.stdout == f"{report}\n"
    assert "bpe.json at 300" in result.stdout
    assert "Vocabulary size" in (tmp_path / "curve.svg").read_text()
    for wrong in ("8,000", "8k", ""):
        assert "whole numbers" in CliRunner().invoke(APP, [*arguments, wrong]).stderr


def test_a_lone_folder_gets_a_curve_for_each_file(tmp_path):
    (tmp_path / "languages").mkdir()
    for name in DOCUMENTS:
        (tmp_path / name).rename(tmp_path / "languages" / name)
    arguments = ["compare", "bpe.json", "--corpus", "languages", "--sizes", "300,400"]
    assert CliRunner().invoke(APP, [*arguments, "--plot", "curve.svg"]).exit_code == 0
    assert all(name in (tmp_path / "curve.svg").read_text() for name in DOCUMENTS)
