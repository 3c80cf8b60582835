import json
import subprocess
import sys
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

import lodestar
from lodestar.cli.application import build
from lodestar.cli.options import cluster_at, with_ray_value
from tests.support.packs import oracle_rows, rows
from tests.support.shapes import FIXTURES

MODEL = str(FIXTURES / "llama2.json")


def test_stdin_is_packed_and_the_manifest_printed(tmp_path):
    options = ["--format", "jsonl", "--field", "body", "--eot-token", "<s>", "--no-special-tokens"]
    run = subprocess.run(
        [sys.executable, "-m", "lodestar", "pack", MODEL, "-", "-o", tmp_path, "--json", *options],
        input=b'{"body": "north\\nstar"}\n',
        capture_output=True,
        check=True,
    )
    pack = lodestar.Pack(tmp_path)
    assert (json.loads(run.stdout), run.stderr) == (pack.manifest, b"")
    ((start, *ids),) = oracle_rows(MODEL, ["north\nstar"])
    assert rows(pack) == [[*ids, start]]


def test_the_report_counts_and_a_second_run_is_refused(tmp_path):
    (tmp_path / "c.txt").write_text("a\n\nb\n")
    arguments = ["pack", MODEL, str(tmp_path / "c.txt"), "-o", str(tmp_path / "out")]
    arguments += ["--documents", "lines", "--eot", "--special-as-text"]
    first, second = (CliRunner().invoke(build(["pack"]), arguments) for _ in range(2))
    assert (first.exit_code, second.exit_code) == (0, 2)
    assert "documents 2" in (said := " ".join(first.stdout.split())) and "empty records 1" in said
    assert "--overwrite" in second.stderr


def test_the_report_has_the_split_and_a_row_for_each_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("".join(f"{name} {at}\n" for at in range(20)))
    arguments = ["pack", MODEL, "a.txt", "b.txt", "-o", "out", "--documents", "lines"]
    arguments += ["--shuffle", "0", "--validation", "0.25", "--weight", "b.txt=3"]
    said = " ".join(CliRunner().invoke(build(["pack"]), arguments).stdout.split())
    manifest = lodestar.Pack("out").manifest
    assert (manifest["options"]["shuffle"], manifest["options"]["weights"]) == (0, {"b.txt": 3})
    assert "validation 10 documents" in said
    for source in manifest["sources"]:
        share = source["tokens"] / manifest["tokens"]
        assert "{name} {documents} {tokens} {0:.1%} {times:g}".format(share, **source) in said


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("pack m c --ray", "pack m c --ray=local"),
        ("pack --ray m c", "pack --ray=local m c"),
        ("train bpe --ray -o t.json c", "train bpe --ray=local -o t.json c"),
        ("pack m c --ray 127.0.0.1:6379", None),
        ("pack m c --ray auto", None),
        ("pack m -- --ray", None),
        ("encode m --ray", None),
    ],
)
def test_the_address_after_ray_may_be_left_out(given, meant):
    assert with_ray_value(given.split()) == (meant or given).split()


def test_what_ray_prints_stays_out_of_any_commands_result(monkeypatch, capsys):
    monkeypatch.setattr("lodestar.adapters.ray.ray_cluster", nullcontext)
    with cluster_at("auto"):
        print("a node has died")
    print("{}")
    assert capsys.readouterr() == ("{}\n", "a node has died\n")
