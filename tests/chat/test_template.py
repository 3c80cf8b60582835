"""The renderer: Jinja's text, the right origins, and an end to every runaway template."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers.utils.chat_template_utils import render_jinja_template

from lodestar.chat import ChatError, budget
from lodestar.chat.conversation import Conversation
from lodestar.chat.template import Template
from tests.support.capped import capped
from tests.support.chats import chat_of, says, spelt

# Each puts the template's <|end|> once among text that is made from the content `c`.
FOLLOWED = [
    "{{ c }}<|end|>",
    "{{ c + '<|end|>' + c }}",
    "{{ c ~ 1 ~ '<|end|>' ~ none ~ c }}",
    "{{ (' ' + c + '<|end|> ') | trim }}",
    "{{ (c + '<|end|>x').strip('x ').lstrip().rstrip('y').removeprefix('a').removesuffix('b') }}",
    "{{ (c + '<|end|>').split('a') | join('') }}",
    "{{ (c + ' <|end|>').split() | join }}",
    "{{ ''.join((c + '\n<|end|>').splitlines()) }}",
    "{{ (c + '<|end|>').rsplit('a', 1) | join('-') }}",
    "{{ (c + '<|end|>').partition('a') | reject('eq', 'a') | join }}",
    "{{ ('<|end|>' + c)[:-1 if c else none] }}{{ c[1:] }}{{ c[::-1][::-1] }}{{ c[0] }}",
    "{{ (c + '<|end|>') | replace('a', '') | replace('_', '|') }}",
    "{{ (c + '<|end|>').replace('a', 'b', 1) }}",
    "{{ c | upper | lower }}{{ c | capitalize }}{{ c | title }}{{ '<|END|>'.lower() }}",
    "{{ '%s<|end|>%5s %d%%' % (c, c, 3) }}",
    "{{ '%(a)s<|end|>%(a)r' % {'a': c} }}",
    "{{ '%s<|end|>' | format(c) }}",
    "{{ '{}<|end|>{x:>9}{{}}{y[0]!r}'.format(c, x=c, y=[c]) }}",
    "{{ '{content}<|end|>'.format_map(messages[0]) }}",
    "{{ {'end': '<|end|>', c: [c, 1]} | tojson }}",
    "{{ {'a': c + '\n<|end|>'} | tojson(indent=2, ensure_ascii=true, sort_keys=true) }}",
    "{{ messages | tojson(separators=(',', ':')) }}<|end|>",
    "{{ [c, '<|end|>'] }}{{ messages | string }}{{ messages[0].items() }}",
    "{% macro m(x) %}{{ x }}<|end|>{% endmacro %}{{ m(c) | trim }}",
    "{% macro m() %}{{ caller() }}<|end|>{% endmacro %}{% call m() %}{{ c }}{% endcall %}",
    "{% set x %}{{ c }}<|end|>{% endset %}{{ x | indent(2, true) }}",
    "{% filter trim %}{{ c }}<|end|>{% endfilter %}",
    "{% set ns = namespace(x='') %}{% set ns.x = ns.x + c %}{{ ns.x }}<|end|>{{ ns['x'] }}",
    "{% for k, v in {c: c} | dictsort %}{{ k }}{{ v }}{% endfor %}<|end|>",
    "{% for char in c + '<|end|>' %}{{ char }}{% endfor %}",
    "{{ (c + '<|end|>') | list | join }}{{ c | reverse | reverse }}{{ c | first }}",
    "{{ messages | map(attribute='content') | map('trim') | join('') }}<|end|>",
    "{{ messages | join(attribute='content') }}<|end|>{{ [[c], [c]] | sum(start=[]) | join }}",
    "{{ c * 2 }}{{ (c + '<|end|>') | center(40) }}",
    "{{ c | safe }}<|end|>{{ c | e }}{{ c + ('&' | safe) }}{{ (c | safe) ~ c }}",
    "{{ c | truncate(9) }}{{ c | wordwrap(30) }}{{ c | pprint }}{{ c | urlencode }}<|end|>",
    "{% for x in [[c], '<|end|>'] recursive %}{{ x if x is string else loop(x) }}{% endfor %}",
    "{% generation %}{{ c }}{% endgeneration %}<|end|>{{ c | default('x', true) }}",
]
PIECES = ["<|end|>", "<|END|>", "<|e", "nd|>", "<_end_>", "<think>", "a", " ", "\n", '"', "\\", "é"]
contents = st.lists(st.sampled_from([*PIECES, "'", "{}", "%s", "ß"]), max_size=6).map("".join)


@pytest.mark.parametrize("body", FOLLOWED)
def test_an_operation_gives_jinjas_text_and_only_the_templates_token(body):
    source = "{% set c = messages[0].content %}" + body
    chat = chat_of(source)

    @settings(max_examples=30)
    @given(contents)
    def check(content):
        messages = [says("user", content)]
        out = chat.encode(messages)
        assert [out.text] == render_jinja_template([messages], chat_template=source)[0]
        assert spelt(chat, out.ids).count("⟦") == spelt(chat, out.ids).count("⟦<|end|>⟧") == 1

    check()


@pytest.mark.parametrize(
    "expression",
    [
        "(c + '<|end|>') | truncate(99)",
        "(c + '<|end|>') | pprint",
        "('ß' + c + '<|END|>').casefold()",
        "[c, c] | tojson(separators=('<|end|>', ':'))",
    ],
)
def test_a_token_of_unknown_origin_is_an_error(expression):
    chat = chat_of("{% set c = messages[0].content %}{{ " + expression + " }}")
    with pytest.raises(ChatError, match="cannot be followed"):
        chat.encode([says("user", "a")])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ messages[0].content._origins.x }}", "unsafe"),
        ("{{ '{0.__class__.__mro__}'.format('') }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ cycler.__init__.__globals__ }}", "unsafe"),
        ("{{ messages[0].content.encode().decode() }}", "encode is not supported"),
        ("{{ (1).to_bytes(9, 'big') }}", "to_bytes is not supported"),
        ("{{ namespace(c=messages[0].content) }}", "namespace is not supported"),
        ("{% autoescape true %}{% endautoescape %}", "autoescape is not supported"),
        ("{% include 'other' %}", "no loader"),
        ("{{ raise_exception('no \x1b users') }}", r"no \\x1b users"),
        ("{{ '\\ud800' }}", "surrogate"),
        ("\n{% if %}", "line 2 of the chat template"),
        ("{{" + "(" * 999 + "1" + ")" * 999 + "}}", "does not compile"),
        ("{{ 1 }}" * 2**16, "past the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_what_a_template_may_not_do_is_a_clear_error(source, cause):
    with pytest.raises(ChatError, match=cause):
        chat_of(source).encode([says("user", "a")])


def repeated(start, step, then="", times=200):
    loop = f"{{% for _ in range({times}) %}}{{% set ns.x = {step} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(x={start}) %}}{loop}{then}"


BIG = "{% set big = 'a' * 4000000 %}"
RUNAWAY = {
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}": "time",
    "{% for a in range(99999) if range(99999) | list == [] %}{% endfor %}": "time",
    "{% macro f(n) %}{% set a = n and f(n-1) ~ f(n-1) %}{% endmacro %}{{ f(60) }}": "time",
    BIG + "{% if 'ab' in big %}{% endif %}" * 600: "time",
    BIG + "{{ big.rfind('a' * 99999 + 'b' + 'a' * 99999) }}": "time",
    "{{ (['a'] * 9999) | sort(attribute='0.' * 999999 ~ 0) }}": "time",
    "{% for a in range(99) %}{{ ('a' * 99999) | wordwrap(1) | length }}{% endfor %}": "time",
    "{{ range(0, 2**9000, 2**8990) | list }}": "memory",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "recursion",
    "{% for a in range(99999) %}" + "a" * 999 + "{% endfor %}": "output",
    "{% set x %}{% for a in range(99999) %}" + "a" * 9999 + "{% endfor %}{% endset %}": "memory",
    "{{ 'a' * 10**10 }}": "memory",
    "{{ [0] * 10**10 }}": "memory",
    "{{ [[0] * 9999] * 9999 }}": "memory",
    "{{ 9 ** (9 ** 9) }}": "memory",
    repeated("9", "ns.x * ns.x"): "memory",
    repeated("'a'", "ns.x + ns.x"): "memory",
    repeated("'a'", "ns.x ~ ns.x"): "memory",
    repeated("'a'", "ns.x.replace('a', 'aa')"): "memory",
    repeated("'a'", "'%s%s' % (ns.x, ns.x)"): "memory",
    repeated("'\"'", "ns.x | tojson"): "memory",
    repeated("[0]", "ns.x + ns.x"): "memory",
    repeated("0", "[ns.x, ns.x]", "{{ ns.x }}"): "memory",
    repeated("0", "cycler(ns.x, ns.x).items", "{{ {ns.x: 1} }}"): "memory",
    BIG + repeated("0", "namespace(before=ns.x, text=big + 'b')", times=9999): "memory",
    BIG + "{{ big.join(big) }}": "memory",
    BIG + "{{ big | replace('', big) }}": "memory",
    BIG + "{{ big.split('a') | length }}": "memory",
    BIG + "{{ range(9999) | map('center', 4000000) | join }}": "memory",
    "{{ 'a' | center(10**10) }}": "memory",
    "{{ 'a'.zfill(10**10) }}": "memory",
    "{{ ('\t' * 99999).expandtabs(99999) }}": "memory",
    "{{ ('a\n' * 99999) | indent(99999) }}": "memory",
    "{{ '%9999999999s' % 'a' }}": "memory",
    "{{ '%9999999999d' is even }}": "memory",
    "{{ '{:>{}}'.format('a', 10**10) }}": "memory",
    "{{ [[1]] | tojson(indent=10**10) }}": "memory",
    "{{ [1] | batch(10**10, 0) | list }}": "memory",
    "{{ 5 | round(-(10**9)) }}": "memory",
    "{{ strftime_now('%999Y' * 99999) }}": "memory",
    "{{ ('a ' * 60000) | wordwrap(1, wrapstring='b' * 99999) }}": "memory",
}


@pytest.mark.parametrize(("source", "limit"), RUNAWAY.items(), ids=lambda value: value[-50:])
def test_a_runaway_template_is_stopped(source, limit, monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.1 if limit == "time" else 2)
    answer = capped(lambda: chat_of(source).encode([says("user", "a")]).text[:9], memory=2**28)
    assert answer.startswith("OverBudget: the chat template was stopped")
    assert limit in answer


def test_the_limits_grow_with_the_conversation():
    """This template copies its whole output for each message."""
    template = Template(
        "{% set ns = namespace(out='', all=[]) %}{% for m in messages %}"
        "{% set ns.out = ns.out + m.content %}{% set ns.all = ns.all + [m] %}"
        "{% endfor %}{{ ns.out }}"
    )
    for messages in ([says("user", "a" * 2**23)], [says("user", "a" * 200)] * 2000):
        conversation = Conversation(messages, {}, {})
        text = conversation.render(template, False, conversation.budget()).text
        assert text == "".join(message["content"] for message in messages)
