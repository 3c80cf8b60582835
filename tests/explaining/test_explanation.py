import json

import pytest
import tokenizers
from typer.testing import CliRunner

import lodestar
from lodestar.cli.application import build
from lodestar.web.rendering import towers
from tests.support import audited as a
from tests.support.letters import byte_level_file, ours
from tests.support.shapes import SHAPE_PATHS

TEXT = "The  Keeper's café\u200b 日本\n</s>"


@pytest.mark.parametrize("path", SHAPE_PATHS, ids=lambda path: path.stem)
def test_the_explanation_ends_in_the_oracles_encoding(path):
    oracle = tokenizers.Tokenizer.from_file(str(path))
    expected, shown = oracle.encode(TEXT), lodestar.explain(path, TEXT)
    assert (list(shown.ids), list(shown.offsets)) == (expected.ids, expected.offsets)
    assert shown.decoded == oracle.decode(expected.ids, skip_special_tokens=False)
    own = [at for at, inserted in zip(shown.ids, shown.inserted, strict=True) if not inserted]
    assert [token.id for word in shown.words for token in word.tokens] == own
    assert "\u200b" not in str(shown) + shown.to_html()


def test_the_terminal_shows_each_stage_each_merge_and_stray_bytes():
    shown = lodestar.explain(ours(byte_level_file(normalizer={"type": "Lowercase"})), "ABC é<s>")
    assert str(shown).splitlines() == [
        "text",
        '  "ABC é<s>"',
        "added tokens",
        '  "ABC é" "<s>"(id 0)',
        "normalizer: Lowercase",
        '  "abc é" "<s>"(id 0)',
        "pre-tokenizer: ByteLevel",
        '  "abc" "ĠÃ©" "<s>"(id 0)',
        "model: byte-level BPE",
        '  "abc" -> "abc"',
        '    merge 1: "a" + "b" -> "ab"',
        '    merge 4: "ab" + "c" -> "abc"',
        '  "ĠÃ©" -> "Ġ" "Ã" "©"',
        '  "<s>"(id 0) -> "<s>"',
        "tokens: 5",
        '  264  0..3      "abc"',
        '   36  3..4      "Ġ" = " "',
        '  199  4..5      "Ã" = bytes C3, part of "é"',
        '  173  4..5      "©" = bytes A9, part of "é"',
        '    0  5..8      "<s>"',
        "decoded",
        '  "abc é<s>"',
    ]


def test_a_merge_lies_under_its_halves():
    (bricks,) = towers(lodestar.explain(ours(byte_level_file()), "abc").words[0])
    assert [tuple(brick) for brick in bricks] == [
        ("abc", 4, 1, 3, 3, 4),
        ("ab", 1, 1, 2, 2, 3),
        ("a", None, 1, 1, 1, 2),
        ("b", None, 2, 1, 1, 2),
        ("c", None, 3, 1, 1, 3),
    ]


def test_saved_settings_are_named_and_dropout_is_left_out():
    file = a.with_model(byte_level_file(padding=a.padding(3)), dropout=1.0)
    shown = lodestar.explain(ours(file), "abc")
    assert (shown.tokens, len(shown.notes)) == (("abc", "<pad>", "<pad>"), 2)


def test_an_empty_text_is_explained_and_a_huge_one_refused():
    assert "no tokens" in lodestar.explain(ours(byte_level_file()), "").to_html()
    with pytest.raises(ValueError, match="100,000"):
        lodestar.explain("builtin:demo", "a" * 100_001)


def test_the_command_prints_json_and_overwrites_only_on_request(tmp_path):
    page = tmp_path / "page.html"
    arguments = ["explain", "builtin:demo", "a\x1b[2J", "--html", str(page)]
    app, run = build(["explain"]), CliRunner().invoke
    shown = json.loads(run(app, [*arguments, "--json"]).stdout)
    assert shown["ids"] == lodestar.load("builtin:demo").encode("a\x1b[2J").ids
    assert run(app, arguments).exit_code == 2
    assert "a\\x1b[2J" in run(app, [*arguments, "--overwrite"]).stdout
    assert page.read_bytes().startswith(b"<!doctype html>")
