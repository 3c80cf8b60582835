"""`diff`'s verdict on chat templates."""

import json
from dataclasses import asdict

import pytest

import lodestar
from tests.support import chats
from tests.support.chats import CHATML

TEXT = chats.tokenizer_json()


def checkpoint(template, **config):
    return chats.tokenizer_of(TEXT, chat_template=template, **config)


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        (CHATML, "identical"),
        ("{# a note #}" + CHATML.replace("{% for", "{%-  for"), "equivalent"),
        (CHATML.replace("m.role", "m['role']"), "undecided"),
        (None, "missing"),
    ],
)
def test_templates_without_a_witness_leave_the_verdict_alone(other, verdict):
    report = lodestar.diff(checkpoint(CHATML), checkpoint(other))
    assert (report.verdict, report.chat.verdict) == ("identical", verdict)
    assert f"chat templates:\n  {verdict}" in str(report)


@pytest.mark.parametrize(
    "other",
    [
        "{{ bos_token }}" + CHATML,
        CHATML.replace("m.content", "m.content | trim"),
        CHATML + "{{ '<think>' if enable_thinking }}",
        CHATML + "{{ '<think>' if '/deep' in messages[-1].content }}",
        CHATML + "{{ tools | tojson if tools }}",
        CHATML + "{{ raise_exception('no') if messages[0].role == 'system' }}",
        [{"name": "default", "template": CHATML}, {"name": "rag", "template": "{{ documents }}"}],
        "{% if %}",
        "{{ 'a' * 10**10 }}",
    ],
)
def test_a_conversation_shows_a_difference(other):
    a, b = checkpoint(CHATML), checkpoint(other)
    report = lodestar.diff(a, b)
    assert (report.verdict, report.stage) == ("different", "chat_template")
    assert json.loads(report.witness) == report.chat.witness == asdict(report)["chat"]["witness"]
    assert report.witness in str(report)
    assert report.chat.a.ids != report.chat.b.ids
    for tokenizer, side in ((a, report.chat.a), (b, report.chat.b)):
        if side.error is None:
            chat = lodestar.load_chat(tokenizer, template=report.chat.template)
            assert chat.encode(**report.chat.witness).ids == side.ids
    assert lodestar.diff(a, b, ignore=["template"]).verdict == "identical"


def test_the_tokens_that_a_template_is_given_count_if_it_reads_them():
    for template, verdict in ((CHATML, "identical"), (CHATML + "{{ eos_token }}", "different")):
        sides = checkpoint(template), checkpoint(template, eos_token="<|end|>")
        assert lodestar.diff(*sides).chat.verdict == verdict


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("tokenizer_config.json", b'{"eos_token'),
        ("tokenizer_config.json", b'{"eos_token": 5}'),
        ("generation_config.json", b"{"),
        ("chat_template.jinja", b"\xff"),
    ],
)
def test_a_damaged_file_is_named_and_leaves_the_tokenizers_verdict(tmp_path, name, data):
    for side, template in (("a", CHATML), ("b", CHATML + "{{ '' }}")):
        (tmp_path / side).mkdir()
        (tmp_path / side / "tokenizer.json").write_text(TEXT)
        (tmp_path / side / "chat_template.jinja").write_text(template)
    (tmp_path / "b" / name).write_bytes(data)
    report = lodestar.diff(tmp_path / "a", tmp_path / "b")
    assert (report.verdict, report.chat.verdict, report.chat.a) == ("identical", "unreadable", None)
    assert f"B: {name}: " in str(report)
