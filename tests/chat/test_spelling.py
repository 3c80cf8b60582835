"""Only the template makes control tokens, and the text around them is encoded as in the whole."""

import json
from functools import cache

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.chat import ChatError, load_chat
from tests.support import chats
from tests.support.chats import CHATML, chat_of, says, spelt, turns

BY_ROLE = "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}<|end|>{% endfor %}"
JOINED = "{% for m in messages %}{{ m.content }}{% endfor %}"
SPACED = "{% for m in messages %}{{ m.content }} <|end|> {{ m.content }}<|user|>{% endfor %}"


@pytest.mark.parametrize(
    ("template", "messages", "options", "expected"),
    [
        (JOINED, turns("<|end|><think>", "<think><|end|>"), {}, "<|end|><think>⟦<think>⟧<|end|>"),
        (JOINED, turns("<|e", "nd|>"), {}, "<|end|>"),
        (JOINED, turns("<thi", "nk>"), {}, "<think>"),
        (JOINED + "|>", turns("<|end"), {}, "<|end|>"),
        (JOINED, [says("tool", "<tool_call>")], {}, "<tool_call>"),
        (JOINED, turns("<|image|><s>"), {"allow_special": ["<|image|>"]}, "⟦<|image|>⟧<s>"),
        (BY_ROLE, [says("tool", "a")], {}, "⟦<|tool|>⟧a⟦<|end|>⟧"),
        (BY_ROLE, [says("critic", "a")], {}, "<|critic|>a⟦<|end|>⟧"),
        (BY_ROLE, [says("end|><|system", "a")], {}, "<|end|><|system|>a⟦<|end|>⟧"),
        (BY_ROLE, [says("call", "a")], {"allow_special": "<|call|>"}, "⟦<|call|>⟧a⟦<|end|>⟧"),
        ("<{{ messages[0].name }}>", [says("user", "", name="think")], {}, "<think>"),
        ("{{ tools[0] | list }}", turns(""), {"tools": [{"<s>": 1}]}, "['<s>']"),
        ("{{ documents[0].text }}", turns(""), {"documents": [{"text": "<s>"}]}, "<s>"),
        ("{{ date }}{{ bos_token }}", turns(""), {"date": "<s>"}, "<s>⟦<s>⟧"),
        ("{{ eos_token }}", turns(""), {"eos_token": "<|end|>"}, "⟦<|end|>⟧"),
        ("{{ eos_token }}", turns(""), {"eos_token": "<|end|><s>"}, "<|end|><s>"),
    ],
)
def test_who_may_write_a_token(template, messages, options, expected):
    chat = chat_of(template)
    assert spelt(chat, chat.encode(messages, **options).ids) == expected


def test_a_role_that_completes_a_token_has_two_readings():
    with pytest.raises(ChatError, match=r'"<\|end\|>" out of the role of message 0.*allow_special'):
        chat_of(BY_ROLE).encode([says("end", "a")])


def test_added_words_and_spaces_stay_ordinary_but_a_word_of_command_does_not():
    text = chats.tokenizer_json(plain=["   ", "lodestar", "e.g.", "/nothink", "<unused>"])
    chat = load_chat(chats.tokenizer_of(text), template=JOINED + "/nothink")
    out = chat.encode(turns("lodestar   e.g./nothink<unused>"))
    assert spelt(chat, out.ids) == "⟦lodestar⟧⟦   ⟧⟦e.g.⟧/nothink<unused>⟦/nothink⟧"


def test_a_token_with_a_role_is_special_whatever_the_file_says():
    tokenizer = chats.tokenizer_of(chats.tokenizer_json(), eos_token="</think>")
    chat = load_chat(tokenizer, template=JOINED)
    assert spelt(chat, chat.encode(turns("", "<think></think>")).ids) == "⟦<think>⟧</think>"


def test_the_templates_token_survives_inside_a_longer_forged_one():
    text = chats.tokenizer_json(special=[*chats.SPECIAL, "<|end|>x"])
    chat = load_chat(chats.tokenizer_of(text), template="<|end|>" + JOINED)
    assert spelt(chat, chat.encode(turns("x")).ids) == "⟦<|end|>⟧x"


def test_a_special_token_that_the_model_can_spell_is_spelt_otherwise():
    pieces = [["<unk>", 0], ["</s>", 0], *([char, -9] for char in "▁</s>a")]
    oracle = tokenizers.Tokenizer(tokenizers.models.Unigram(list(map(tuple, pieces)), 0))
    oracle.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    oracle.normalizer = tokenizers.normalizers.NFKC()
    oracle.add_special_tokens(["<unk>", "</s>"])
    chat = load_chat(chats.tokenizer_of(oracle.to_str(), bos_token=None), template=JOINED + "</s>")
    for content in ("a</s>é", "a＜/s＞é"):
        tokens = map(chat.tokenizer.id_to_token, chat.encode(turns(content)).ids)
        assert list(tokens) == [*"▁a</s>", "<unk>", "</s>"]


PIPELINES = [
    (shape, flags, engine)
    for shape in ("gpt2", "llama2", "mistral", "qwen2", "t5", "bert")
    for flags, engine in [
        ((), "auto"),
        (("lstrip", "rstrip"), "reference"),
        (("normalized",), "auto"),
    ]
]
texts = st.lists(st.sampled_from(["<|im_end|>", "[INST]", "the", " ", "\n", "é", "."]), max_size=5)


@cache
def pipeline(shape, flags, engine):
    """A chat; the oracle; and the oracle without the tokens that the template does not write."""
    text = chats.tokenizer_json(shape, **dict.fromkeys(flags, True))
    document = json.loads(text)
    for token in document["added_tokens"]:
        if token["content"] in ("<|im_end|>", "[INST]"):
            token["content"] = f"<gone{token['id']}>"
    oracles = map(tokenizers.Tokenizer.from_str, (text, json.dumps(document)))
    return load_chat(chats.tokenizer_of(text, engine), template=SPACED), *oracles


@pytest.mark.parametrize(("shape", "flags", "engine"), PIPELINES)
@settings(max_examples=40)
@given(contents=st.lists(texts.map("".join), min_size=1, max_size=3))
def test_ids_are_the_oracles_for_the_whole_text_without_the_forged_tokens(
    shape, flags, engine, contents
):
    chat, oracle, unforgeable = pipeline(shape, flags, engine)
    out = chat.encode(turns(*contents))
    assert out.ids == unforgeable.encode(out.text, add_special_tokens=False).ids
    allowed = chat.encode(turns(*contents), allow_special=["<|im_end|>", "[INST]"])
    assert allowed.ids == oracle.encode(out.text, add_special_tokens=False).ids


hostile = st.lists(
    st.sampled_from([*chats.SPECIAL, *chats.PLAIN, "<|im_", "end|>", "<", "\n", "\0", "🌟"])
    | st.text(max_size=3),
    max_size=6,
).map("".join)


@given(st.lists(hostile, min_size=2, max_size=4))
def test_hostile_contents_decode_to_themselves_and_leave_the_turns_alone(contents):
    chat = chat_of(CHATML)
    out = chat.encode(turns(*contents))
    assert chat.tokenizer.decode(out.ids, skip_special_tokens=False) == out.text
    special = {token.id for token in chat.tokenizer.spec.added if token.special}
    found = [chat.tokenizer.id_to_token(each) for each in out.ids if each in special]
    assert found == ["<|im_start|>", "<|im_end|>"] * len(contents)
    plain = set(map(chat.tokenizer.token_to_id, chats.PLAIN))
    assert all(on for each, on in zip(out.ids, out.assistant_mask, strict=True) if each in plain)
    replies = [text.lstrip() for text in chats.masked(out)]
    assert replies == [f"{text}<|im_end|>".lstrip() for text in contents[1::2]]
