"""Every kind of file that we read, as editors save it and as failed downloads leave it."""

import gzip
import json
from functools import cache

import pytest

import lodestar
from lodestar.editing.numbering import id_map_bytes, read_id_map
from lodestar.formats.saving import contents
from lodestar.packing.layout import FORMAT
from lodestar.parity.frozen import read_frozen
from lodestar.train.counts import WordCounts
from tests.support import corpora
from tests.support.shapes import frozen_path, shape_path

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"
HTML = b'<!DOCTYPE html>\n<html lang="en">\n<body>Not found</body>\n</html>\n'


def encoded(path):
    return lodestar.load(path).encode("The fox, 12 é").ids


def documents(path):
    return [text for text in corpora.read(path, documents="lines") if text.strip()]


def piece_list(shape, name):
    return dict(zip((name, f"{name}.recipe.json"), contents(_spec(shape), name), strict=True))


def _spec(shape):
    return lodestar.load(shape_path(shape)).spec


@cache
def folders():
    """Sets of sound files, each with what reads the first of them."""
    two_files = {
        "vocab.json": b'{"T": 0, "h": 1, "Th": 2}\n',
        "merges.txt": b"#version: 0.2\nT h\n",
    }
    config = {"tokenizer_config.json": b'{"tokenizer_class": "GPT2Tokenizer"}\n'}
    cases = json.loads(gzip.decompress(frozen_path("word-level").read_bytes()))
    return [
        (encoded, {"tokenizer.json": shape_path("llama2").read_bytes()}),
        (encoded, two_files | config),
        (encoded, piece_list("llama3", "a.tiktoken")),
        (encoded, piece_list("bert", "vocab.txt")),
        (encoded, piece_list("t5", "a.spm")),
        (read_frozen, {"frozen.json": json.dumps(cases).encode() + b"\n"}),
        (read_id_map, {"id_map.json": id_map_bytes({3: 1}, 2)}),
        (
            lambda path: FORMAT.parse(path.read_bytes(), path),
            {"manifest.json": json.dumps(FORMAT.stamp).encode()},
        ),
        (documents, {"corpus.jsonl": b'{"text": "a"}\n{"text": "b"}\n'}),
        (documents, {"corpus.txt": b"a\nb\n"}),
    ]


TEXT_FILES = ["tokenizer.json", "vocab.json", "merges.txt", "tokenizer_config.json", "a.tiktoken"]
TEXT_FILES += ["vocab.txt", "a.spm", "a.spm.recipe.json", "frozen.json", "id_map.json"]
TEXT_FILES += ["manifest.json", "corpus.jsonl", "corpus.txt"]


def read_with(folder, name, change=bytes, rename=str):
    read, files = next(pair for pair in folders() if name in pair[1])
    folder.mkdir()
    for each, data in files.items():
        (folder / rename(each)).write_bytes(change(data) if each == name else data)
    found = read(folder / rename(next(iter(files))))
    return [text.strip() for text in found] if read is documents else found


@pytest.mark.parametrize("name", TEXT_FILES)
def test_a_bom_crlf_blank_lines_and_an_upper_case_name_change_nothing(tmp_path, name):
    def saved(data):
        return b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n\r\n"

    clean = read_with(tmp_path / "clean", name)
    assert clean
    assert read_with(tmp_path / "saved", name, saved, str.upper) == clean


@pytest.mark.parametrize("name", TEXT_FILES)
def test_utf16_gives_the_clean_result_or_is_named(tmp_path, name):
    try:
        found = read_with(tmp_path / "saved", name, lambda data: data.decode().encode("utf-16"))
    except ValueError as error:
        assert "UTF-16" in str(error)
    else:
        assert found == read_with(tmp_path / "clean", name)


def test_merges_with_bare_carriage_returns_are_not_one_long_comment(tmp_path):
    found = read_with(tmp_path / "saved", "merges.txt", lambda data: data.replace(b"\n", b"\r"))
    assert found == read_with(tmp_path / "clean", "merges.txt")


IMPOSTORS = pytest.mark.parametrize(
    ("page", "cause"), [(LFS, "Git LFS"), (HTML, "HTML")], ids=["lfs", "html"]
)


@IMPOSTORS
@pytest.mark.parametrize("name", TEXT_FILES)
def test_what_was_downloaded_in_place_of_a_text_file_is_named(tmp_path, name, page, cause):
    if (name, cause) == ("corpus.txt", "HTML"):  # A corpus may well be HTML.
        assert read_with(tmp_path / "a", name, lambda _: page) == page.decode().splitlines()
        return
    with pytest.raises(ValueError, match=cause):
        read_with(tmp_path / "a", name, lambda _: page)


@IMPOSTORS
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("tokenizer.model", encoded),
        ("a.gguf", encoded),
        ("a.json.gz", encoded),
        ("a.parquet", documents),
        ("a.jsonl.gz", documents),
        ("a.counts", WordCounts.load),
    ],
)
def test_what_was_downloaded_in_place_of_a_binary_file_is_named(tmp_path, name, read, page, cause):
    (tmp_path / name).write_bytes(page)
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / name)
