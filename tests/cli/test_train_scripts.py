import json
import subprocess
import sys

import lodestar
from tests.support.training import texts


def run(*arguments):
    command = [sys.executable, "-m", "lodestar", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_mdl_saves_reports_and_plots(tmp_path):
    corpus, output, plot = tmp_path / "a.txt", tmp_path / "a.json", tmp_path / "length.svg"
    corpus.write_text("".join(texts()), encoding="utf-8")
    done = run("train", "mdl", corpus, "-o", output, "--plot", plot, "--json")
    expected = lodestar.train.mdl(corpus)
    assert json.loads(done.stdout) == expected.training_stats
    assert lodestar.load(output).spec == expected.spec
    assert "Code length" in plot.read_text()


def test_grapheme_lists_dropped_lines_and_its_akuru_file_exports_on_request(tmp_path):
    corpus, output, dropped = tmp_path / "a.txt", tmp_path / "a.json", tmp_path / "dropped.jsonl"
    corpus.write_text("කිරිබත් කිරිබත්\nකිරිබත් ාකිරි\n", encoding="utf-8")
    options = "--clean", "--dropped", dropped, "--akuru", "--json"
    done = run("train", "grapheme", corpus, "-o", output, *options)
    assert json.loads(done.stdout)["dropped_invalid"] == 1
    line = {"line": 2, "reason": "invalid", "position": 8, "text": "කිරිබත් ාකිරි"}
    assert json.loads(dropped.read_text(encoding="utf-8")) == line
    done = run("convert", output, "-o", tmp_path / "tokenizer.json", "--approximate")
    assert (done.returncode, " gives [" in done.stderr) == (0, True)
    assert lodestar.load(tmp_path).encode("කිරිබත්").tokens == ["කිරිබත්"]
