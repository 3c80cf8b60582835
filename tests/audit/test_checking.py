"""Refusals as findings, damaged side files, hostile templates, sources and the command."""

import codecs
import json
import subprocess
import sys
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from tests.support import audited as a
from tests.support.formats import trained_sentencepiece
from tests.support.letters import byte_level_file
from tests.support.pipelines import pipelines

BYTES = byte_level_file()
STOPS = {"eos_token_id": 1}


def rules(source, **options):
    return {finding.rule: finding for finding in lodestar.check(source, **options).findings}


def test_all_refusals_come_at_once_and_the_audit_goes_on(tmp_path):
    file = a.with_model(BYTES, dropout=0.1, colour=1) | {"decoder": {"type": "Magic"}}
    file["truncation"] = a.truncation(4) | {"stride": 9}
    report = lodestar.check(a.write_folder(tmp_path, file, config={"vocab_size": 9}))
    assert [(each.rule, each.where) for each in report.errors] == [
        ("id-beyond-vocab-size", "config.json#/vocab_size"),
        ("saved-dropout", "tokenizer.json#/model/dropout"),
        ("truncation-impossible", "tokenizer.json#/truncation"),
        ("unknown-component", "tokenizer.json#/decoder/type"),
        ("unknown-field", "tokenizer.json#/model/colour"),
    ]
    assert "decoder-mismatch" in rules(tmp_path)["not-checked"].witness["rules_skipped"]
    assert "saved-dropout" not in rules(tmp_path, allow=["saved-dropout"])


def test_refusals_are_counted_exactly(tmp_path):
    file = a.with_model(BYTES, merges=[["a", f"x{n}"] for n in range(300)])
    assert rules(a.write_folder(tmp_path, file))["merge-part-not-in-vocab"].witness["count"] == 300


def test_unreadable_added_tokens_give_no_false_errors(tmp_path):
    file = a.chat_file()
    file["added_tokens"][0]["id"] = "0"
    found = rules(a.write_folder(tmp_path, file, tokenizer_config={"eos_token": "<|end|>"}))
    assert found.keys() == {"wrong-type", "not-checked"}


def test_a_limit_is_a_finding_and_bad_json_is_a_refusal():
    data = json.dumps(BYTES).encode()
    assert rules(data, limits=lodestar.Limits(max_file_bytes=9)).keys() == {"file-too-large"}
    with pytest.raises(lodestar.Refusal, match="not-json"):
        lodestar.check(data[:-1])


@pytest.mark.parametrize(
    "data", [b"", b"{", b"[]", b"\xff\xfe{\0}\0", b"<html>", b"[" * 100_000, b"9" * 5000]
)
def test_a_damaged_config_is_an_error_and_its_fallback_is_not_trusted(tmp_path, data):
    others = {"config": STOPS, "tokenizer_config": {"chat_template": a.CHAT}}
    found = rules(a.write_folder(tmp_path, a.chat_file(), generation_config_json=data, **others))
    assert "eos-not-turn-end" not in found
    damage = found["config-invalid"]
    assert (damage.severity, damage.where) == ("error", "generation_config.json#")
    assert found["not-checked"].witness["file"] == "generation_config.json"
    assert "eos-not-turn-end" in found["not-checked"].witness["rules_skipped"]


def test_a_bom_that_stops_transformers_is_named_and_changes_nothing_else(tmp_path):
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    clean = {"config": STOPS, "chat_template_jinja": a.CHAT.encode()}
    windows = {
        "config_json": saved(json.dumps(STOPS, indent=1)),
        "chat_template_jinja": saved(a.CHAT),
    }
    found = rules(a.write_folder(tmp_path / "a", a.chat_file(), **clean))
    assert "eos-not-turn-end" in found
    marked = rules(a.write_folder(tmp_path / "b", a.chat_file(), **windows))
    assert "byte order mark" in marked.pop("config-invalid").message
    assert marked == found


def test_a_folder_in_place_of_a_file_is_not_checked(tmp_path):
    (tmp_path / "config.json").mkdir()
    assert rules(a.write_folder(tmp_path, BYTES))["not-checked"].where == "config.json#"


KEYS = st.sampled_from(
    """vocab_size text_config model_type tokenizer_class bos_token eos_token pad_token content
    eos_token_id pad_token_id add_bos_token add_prefix_space do_lower_case added_tokens_decoder 0
    clean_up_tokenization_spaces config pattern sep_token_id sep_token lang_to_id decoder
    architectures""".split()  # noqa: SIM905
)
VALUES = st.recursive(
    st.sampled_from(
        [
            None,
            True,
            -1,
            1,
            10**30,
            1.5,
            float("nan"),
            "",
            "<s>",
            "\ud800",
            "(",
            "bert",
            "GPT2Tokenizer",
        ]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=40)
@given(st.dictionaries(KEYS, VALUES, min_size=5, max_size=12))
def test_configs_of_any_shape_give_a_report(tmp_path, config):
    others = dict.fromkeys(["config", "tokenizer_config", "tekken"], config)
    report = lodestar.check(
        a.write_folder(tmp_path, a.tekken_file(r"\S+|\s"), **others), notes=True
    )
    assert json.loads(json.dumps(asdict(report), allow_nan=False))["findings"]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "limit"),
        ("{{ 'a' * 10**10 }}", "memory"),
        ("{% for a in range(99999) %}{{ 'a' * 999 }}{% endfor %}", "output"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception('no users here') }}", "no users here"),
        ("{% if %}", "Expected an expression"),
    ],
)
def test_a_template_that_does_not_render_is_not_checked(tmp_path, template, cause):
    folder = a.write_folder(tmp_path, BYTES, tokenizer_config={"chat_template": template})
    witness = rules(folder)["not-checked"].witness
    assert cause in witness["cause"]
    assert witness["rules_skipped"] == ["chat-marker-split", "double-bos", "eos-not-turn-end"]


def test_a_template_has_what_transformers_gives_it(tmp_path):
    template = """{{ strftime_now('%Y') }}{{ {'é': '<|<|'} | tojson(indent=1) }}
    {% if tools is not none %}{{ raise_exception('tools') }}{% endif %}
    {% for m in messages %}
      {% if m.role == 'user' %}{% continue %}{% endif %}
      {% generation %}{{ m.content }}{% endgeneration %}{{ eos_token }}{% break %}
    {% endfor %}"""
    settings = {"chat_template": template, "eos_token": "<|end|>"}
    found = rules(a.write_folder(tmp_path, a.chat_file(), tokenizer_config=settings, config=STOPS))
    assert found["eos-not-turn-end"].witness["token"] == "<|end|>"


@settings(max_examples=25)
@given(pipelines)
def test_whatever_load_refuses_is_an_error_finding(pipeline):
    data = json.dumps(pipeline.document).encode()
    errors = {finding.rule for finding in lodestar.check(data).errors}
    try:
        lodestar.load(data)
    except lodestar.Refusal as refusal:
        assert refusal.rule in errors


def test_only_tokenizer_json_brings_its_folder(tmp_path):
    a.write_folder(tmp_path, BYTES, config={"vocab_size": 9}, other=BYTES | {"version": "2"})
    assert "id-beyond-vocab-size" in rules(tmp_path / "tokenizer.json")
    assert [each.where for each in lodestar.check(tmp_path / "other.json").errors] == [
        "other.json#/version"
    ]


def run_check(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "lodestar", "check", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, encoding="utf-8", timeout=60)


def test_the_command_exits_by_severity_and_keeps_escapes_from_the_terminal(tmp_path):
    a.write_folder(tmp_path / "bad", BYTES, tokenizer_config={"eos_token": "\x1b[2J\x9b"})
    bad = run_check(tmp_path / "bad")
    assert bad.returncode == 1
    assert "error: config-token-mismatch" in bad.stdout
    assert not {"\x1b", "\x9b"} & set(bad.stdout)
    imported = {line.split("|")[-1].strip() for line in bad.stderr.splitlines()}
    assert not imported & {"tokenizers", "transformers"}

    good = run_check(a.write_folder(tmp_path / "good", BYTES), "--json", "--notes")
    assert good.returncode == 0
    ((first, *_),) = json.loads(good.stdout).values()
    assert list(first) == ["rule", "severity", "where", "message", "witness"]
    assert run_check(tmp_path / "absent").returncode == 2


def test_the_command_shortens_a_run_of_padding_or_of_one_word(tmp_path):
    file = BYTES | {"padding": a.padding(128), "truncation": a.truncation(128)}
    lines = run_check(a.write_folder(tmp_path, file)).stdout.splitlines()
    assert {"    ids: [101, 2, 2, … 2]", "    length: 128", '    text: "a a a …"'} <= set(lines)


def test_notes_of_what_is_by_design_come_only_on_request(tmp_path):
    a.write_folder(tmp_path, a.bert_file(), config={"vocab_size": 999})
    assert not rules(tmp_path)
    assert rules(tmp_path, notes=True).keys() == {
        "ids-without-token",
        "lossy-round-trip",
        "special-token-injectable",
    }


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("", 1),
        ("--ignore id-beyond-vocab-size", 0),
        ("--ignore id-beyond-vocab-size --fail-on warning", 1),
        ("--ignore id-beyond-vocab-size --ignore truncation-on --fail-on warning --notes", 0),
        ("--ignore truncation-on --ignore wrong-type --fail-on warning", 1),
        ("--ignore id-beyond-vocab", 2),
        ("--fail-on note", 2),
    ],
)
def test_a_job_chooses_what_fails_it(tmp_path, arguments, code):
    a.write_folder(tmp_path, byte_level_file(truncation=a.truncation(9)), config={"vocab_size": 9})
    assert run_check(tmp_path, *arguments.split()).returncode == code


def test_a_refusal_can_be_ignored_and_a_misspelt_rule_cannot(tmp_path):
    a.write_folder(tmp_path, BYTES | {"decoder": 7})
    assert rules(tmp_path, ignore="wrong-type").keys() == {"not-checked"}
    with pytest.raises(ValueError, match="Did you mean wrong-type"):
        rules(tmp_path, ignore=["wrong_type"])


def test_the_control_pieces_of_a_sentencepiece_model_are_not_unreachable(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(trained_sentencepiece(model_type="bpe"))
    assert "unreachable-tokens" not in [each.rule for each in lodestar.check(tmp_path).findings]
