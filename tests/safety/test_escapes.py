"""A file whose every string holds a terminal escape, through each command that prints."""

import pytest
from typer.testing import CliRunner

from lodestar.cli import COMMANDS
from lodestar.cli.application import build
from tests.support.documents import added, bpe
from tests.support.shapes import as_bytes

EVIL = "\x1b[2J\x9b\x07\u202e[red]"
REPLACE = {"type": "Replace", "pattern": {"String": f"{EVIL}x"}, "content": EVIL}
TOKENS = [*"ab", *sorted(set(EVIL)), "\x1b[", EVIL]
FILE = bpe(vocab={t: at for at, t in enumerate(TOKENS)}, merges=[["\x1b", "["]], unk_token=EVIL) | {
    "added_tokens": [added(len(TOKENS), f"<{EVIL}>") | {"special": True}],
    "normalizer": REPLACE,
    "decoder": REPLACE,
    "post_processor": {"type": "BertProcessing", "sep": [EVIL, 0], "cls": [EVIL, 1]},
}
MODEL = "\x1b[2J.json"
CALLS = [
    ["encode", MODEL, EVIL, "--json"],
    ["decode", MODEL, str(len(TOKENS) - 1), "--json"],
    ["inspect", MODEL],
    ["inspect", "refused.json"],
    ["explain", MODEL, f"{EVIL}<{EVIL}>"],
    ["check", MODEL],
    ["check", "refused.json"],
    ["diff", MODEL, "other.json"],
    ["verify", "other.json", "--frozen", MODEL],
    ["convert", MODEL, "-o", "\x1b[2J.out.json"],
    ["edit", MODEL, "-o", "\x1b[2J.edited", "--add", f"{EVIL}!"],
    ["compare", MODEL, "other.json", "--corpus", "\x1b[2J.txt"],
    ["pack", MODEL, "\x1b[2J.txt", "-o", "\x1b[2J.packed", "--eot-token", f"<{EVIL}>"],
    ["train", "bpe", "\x1b[2J.txt", "-o", "\x1b[2J.out.json", "-n", "999", "-s", EVIL],
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("arguments", CALLS, ids=[call[0] for call in CALLS])
def test_escapes_are_printed_as_text(arguments, tmp_path, monkeypatch):
    files = {MODEL: FILE, "other.json": bpe(), "refused.json": FILE | {EVIL: 1}}
    for name, document in files.items():
        (tmp_path / name).write_bytes(as_bytes(document))
    (tmp_path / "\x1b[2J.txt").write_text(f"ab {EVIL}\n" * 3, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(build(COMMANDS, arguments), arguments, color=True)
    assert isinstance(result.exception, SystemExit | None)
    assert "\\x1b" in result.output or "\\u001b" in result.output, result.output
    assert result.output.replace("\n", "").isprintable()
