"""Masks and message indices, on templates with each habit that is met in the wild."""

from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lodestar.chat import ChatError, load_chat
from lodestar.chat.template import Template
from tests.support.chats import (
    CHATML,
    call,
    chat_of,
    masked,
    says,
    small_tokenizer,
    spelt,
    tokenizer_json,
    tokenizer_of,
    turns,
)


def each(body, prompt="<|assistant|>", after=""):
    """A template that writes the body for each message `m`, whose content is `c`."""
    loop = "{% for m in messages %}{% set c = m.content %}" + body + "{% endfor %}"
    return loop + "{% if add_generation_prompt %}" + prompt + "{% else %}" + after + "{% endif %}"


HEAD = "<|{{ m.role }}|>"
PLAIN = each(HEAD + "{{ c }}<|end|> ")
CALLS = "{% for t in m.tool_calls %}<tool_call>{{ t.function | tojson }}</tool_call>{% endfor %}"
WITH_CALLS = each(HEAD + "{{ c }}" + CALLS + "{{ '<|call|>' if m.tool_calls else '<|end|>' }} ")
OPEN = each(HEAD + "{{ c }}" + CALLS)
LAST_DIFFERS = each(
    HEAD + "{{ c }}{{ '</s>' if loop.last and not add_generation_prompt else '<|end|>' }}"
)
DROPS_THOUGHTS = each(
    HEAD + "{{ c if loop.last else c.split('</think>')[-1] }}<|end|>", "<|assistant|><think>"
)
INST = (
    "<s>{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}[INST]"
    "{{ messages[0].content + ' ' if loop.revindex <= 2 and messages[0].role == 'system' }}"
    "{{ m.content }}[/INST]{% else %}{{ m.content }}</s>{% endif %}{% endfor %}"
)
WORDS = each("{{ m.role | upper }}: {{ c }}\n\n", "ASSISTANT:")
SWITCHED = each(
    HEAD + "{{ '<think></think>' if m.role == 'assistant' }}{{ c }}<|end|>",
    "<|assistant|>{{ '<think></think>' if '/quick' in messages[-1].content }}",
)
TURN = (
    "<|im_start|>{{ m.role }}:{% if m.role == 'assistant' %}<think>{{ c }}" + CALLS + "</think>"
    "{% else %}{{ c }}{% endif %}<|im_end|>"
)
UNASKED = each(TURN, "") + "<|im_start|>assistant:"
REMINDS = (
    each(TURN, "") + "<|im_start|>system:Be brief.<|im_end|>" + each("", "<|im_start|>assistant:")
)
CALLING = [
    says("user", "Q"),
    says("assistant", "So", tool_calls=[call(0, "f", {"n": 1})]),
    says("tool", "R"),
    says("assistant", "A"),
]
CALLED = 'So<tool_call>{"name": "f", "arguments": {"n": 1}}</tool_call>'
FOUR = turns("Q", "A", "R", "B")

CASES = {
    "plain": (PLAIN, FOUR, ["A<|end|>", "B<|end|>"]),
    "replies that are like the questions": (PLAIN, turns("A", "A", "A"), ["A<|end|>"]),
    "empty texts": (PLAIN, turns("", "", "", ""), ["<|end|>", "<|end|>"]),
    "a greeting first": (PLAIN, FOUR[1:], ["A<|end|>", "B<|end|>"]),
    "two replies in a row": (PLAIN, [*FOUR[:2], FOUR[3]], ["A<|end|>", "B<|end|>"]),
    "calls": (WITH_CALLS, CALLING, [CALLED + "<|call|>", "A<|end|>"]),
    "the next role ends a turn": (
        OPEN,
        CALLING + FOUR[2:],
        [CALLED + "<|tool|>", "A<|user|>", "B"],
    ),
    "and the reply is only a dropped thought": (
        each(
            HEAD
            + "{{ '<think>%s</think>' % (m.thinking if loop.last) if loop.index is even }}{{ c }}"
        ),
        [FOUR[0], says("assistant", "", thinking="T"), FOUR[2]],
        ["<think></think><|user|>"],
    ),
    "the last turn ends otherwise": (LAST_DIFFERS, FOUR, ["A<|end|>", "B</s>"]),
    "an end of text after all": (
        each(HEAD + "{{ c }}<|end|>", after="</s>"),
        FOUR,
        ["A<|end|>", "B<|end|>"],
    ),
    "the prompt is always there": (
        "{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.content }}<|im_end|>{% endfor %}"
        "<|im_start|>assistant:",
        FOUR,
        ["A<|im_end|>", "B<|im_end|>"],
    ),
    "and a reply has more to close than a question": (
        UNASKED,
        CALLING,
        [f"<think>{CALLED}</think><|im_end|>", "<think>A</think><|im_end|>"],
    ),
    "a reminder follows the last turn": (
        REMINDS,
        CALLING,
        [f"<think>{CALLED}</think><|im_end|>", "<think>A</think><|im_end|>"],
    ),
    "only earlier calls show their ids": (
        WITH_CALLS.replace("</tool_call>", "{{ t.id if m != messages[-1] }}</tool_call>").replace(
            "<|call|>", "<|end|>"
        ),
        CALLING,
        [CALLED.replace("</", "call00000</") + "<|end|>", "A<|end|>"],
    ),
    "two tokens end a turn": (
        each(HEAD + "{{ c }}<|call|><|end|>"),
        FOUR[:3],
        ["A<|call|><|end|>"],
    ),
    "earlier thoughts are dropped": (
        DROPS_THOUGHTS,
        turns("Q", "<think>T</think>A", "R", "<think>U</think>B"),
        ["A<|end|>", "U</think>B<|end|>"],
    ),
    "the system prompt moves": (INST, [says("system", "S"), *FOUR], ["A</s>", "B</s>"]),
    "system prompts are gathered": (
        "{{ messages | selectattr('role', 'eq', 'system') | join(attribute='content') }}"
        + each("{% if m.role != 'system' %}" + HEAD + "{{ c }}<|end|>{% endif %}"),
        [*FOUR[:2], says("system", "S"), *FOUR[2:]],
        ["A<|end|>", "B<|end|>"],
    ),
    "the last question is decorated": (
        each(HEAD + "{{ c }}{{ ' Be brief.' if loop.last and m.role == 'user' }}<|end|>"),
        FOUR,
        ["A<|end|>", "B<|end|>"],
    ),
    "turns are numbered": (
        each(HEAD + "{{ loop.index }}:{{ c }}<|end|>", "<|assistant|>{{ messages | length + 1 }}:"),
        FOUR,
        ["A<|end|>", "B<|end|>"],
    ),
    "a conversation must end with a reply": (
        "{{ raise_exception('no') if messages | length is odd and not add_generation_prompt }}"
        + PLAIN,
        FOUR,
        ["A<|end|>", "B<|end|>"],
    ),
    "all is written at the end": (
        "{% set ns = namespace(out='') %}"
        + each(
            "{% set ns.out = ns.out ~ '<|%s|>%s<|end|>' % (m.role, c) %}",
            "{{ ns.out }}<|assistant|>",
            "{{ ns.out }}",
        ),
        FOUR,
        ["A<|end|>", "B<|end|>"],
    ),
    "old turns are left out": (
        PLAIN.replace("in messages", "in messages[-2:]"),
        FOUR,
        ["B<|end|>"],
    ),
    "no tokens at all": (WORDS, FOUR, [" A\n\n", " B\n\n"]),
    "the question picks the prompt": (
        SWITCHED,
        turns("Q", "A", "R /quick", "B"),
        ["<think></think>A<|end|>", "B<|end|>"],
    ),
    "marks are obeyed": (
        "{% macro m(c) %}<|user|>{% generation %}{{ c }}{% endgeneration %}<|end|>{% endmacro %}"
        "{{ m(messages[0].content) | trim }}",
        FOUR,
        ["Q"],
    ),
}


@pytest.mark.parametrize(("template", "messages", "expected"), CASES.values(), ids=CASES)
def test_the_mask_covers_what_the_model_writes(template, messages, expected):
    chat = load_chat(small_tokenizer(), template=template)
    for _ in ("worked out", "remembered"):
        assert masked(chat.encode(messages)) == expected


def test_a_prompt_is_outside_the_mask_and_an_unfinished_reply_inside():
    prompted = chat_of().encode(FOUR[:3], add_generation_prompt=True)
    assert masked(prompted) == ["A<|im_end|>"]
    assert masked(chat_of().encode(FOUR, continue_final_message=True)) == ["A<|im_end|>", "B"]
    assert [each for each in prompted.labels if each != -100] == chat_of().tokenizer.encode(
        "A<|im_end|>"
    ).ids


@pytest.mark.parametrize(
    ("template", "messages", "expected"),
    [
        (
            "<s><|system|>Default<|end|>" + PLAIN,
            FOUR[:3],
            [
                (-1, "<s><|system|>Default<|end|>"),
                (0, "<|user|>Q<|end|> "),
                (1, "<|assistant|>A<|end|> "),
                (2, "<|user|>R<|end|> "),
                (-1, "<|assistant|>"),
            ],
        ),
        (
            INST,
            [says("system", "S"), *turns("Q", "A", ".")],
            [
                (-1, "<s>"),
                (1, "[INST]Q[/INST]"),
                (2, "A</s>"),
                (3, "[INST]"),
                (0, "S"),
                (3, " .[/INST]"),
            ],
        ),
    ],
)
def test_each_token_has_its_message(template, messages, expected):
    chat = chat_of(template)
    out = chat.encode(messages, add_generation_prompt=True)
    groups = groupby(zip(out.message_indices, out.ids, strict=True), key=lambda pair: pair[0])
    found = [(at, chat.tokenizer.decode([p[1] for p in pairs], False)) for at, pairs in groups]
    assert found == expected


def test_turns_out_of_order_have_ids_but_no_mask():
    out = chat_of(PLAIN.replace("in messages", "in messages | reverse")).encode(FOUR)
    assert out.text.startswith("<|assistant|>B")
    with pytest.raises(ChatError, match="out of its order"):
        _ = out.assistant_mask


contents = st.sampled_from(
    ["", " ", "A", "x /quick", "<think>T</think>", "<think>T</think>A", "<|end|>"]
)
roles = st.sampled_from(["user", "assistant", "assistant", "system", "tool"])


@pytest.mark.parametrize(
    "template", [PLAIN, OPEN, LAST_DIFFERS, DROPS_THOUGHTS, SWITCHED], ids=range(5)
)
@given(messages=st.lists(st.builds(says, roles, contents), min_size=1, max_size=5))
def test_what_is_remembered_never_changes_a_result(template, messages):
    used = chat_of(template)
    out = used.encode(messages)
    assert out == load_chat(used.tokenizer, template=template).encode(messages)
    indices = {at for at, on in zip(out.message_indices, out.assistant_mask, strict=True) if on}
    assert all(messages[at]["role"] == "assistant" for at in indices)


LONG = turns(*"QA" * 12)
THINKS = "{{ '<think>' if %s }}"


@pytest.mark.parametrize(
    ("before", "prompt"),
    [
        *(
            ("", THINKS % test)
            for test in (
                "messages[-1].content | length > 3",
                "messages[-1]['content'][0] == 'W'",
                "messages[-1].get('content').isupper()",
                "messages[0].content in ['Why so']",
                "messages | map(attribute='content') | join | length is odd",
                "messages | tojson | length > 60",
                "messages[-1].deep",
                "messages | length > 20",
                "tools | length > 1",
                "tools[0].name == 'f'",
            )
        ),
        ("{% set long = messages[-1].content | wordcount > 1 %}", THINKS % "long"),
        ("{% set n %}{{ messages[-1].content }}{% endset %}", THINKS % "n > 'R'"),
        ("{% macro f(m) %}{{ m.content[3:] }}{% endmacro %}", THINKS % "f(messages[-1])"),
        (
            "{% set ns = namespace(n=0) %}{% for m in messages %}{% if 'W' in m.content %}"
            "{% break %}{% endif %}{% set ns.n = ns.n + 1 %}{% endfor %}",
            THINKS % "ns.n > 19",
        ),
        (
            "{% set ns = namespace(n=0) %}{% macro f(to, m) %}{% set to.n = m.content %}"
            "{% endmacro %}{{ f(ns, messages[-1]) }}",
            THINKS % "ns.n != 'Q'",
        ),
    ],
)
def test_each_reply_is_masked_from_its_own_prompt(before, prompt):
    body = HEAD + "{{ '<think>' if m.role == 'assistant' }}{{ c }}<|end|>"
    chat = load_chat(small_tokenizer(), template=before + each(body, "<|assistant|>" + prompt))
    deep = [[FOUR[0] | {"deep": flag}, FOUR[1]] for flag in (True, False)]
    found = set()
    for tools in ([{"name": "f"}], [{"name": "g"}] * 2):
        for messages in (LONG, turns("Why so", "A", "Q", "A"), turns("Q", "A", "Why", "A"), *deep):
            prompts = [
                chat.encode(messages[:at], tools=tools, add_generation_prompt=True).text
                for at in range(1, len(messages), 2)
            ]
            expected = ["<think>" * (not p.endswith("<think>")) + "A<|end|>" for p in prompts]
            assert masked(chat.encode(messages, tools=tools)) == expected
            found.update(expected)
    assert len(found) == 2


@pytest.mark.parametrize(
    "template",
    [
        CHATML,
        each(HEAD + "{{ c }}<|end|>", "{{ '<|assistant|>' if messages[-1].role != 'assistant' }}"),
    ],
    ids=["fixed prompt", "prompt by role"],
)
def test_a_long_conversation_is_not_rendered_for_each_turn(monkeypatch, template):
    calls, render = [], Template.render
    monkeypatch.setattr(Template, "render", lambda *args: calls.append(1) or render(*args))
    out = load_chat(small_tokenizer(), template=template).encode(turns(*map(str, range(1000))))
    assert len(masked(out)) == 500
    assert len(calls) < 60


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (PLAIN, ["<|end|>", "</s>"]),
        (WITH_CALLS, ["<|end|>", "<|call|>", "</s>"]),
        (OPEN, ["<|user|>", "<|tool|>", "</s>"]),
        (LAST_DIFFERS, ["</s>"]),
        (WORDS, ["</s>"]),
        (UNASKED, ["<|im_end|>", "</s>"]),
        ("{{ tools[0].function.name }}" + PLAIN, ["<|end|>", "</s>"]),
    ],
)
def test_stop_ids_are_what_ends_a_turn(template, expected):
    chat = chat_of(template)
    assert list(map(chat.tokenizer.id_to_token, chat.stop_ids)) == expected


@pytest.mark.parametrize(
    ("template", "sampled", "expected"),
    [
        (PLAIN, "A", "⟦<|end|>⟧ ⟦<|user|>⟧R<s>⟦<|end|>⟧ ⟦<|assistant|>⟧"),
        (PLAIN, "A<|end|>", " ⟦<|user|>⟧R<s>⟦<|end|>⟧ ⟦<|assistant|>⟧"),
        (PLAIN, "A<|end|> ", "⟦<|user|>⟧R<s>⟦<|end|>⟧ ⟦<|assistant|>⟧"),
        (PLAIN, "A</s>", " ⟦<|user|>⟧R<s>⟦<|end|>⟧ ⟦<|assistant|>⟧"),
        (OPEN, "A", "⟦<|user|>⟧R<s>⟦<|assistant|>⟧"),
        (OPEN, "A<|user|>", "R<s>⟦<|assistant|>⟧"),
        (LAST_DIFFERS, "A</s>", "⟦<|user|>⟧R<s>⟦<|end|>⟧⟦<|assistant|>⟧"),
        (DROPS_THOUGHTS, "T</think>A<|end|>", "⟦<|user|>⟧R<s>⟦<|end|>⟧⟦<|assistant|>⟧⟦<think>⟧"),
        (WORDS, " A", "\n\nUSER: R<s>\n\nASSISTANT:"),
    ],
)
def test_extend_leaves_the_sampled_ids_alone(template, sampled, expected):
    chat = chat_of(template)
    ids = chat.encode(FOUR[:1], add_generation_prompt=True).ids + chat.tokenizer.encode(sampled).ids
    extended = chat.extend(ids, FOUR[:2], [says("user", "R<s>")])
    assert extended[: len(ids)] == ids
    assert spelt(chat, extended[len(ids) :]) == expected


@pytest.mark.parametrize("template", [UNASKED, REMINDS], ids=["unasked", "reminds"])
def test_extend_leaves_out_what_follows_only_a_last_turn(template):
    chat = chat_of(template)
    whole = chat.encode(CALLING[:3], add_generation_prompt=True)
    sampled = whole.ids[: whole.message_indices.index(2)]
    assert spelt(chat, sampled).endswith("⟦</think>⟧⟦<|im_end|>⟧")
    assert chat.extend(sampled, CALLING[:2], CALLING[2:3]) == whole.ids


@pytest.mark.parametrize("cut", range(3))
def test_extend_adds_what_a_call_lacks_of_its_end(cut):
    chat = chat_of(WITH_CALLS)
    ids = chat.encode(CALLING[:2]).ids
    whole = chat.encode(CALLING[:3], add_generation_prompt=True).ids
    assert chat.extend(ids[: len(ids) - cut - 1], CALLING[:2], CALLING[2:3]) == whole


@pytest.mark.parametrize("sampled", [" A.", " A.\n\n"])
def test_extend_where_one_token_holds_the_end_of_a_reply_and_of_its_turn(sampled):
    chat = load_chat(tokenizer_of(tokenizer_json(plain=[".\n\n"])), template=WORDS)
    ids = chat.tokenizer.encode(f"USER: Q\n\nASSISTANT:{sampled}").ids
    extended = chat.extend(ids, turns("Q", "A."), turns("R"))
    assert chat.tokenizer.decode(extended) == "USER: Q\n\nASSISTANT: A.\n\nUSER: R\n\nASSISTANT:"
