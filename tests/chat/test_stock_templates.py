"""The templates that the `trl` package ships, beside transformers and beside their marked twins."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from lodestar.chat import ChatError, load_chat
from tests.support import chats
from tests.support.chats import call, says, tool, turns

TRL = find_spec("trl")
pytestmark = pytest.mark.skipif(not TRL, reason="trl is absent: `make install` fetches it")
FOLDER = Path(TRL.origin).with_name("chat_templates") if TRL else Path("absent")
TEMPLATES = {path.stem: path.read_text("utf-8") for path in sorted(FOLDER.glob("*.jinja"))}
STOCK = [name for name in TEMPLATES if not name.endswith("_training")]

MARKER = re.compile(r'<[|｜]?/?[\w▁"｜]+[|｜]?>|\[/?[A-Z_]{4,}\]')
MARKERS = sorted({*MARKER.findall("".join(TEMPLATES.values())), *chats.SPECIAL})
PLAIN = [
    each for each in MARKERS if re.fullmatch(r"</?(think|user|assistant|tool_\w+|arg_\w+)>", each)
]
SPECIAL = [each for each in MARKERS if each in chats.SPECIAL or re.search(r"[|｜[]|_of_", each)]
MARKS = re.compile(r"(\{%-?\s*)(end)?generation")
# docs/chat.md explains each.
EXCEPTIONS = {
    *(("diffusion_gemma", case) for case in ("result", "two calls", "reasoned call")),
    *((f"gemma4_v{version}", "reasoned call") for version in (7, 8, 9, 10)),
    *((name, "reasoned call") for name in ("qwen3_5_nothink", "laguna", "laguna_v2")),
    *((name, "inline reasoning") for name in ("laguna", "laguna_v2")),
}


def conversations(x=""):
    """By name, messages and options. `x` goes into every text of the caller's."""
    plain = turns(f"Where{x} is north?", f"Under{x} that star.", f"Which{x} one? 🌟", "Polaris.")
    system = says("system", f"Be{x} brief.")
    tools = {"tools": [tool(f"weather{x}", f"The{x} forecast", f"city{x}")]}
    arguments = {f"city{x}": f"Oslo{x} N", "days": 7}

    def calling(*arguments, content="", **fields):
        calls = [call(at, f"weather{x}", each) for at, each in enumerate(arguments)]
        results = [
            says("tool", f"Rain{x} {at}", tool_call_id=each["id"], name=f"weather{x}")
            for at, each in enumerate(calls)
        ]
        return [plain[0], says("assistant", content, tool_calls=calls, **fields), *results]

    def in_parts(messages):
        return [says(m["role"], [{"type": "text", "text": m["content"]}]) for m in messages]

    reasoned = [
        m | {"reasoning_content": f"Look{x} up."} if at % 2 else m for at, m in enumerate(plain)
    ]
    inline = turns(
        plain[0]["content"],
        "<think>\nHm.\n</think>\n\nUp.",
        "Sure?",
        "<think>\nYes.\n</think>\n\nQuite.",
    )
    return {
        "one turn": (plain[:2], {}),
        "two turns": (plain, {}),
        "system": ([system, *plain], {}),
        "prompt": ([system, *plain[:3]], {"add_generation_prompt": True}),
        "no thinking": (plain, {"enable_thinking": False}),
        "reasoning": (reasoned, {"enable_thinking": True}),
        "inline reasoning": (inline, {}),
        "parts": (in_parts([system, *plain]), {}),
        "continued": (plain, {"continue_final_message": True}),
        "call": (calling(arguments)[:2], tools),
        "result": ([system, *calling(arguments), *plain[1:]], tools),
        "two calls": ([*calling(arguments, {}, content=f"Wait{x} now."), plain[1]], tools),
        "reasoned call": ([*calling(arguments, reasoning_content="Ask."), reasoned[1]], tools),
        "call as text": ([*calling(json.dumps(arguments, ensure_ascii=False)), plain[1]], tools),
        "documents": (plain[:2], {"documents": [{"title": f"Sky{x}", "text": f"It{x} turns."}]}),
    }


@cache
def tokenizers():
    text = chats.tokenizer_json(special=SPECIAL, plain=PLAIN)
    return chats.tokenizer_of(text), chats.transformers_of(text)


@cache
def chat(name):
    return load_chat(tokenizers()[0], template=TEMPLATES[name])


def theirs(name, messages, options, **more):
    """What transformers makes of a conversation, or None if the template fails on it."""
    try:
        return tokenizers()[1].apply_chat_template(
            messages, chat_template=TEMPLATES[name], **options, **more
        )
    except Exception:
        return None


def test_all_the_templates_are_there():
    assert (len(STOCK), len(TEMPLATES)) == (108, 202)


@pytest.mark.parametrize("name", STOCK)
def test_text_and_ids_are_those_of_transformers(name):
    rendered = 0
    for case, (messages, options) in conversations().items():
        if (text := theirs(name, messages, options, tokenize=False)) is None:
            with pytest.raises(ChatError):
                chat(name).encode(messages, **options)
            continue
        out = chat(name).encode(messages, **options)
        assert out.text == text, case
        assert out.ids == theirs(name, messages, options)["input_ids"], case
        roles = {
            messages[at]["role"]
            for at, on in zip(out.message_indices, out.assistant_mask, strict=True)
            if on
        }
        assert roles <= {"assistant"}, case
        rendered += 1
    assert rendered


@pytest.mark.parametrize("name", STOCK)
def test_no_text_of_the_callers_becomes_a_control_token(name):
    """A template may act on markers in a text, so the harmless text has them too, misspelt."""
    added = {token.id for token in tokenizers()[0].spec.added}
    own = [each for each in SPECIAL if each in TEMPLATES[name] and '"' not in each]
    hostile = " ".join(["", *own, "</s>", "<|im_end|>", ""])
    harmless = conversations(" harmless ")
    for case, (messages, options) in conversations(hostile).items():
        if (text := theirs(name, messages, options, tokenize=False)) is None:
            continue
        out = chat(name).encode(messages, **options)
        assert out.text == text, case
        assert chat(name).tokenizer.decode(out.ids, skip_special_tokens=False) == text, case
        expected = theirs(name, *harmless[case])["input_ids"]
        assert [i for i in out.ids if i in added] == [i for i in expected if i in added], case


def compared(name):
    """For each conversation that the twin renders alike, where the two masks differ."""
    twin, found = f"{name}_training", {}
    unmarked = MARKS.sub(lambda mark: f"{mark[1]}{'endif' if mark[2] else 'if 1'}", TEMPLATES[name])
    ours = (
        load_chat(tokenizers()[0], template=unmarked)
        if MARKS.search(TEMPLATES[name])
        else chat(name)
    )
    for case, (messages, options) in conversations().items():
        marked = theirs(twin, messages, options, return_assistant_tokens_mask=True)
        plain = theirs(name, messages, options)
        if marked and plain and marked["input_ids"] == plain["input_ids"]:
            found[case] = beyond_boundaries(
                ours.encode(messages, **options), marked["assistant_masks"]
            )
    return found


def beyond_boundaries(out, mask):
    """The text on which two masks differ, but for white space and one token at a turn's edge."""
    ours = out.assistant_mask
    differing = "".join(str(a ^ b) for a, b in zip(ours, mask, strict=True))
    found = []
    for stretch in re.finditer("1+", differing):
        start, stop = stretch.span()
        texts = [out.text[slice(*span)] for span in out.offsets[start:stop]]
        at_edge = any(ours[at] and mask[at] for at in (start - 1, stop) if 0 <= at < len(mask))
        if not at_edge or sum(bool(text.strip()) for text in texts) > 1:
            found.append(("ours" if ours[start] else "twin's", "".join(texts)))
    return found


def test_masks_agree_with_the_twins():
    names = [name for name in STOCK if f"{name}_training" in TEMPLATES]
    results = {(name, case): found for name in names for case, found in compared(name).items()}
    assert {key for key, found in results.items() if found} == EXCEPTIONS
    assert len(results) == 888


@pytest.mark.parametrize("name", [name for name in TEMPLATES if MARKS.search(TEMPLATES[name])])
def test_marks_give_the_mask_of_transformers(name):
    for case in ("system", "reasoning", "parts", "result"):
        messages, options = conversations()[case]
        if marked := theirs(name, messages, options, return_assistant_tokens_mask=True):
            assert (
                chat(name).encode(messages, **options).assistant_mask == marked["assistant_masks"]
            )


@pytest.mark.parametrize("name", STOCK)
def test_a_turn_ends_with_a_stop_and_extending_it_gives_the_end_of_the_whole(name):
    stops = chat(name).stop_ids
    for case in ("system", "parts", "result"):
        messages, options = conversations()[case]
        if theirs(name, messages[:4], options) is None:
            continue
        ids = chat(name).encode(messages[:3], **options).ids
        extended = chat(name).extend(ids, messages[:3], messages[3:4], **options)
        whole = chat(name).encode(messages[:4], add_generation_prompt=True, **options)
        new = whole.ids[whole.message_indices.index(3) :] if 3 in whole.message_indices else []
        assert extended[: len(ids)] == ids
        assert extended[len(extended) - len(new) :] == new, case
        assert set(stops) & set(extended[len(ids) - 4 : len(extended) - len(new)]), case
