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
MARKED = [name for name in STOCK if MARKS.search(TEMPLATES[name])]
FIRST_TWINS = [name for name in TEMPLATES if name not in STOCK and not re.search(r"_v\d", name)]
# With no template's own marks obeyed. docs/chat.md explains each.
EXCEPTIONS = {
    *(("diffusion_gemma", case) for case in ("result", "two calls", "reasoned call")),
    *((f"gemma4_v{version}", "reasoned call") for version in (7, 8, 9, 10)),
    *((name, "reasoned call") for name in ("qwen3_5_nothink", "laguna", "laguna_v2")),
    *((name, "inline reasoning") for name in ("laguna", "laguna_v2")),
}


@cache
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


@pytest.fixture(scope="module", params=STOCK)
def name(request):
    """Tests run template by template, since transformers keeps only so many compiled."""
    return request.param


@cache
def theirs(name, case, x="", **more):
    """What transformers makes of a conversation, or None if the template fails on it."""
    messages, options = conversations(x)[case]
    try:
        return tokenizers()[1].apply_chat_template(
            messages, chat_template=TEMPLATES[name], **options, **more
        )
    except Exception:
        return None


def test_all_the_templates_are_there():
    assert (len(STOCK), len(TEMPLATES)) == (108, 202)


def test_text_and_ids_are_those_of_transformers(name):
    rendered = 0
    for case, (messages, options) in conversations().items():
        if (text := theirs(name, case, tokenize=False)) is None:
            with pytest.raises(ChatError):
                chat(name).encode(messages, **options)
            continue
        out = chat(name).encode(messages, **options)
        assert out.text == text, case
        assert out.ids == theirs(name, case)["input_ids"], case
        roles = {
            messages[at]["role"]
            for at, on in zip(out.message_indices, out.assistant_mask, strict=True)
            if on
        }
        assert roles <= {"assistant"}, case
        rendered += 1
    assert rendered


def test_no_text_of_the_callers_becomes_a_control_token(name):
    """A template may act on markers in a text, so the harmless text has them too, misspelt."""
    added = {token.id for token in tokenizers()[0].spec.added}
    own = [each for each in SPECIAL if each in TEMPLATES[name] and '"' not in each]
    hostile = " ".join(["", *own, "</s>", "<|im_end|>", ""])
    for case, (messages, options) in conversations(hostile).items():
        if (text := theirs(name, case, hostile, tokenize=False)) is None:
            continue
        out = chat(name).encode(messages, **options)
        assert out.text == text, case
        assert chat(name).tokenizer.decode(out.ids, skip_special_tokens=False) == text, case
        expected = theirs(name, case, " harmless ")["input_ids"]
        assert [i for i in out.ids if i in added] == [i for i in expected if i in added], case


@cache
def compared(name, obeying):
    """For each conversation that the twin renders alike, where the two masks differ."""
    twin, ours, found = f"{name}_training", chat(name), {}
    if not obeying:
        bare = MARKS.sub(lambda mark: f"{mark[1]}{'endif' if mark[2] else 'if 1'}", TEMPLATES[name])
        ours = load_chat(tokenizers()[0], template=bare)
    for case, (messages, options) in conversations().items() if twin in TEMPLATES else ():
        marked, plain = theirs(twin, case, return_assistant_tokens_mask=True), theirs(name, case)
        if marked and plain and marked["input_ids"] == plain["input_ids"]:
            out = ours.encode(messages, **options)
            found[case] = beyond_boundaries(out, marked["assistant_masks"])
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


def test_the_mask_agrees_with_the_twins(name):
    found = compared(name, name not in MARKED)
    assert {(name, case) for case in found if found[case]} == {
        e for e in EXCEPTIONS if e[0] == name
    }


@pytest.mark.parametrize("marked", [*MARKED, *FIRST_TWINS])
def test_marks_give_the_mask_of_transformers(marked):
    for case, (messages, options) in conversations().items():
        if expected := theirs(marked, case, return_assistant_tokens_mask=True):
            out = chat(marked).encode(messages, **options)
            assert out.assistant_mask == expected["assistant_masks"], case


@pytest.mark.parametrize(
    ("obeying", "pairs", "templates"), [(True, (819, 888), (83, 94)), (False, (876, 888), (86, 94))]
)
def test_the_figures_of_the_docs(obeying, pairs, templates):
    found = [compared(name, obeying or name not in MARKED).values() for name in STOCK]
    agreed = [[not differences for differences in each] for each in found if each]
    assert (sum(map(sum, agreed)), sum(map(len, agreed))) == pairs
    assert (sum(map(all, agreed)), len(agreed)) == templates


def test_a_turn_ends_with_a_stop_and_extending_it_gives_the_end_of_the_whole(name):
    stops = chat(name).stop_ids
    for case in ("system", "parts", "result"):
        messages, options = conversations()[case]
        if theirs(name, case) is None:
            continue
        ids = chat(name).encode(messages[:3], **options).ids
        extended = chat(name).extend(ids, messages[:3], messages[3:4], **options)
        whole = chat(name).encode(messages[:4], add_generation_prompt=True, **options)
        new = whole.ids[whole.message_indices.index(3) :] if 3 in whole.message_indices else []
        assert extended[: len(ids)] == ids
        assert extended[len(extended) - len(new) :] == new, case
        assert set(stops) & set(extended[len(ids) - 4 : len(extended) - len(new)]), case
