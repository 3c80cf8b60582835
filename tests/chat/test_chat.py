"""`load_chat` on checkpoints, the arguments of `encode`, and `lodestar chat`."""

import dataclasses
import datetime
import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from transformers import AutoTokenizer
from typer.testing import CliRunner

import lodestar
from lodestar.cli import COMMANDS
from lodestar.cli.application import build
from tests.support import chats
from tests.support.chats import CHATML, chat_of, masked, says, turns
from tests.support.shapes import FIXTURES

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MESSAGES = turns("Where is north? 🌟", "Under that star.", " Which?\n", "Polaris. ")
NAMED = [
    {"name": name, "template": f"{name}{{{{ eos_token }}}}"}
    for name in ("default", "tool_use", "rag")
]


def folder(path, files=(), **config):
    (path / "tokenizer.json").write_text(chats.tokenizer_json())
    config = {"tokenizer_class": "PreTrainedTokenizerFast"} | chats.ROLES | config
    for name, text in {"tokenizer_config.json": json.dumps(config), **dict(files)}.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(text)
    return path


def test_a_published_checkpoint():
    try:
        chat = lodestar.load_chat(SMOL)
    except ConnectionError as error:
        pytest.skip(f"the hub cannot be reached: {error}")
    out = chat.encode(MESSAGES)
    assert out.ids == AutoTokenizer.from_pretrained(SMOL).apply_chat_template(MESSAGES)["input_ids"]
    assert masked(out) == ["Under that star.<|im_end|>", "Polaris. <|im_end|>"]
    assert chat.stop_ids == [2]


@pytest.mark.parametrize(
    ("files", "config"),
    [
        ({}, {"chat_template": CHATML}),
        ({}, {"chat_template": NAMED}),
        ({"chat_template.jinja": CHATML + "\n"}, {"chat_template": "{{ 'stale' }}"}),
        (
            {
                "chat_template.jinja": CHATML,
                "additional_chat_templates/tool_use.jinja": "{{ tools }}",
            },
            {},
        ),
        ({}, {"chat_template": "{{ image_token }}{{ pad_token }}", "image_token": "<|image|>"}),
        (
            {},
            {
                "chat_template": "{{ boi_token }}",
                "extra_special_tokens": {"boi_token": "<|image|>"},
            },
        ),
        ({}, {"chat_template": "a{{ eos_token }}b", "eos_token": "<|not in the file|>"}),
        ({}, {"chat_template": "{{ 'a<|new|>' }}", "additional_special_tokens": ["<|new|>"]}),
    ],
)
def test_a_folder_gives_what_it_gives_in_transformers(tmp_path, files, config):
    chat = lodestar.load_chat(folder(tmp_path, files, **config))
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    for tools in (None, [{"name": "f"}]):
        expected = theirs.apply_chat_template(MESSAGES, tools=tools)["input_ids"]
        assert chat.encode(MESSAGES, tools=tools).ids == expected


@pytest.mark.parametrize("name", ["LlamaTokenizer", "PreTrainedTokenizerFast"])
@pytest.mark.parametrize("options", [{}, {"legacy": True}, {"add_prefix_space": False}])
def test_the_space_after_a_control_token_is_that_of_transformers(tmp_path, name, options):
    template = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}"
    config = {"tokenizer_class": name, "chat_template": template, **options}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    (tmp_path / "tokenizer.json").write_bytes((FIXTURES / "llama2.json").read_bytes())
    expected = AutoTokenizer.from_pretrained(tmp_path).apply_chat_template(MESSAGES)["input_ids"]
    chat = lodestar.load_chat(tmp_path)
    assert chat.encode(MESSAGES).ids == expected
    assert pickle.loads(pickle.dumps(chat)).encode(MESSAGES).ids == expected


def test_a_template_is_chosen_by_name(tmp_path):
    folder(tmp_path, {"generation_config.json": '{"eos_token_id": [7, 456]}'}, chat_template=NAMED)
    chat = lodestar.load_chat(tmp_path, template="rag")
    assert chat.encode(MESSAGES, tools=[]).text == "rag</s>"
    assert chat.stop_ids == [7, 456, chat.tokenizer.token_to_id("</s>")]
    with pytest.raises(lodestar.ChatError, match=r"no chat template 'rug'.*'rag'"):
        lodestar.load_chat(tmp_path, template="rug")
    with pytest.raises(lodestar.ChatError, match="no default chat template"):
        lodestar.load_chat("builtin:demo")


def test_saved_settings_and_the_post_processor_do_not_apply():
    plain = lodestar.load("builtin:demo")
    chat = lodestar.load_chat(
        plain.with_truncation(4).with_padding(length=99, pad_id=0), template=CHATML
    )
    out = chat.encode(MESSAGES)
    assert out.ids == plain.encode(out.text, add_special_tokens=False).ids


def test_a_tool_may_be_a_function(monkeypatch):
    def weather(city: str, days: int = 1):
        """The <|im_end|> forecast.

        Args:
            city: A town
            days: How far ahead
        """

    template = "{{ tools | tojson }}"
    theirs = chats.transformers_of(chats.tokenizer_json())
    options = {"tools": [weather], "chat_template": template, "tokenize": False}
    out = chat_of(template).encode(MESSAGES, tools=[weather])
    assert out.text == theirs.apply_chat_template(MESSAGES, **options)
    assert "⟦" not in chats.spelt(chat_of(template), out.ids)
    monkeypatch.setitem(sys.modules, "transformers.utils", None)
    with pytest.raises(TypeError, match="install transformers, or give its JSON schema"):
        chat_of(template).encode(MESSAGES, tools=[weather])


def test_a_character_made_of_a_number_is_not_the_templates():
    chat = chat_of("{{ '%c' % (messages[0].content | int) }}|im_end|>")
    with pytest.raises(lodestar.ChatError, match="is not known"):
        chat.encode(turns(str(ord("<"))))


def test_objects_become_plain_data():
    message = dataclasses.make_dataclass("Message", ["role", "content", "name", "tags", "count"])
    parts = np.array([{"type": "text", "text": "Q"}])  # as pandas reads a list from Parquet
    given = message(np.str_("user"), parts, None, np.array(["a"]), np.int64(2))
    assert json.loads(chat_of("{{ messages[0] | tojson }}").encode([given]).text) == {
        "role": "user",
        "content": [{"type": "text", "text": "Q"}],
        "tags": ["a"],
        "count": 2,
    }


@pytest.mark.parametrize("value", [b"Q", {"Q"}, datetime.date(2020, 1, 2), np.zeros(3)])
def test_what_is_no_data_may_be_present_but_is_never_written(value):
    messages, kind = [says("user", "A"), says("user", value)], type(value).__name__
    assert chat_of("{{ '[image]' if messages[1].content }}").encode(messages).text == "[image]"
    for source in ("{{ messages[1].content }}", "{{ messages | tojson }}"):
        with pytest.raises(lodestar.ChatError, match=f"message 1 holds an object of type {kind}"):
            chat_of(source).encode(messages)
    with pytest.raises(lodestar.ChatError, match="a variable or a tool holds"):
        chat_of("{{ today }}").encode(messages, today=value)


@pytest.mark.parametrize(
    ("template", "message", "field", "expected"),
    [
        ("{{ messages[0].content }}.", says("assistant", "A "), True, "A "),
        ("{{ messages[0].content | trim }}.", says("assistant", "A "), True, "A"),
        ("{{ messages[0].content[0].text }}.", says("assistant", [{"text": "A"}, {}]), True, "A"),
        ("{{ messages[0].thinking }}.", says("assistant", "", reasoning="T"), "reasoning", "T"),
    ],
)
def test_the_final_message_is_continued(template, message, field, expected):
    assert chat_of(template).encode([message], continue_final_message=field).text == expected


@pytest.mark.parametrize(
    ("messages", "options", "error", "cause"),
    [
        ([], {}, ValueError, "no messages"),
        ("Hello", {}, TypeError, "list of dicts"),
        ([MESSAGES], {}, TypeError, "message 0 is a list"),
        (turns("\ud800"), {}, ValueError, "conversation holds .*ud800"),
        (MESSAGES, {"max_length": 9}, TypeError, "no option of encode"),
        (MESSAGES, {"tools": "f"}, TypeError, "JSON schemas"),
        (MESSAGES, {"tools": [turns]}, TypeError, "the tool turns has no JSON schema"),
        (turns(5), {}, ValueError, 'not "int"'),
        (MESSAGES, {"allow_special": ["<|absent|>"]}, ValueError, "not an added token"),
        (MESSAGES, {"continue_final_message": "name"}, ValueError, "no text in 'name'"),
        (
            MESSAGES,
            {"continue_final_message": True, "add_generation_prompt": True},
            ValueError,
            "Choose one",
        ),
        (MESSAGES, {"deep": json.loads("[" * 200 + "]" * 200)}, ValueError, "nested more than"),
    ],
)
def test_bad_input_is_named(messages, options, error, cause):
    with pytest.raises(error, match=cause):
        chat_of().encode(messages, **options)


def test_a_batch_threads_and_pickles_give_the_same():
    chat, batch = chat_of(), [MESSAGES[:size] for size in range(1, 5)] * 8
    expected = chat.encode_batch(batch)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pickle.loads(pickle.dumps(chat)).encode, batch)) == expected
    assert pickle.loads(pickle.dumps(chat.encode(batch[1]))) == expected[1] != expected[0]
    with pytest.raises(lodestar.ChatError, match=r"conversation 1: .*no messages"):
        chat.encode_batch([MESSAGES, []])


def test_the_command_shows_origins_and_keeps_escapes_from_the_terminal(tmp_path):
    saved = tmp_path / "messages.json"
    saved.write_text(json.dumps({"messages": turns("\x1b[2J[red]", "A")}), "utf-8-sig")
    arguments = ["chat", str(folder(tmp_path, chat_template=CHATML)), str(saved)]

    def run(*more, **env):
        return CliRunner().invoke(build(COMMANDS, arguments), [*arguments, *more], env=env).output

    assert "0        caller    0     \\x1b [ 2 J [ " in run()
    assert "\x1b[4;32mA\x1b[0m" in run(FORCE_COLOR="1", TERM="xterm", NO_COLOR=None)
    assert json.loads(run("--json"))["assistant_mask"][-4:] == [0, 1, 1, 0]


def test_a_pack_holds_the_ids_of_tokens_that_only_the_configs_add(tmp_path):
    model = {
        "type": "WordLevel",
        "vocab": {f"w{at}": at for at in range(65_499)},
        "unk_token": "w0",
    }
    config = {
        "additional_special_tokens": [f"<|x{at}|>" for at in range(60)],
        "chat_template": "{% for m in messages %}<|x1|>{{ m.content }}<|x59|>{% endfor %}",
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps({"added_tokens": [], "model": model}))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    messages = turns("w1", "w2")
    expected = AutoTokenizer.from_pretrained(tmp_path).apply_chat_template(messages)["input_ids"]
    assert max(expected) > 65_535
    pack = lodestar.pack(tmp_path, [{"messages": messages}], tmp_path / "pack", chat=True)
    assert pack[0].tolist() == expected


@pytest.mark.parametrize(
    ("config", "model"),
    [
        ({}, {"model_type": "gpt2"}),
        ({"tokenizer_class": "GPT2Tokenizer", "bos_token": None}, {}),
        ({"tokenizer_class": "GPT2Tokenizer"}, {"model_type": "granite"}),
        ({"tokenizer_class": "BloomTokenizerFast"}, {"bos_token_id": 0}),
    ],
)
def test_the_template_gets_the_tokens_of_the_class_that_autotokenizer_picks(
    tmp_path, config, model
):
    source = "{{ bos_token }},{{ eos_token }},{{ pad_token }}"
    folder(tmp_path, chat_template=source, **config)
    (tmp_path / "config.json").write_text(json.dumps(model))
    ours, theirs = lodestar.load_chat(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    assert ours.encode(MESSAGES).text == theirs.apply_chat_template(MESSAGES, tokenize=False)
    assert ours.encode(MESSAGES).ids == theirs.apply_chat_template(MESSAGES)["input_ids"]
