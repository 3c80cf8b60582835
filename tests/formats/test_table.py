"""The table of formats, and the table of named patterns."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import lodestar
from lodestar import patterns
from lodestar.formats import table
from lodestar.formats.interface import File
from tests.support.formats import tekken, trained_sentencepiece

SAMPLES = [
    ("tokenizer.json", "vocab.json", b'{"model": {"vocab": {}}}'),
    ("tokenizer.json", "vocab.json", b'{"a": 0, "b'),
    ("tekken", "", json.dumps(tekken()).encode()),
    ("sentencepiece", "a.json", trained_sentencepiece()),
    ("vocab.json", "gpt2-vocab.json", b'{"model": 0, "vocab": 1}'),
    ("vocab.json", "merges.txt", b"ab 1\n"),
    ("vocab.txt", "WORDS.TXT.GZ", b"[UNK]\n"),
    ("gguf", "a.bin", b"GGUF"),
    ("tiktoken", "tokenizer.model", b"YQ== 0\n"),
    ("spm", "a.spm", b"YQ== 0\n"),
    ("akuru", "vocab.json", b'{"vocab": {}, "merges": []}'),
    ("occam", "a.json", b'{"config": {}, "alphabet": [], "vocab": []}'),
]


@pytest.mark.parametrize(("name", "file_name", "data"), SAMPLES, ids=[row[0] for row in SAMPLES])
def test_content_decides_and_then_the_name(name, file_name, data):
    assert table.identify(File(data, file_name=file_name), lodestar.Limits()).name == name


def test_importing_lodestar_imports_no_other_formats_code():
    code = "import sys, lodestar; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    others = [row for row in table.FORMATS if row is not table.TOKENIZER_JSON]
    assert [row.name for row in others if f"lodestar.formats.{row.reader}" in loaded] == []


def test_the_manual_names_each_format_and_pattern():
    page = (Path(__file__).parents[2] / "docs/formats.md").read_text(encoding="utf-8")
    names = [*(row.name for row in table.FORMATS), *table.FILE_NAMES, *patterns.NAMED]
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("given", "pattern"),
    [
        *((name, patterns.LLAMA3) for name in ("llama-3", "Llama3.1", "LLAMA_3", "cl100k_base")),
        *((name, patterns.GPT2) for name in ("gpt-2", "r50k_base", "p50k_edit")),
        ("o200k_base", patterns.O200K),
        *((source, source) for source in (r"\w+", ".", "a|b", " ")),
    ],
)
def test_a_name_or_a_regular_expression(given, pattern):
    assert patterns.resolve(given) == pattern


@pytest.mark.parametrize("given", ["lama3", "gpt-5.1", "openai/gpt2", ""])
def test_an_unknown_name_is_refused(given):
    with pytest.raises(lodestar.Refusal, match="no known name"):
        patterns.resolve(given)
