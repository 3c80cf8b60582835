"""The command as users run it: output, exit codes, and failures without a traceback."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lodestar._util.printable import quoted, visible
from tests.support.live import oracle_for
from tests.support.shapes import frozen_path, shape, shape_path

LODESTAR = [sys.executable, "-m", "lodestar"]
DEMO = "builtin:demo"
ORACLE = oracle_for(shape("llama2"))
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def run(*arguments, stdin=b"", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([*LODESTAR, *map(str, arguments)], input=stdin, timeout=120, **options)


def test_text_goes_round_in_utf8_whatever_the_locale():
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ids = run("encode", DEMO, "é 星", env=env).stdout
    assert list(map(int, ids.split())) == ORACLE.encode("é 星").ids
    assert run("decode", DEMO, stdin=ids, env=env).stdout == "é 星\n".encode()


def test_a_refusal_names_the_option_that_lifts_it(tmp_path):
    for command in ("encode", DEMO, "a"), ("check", DEMO):
        done = run(*command, "--limit", "max_vocab_size=1")
        assert b"(--limit max_vocab_size=N)" in b" ".join((done.stdout + done.stderr).split())
    (path := tmp_path / "t.json").write_text(
        json.dumps(shape("gpt2") | {"decoder": {"type": "Fuse", "x": 1}})
    )
    assert b"pass --allow unknown-field." in run("encode", path, "a").stderr
    assert run("encode", path, "a", "--allow", "unknown-field").returncode == 0


def test_a_file_loses_its_byte_order_mark_and_nothing_else(tmp_path):
    (tmp_path / "t.txt").write_bytes(b"\xef\xbb\xbfa\r\n")
    done = run("encode", DEMO, "--file", tmp_path / "t.txt", "--no-special-tokens", "--json")
    expected = ORACLE.encode("a\r\n", add_special_tokens=False)
    assert json.loads(done.stdout) == {
        "ids": expected.ids,
        "tokens": expected.tokens,
        "offsets": list(map(list, expected.offsets)),
    }


def test_jsonl_answers_each_line_at_once_and_ctrl_c_is_quiet():
    command = [*LODESTAR, "encode", DEMO, "--jsonl", "--special-as-text"]
    with subprocess.Popen(
        command, **PIPES, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdin.write(b'\n{"text": "</s>", "add_special_tokens": false}\r\n')
        process.stdin.flush()
        ids = json.loads(process.stdout.readline())["ids"]
        assert ORACLE.decode(ids) == "</s>"
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"lodestar: interrupted\n")


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["encode", "./absent\x1b.json", "a"], b"", "absent\\x1b.json: No such file"),
        (["encode", DEMO], b"caf\xe9", "stdin is not UTF-8 (at byte 3)"),
        (["encode", DEMO, "--jsonl"], b'{"text": "a"}\n{"txt": "a"}', "stdin, line 2"),
        (["inspect", DEMO, "--limit", "max_merges=1"], b"", "[too-many-merges]"),
        (["inspect", DEMO, "--limit", "size=1"], b"", "the limits are max_file_bytes"),
        (["decode", DEMO, "1", "two"], b"", '"two" is not an id'),
        (["decode", DEMO, "99999"], b"", "99999"),
        (["verify", DEMO, "--live", "--auto"], b"", "choose one"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(arguments, stdin, message):
    done = run(*arguments, stdin=stdin)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 2
    assert message in line


def test_a_closed_pipe_is_silent():
    with subprocess.Popen([*LODESTAR, "encode", DEMO], **PIPES) as process:
        process.stdout.close()
        process.stdin.write(b"a")
        process.stdin.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("wb") as full:
        done = run("encode", DEMO, "a", stdout=full)
    assert (done.returncode, done.stderr) == (2, b"lodestar: No space left on device\n")


def test_decode_escapes_controls_only_on_a_terminal():
    ids = ORACLE.encode("\x1b[2J").ids
    assert run("decode", DEMO, ids).stdout == b"\x1b[2J\n"
    screen, terminal = pty.openpty()
    run("decode", DEMO, ids, stdout=terminal)
    assert os.read(screen, 100) == b"\\x1b[2J\r\n"
    os.close(screen)
    os.close(terminal)


def test_invisible_characters_are_shown():
    assert visible("é\u202e\xa0\ufe0f\x9b\n") == "é\\u202e\\xa0\\ufe0f\\x9b\\n"
    assert quoted('\\n"') == r'"\\n\""'


def test_inspect_names_the_family_and_the_special_tokens():
    facts = json.loads(run("inspect", DEMO, "--json", "--engine", "reference").stdout)
    assert (facts["family"], facts["engine"]) == ("BPE with byte fallback", "reference")
    assert facts["special_tokens"] == {"<unk>": 0, "<s>": 1, "</s>": 2}
    assert facts["vocab_size"] == ORACLE.get_vocab_size()


def test_differences_exit_1_with_the_promised_json():
    done = run("verify", shape_path("mistral"), "--frozen", frozen_path("llama2"), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (1, "different")
    assert {"text", "ours", "theirs", "stage"} <= set(report["differences"][0])
    done = run("diff", DEMO, shape_path("mistral"), "--json")
    assert (done.returncode, json.loads(done.stdout)["witness"]) == (1, " ")
    assert run("diff", DEMO, shape_path("llama2")).returncode == 0


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lodestar", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "regex", "rich", "jinja2", "huggingface_hub"})
