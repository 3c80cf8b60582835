import random

import pytest
import tiktoken

from lodestar import Limits
from lodestar.oniguruma import (
    FANCY_MARK,
    TIKTOKEN_MARK,
    PatternTooBig,
    PatternTooDeep,
    finder,
    matching,
    parse,
    to_dfa,
)
from lodestar.oniguruma.fancy import translate_fancy, translate_tiktoken
from lodestar.patterns import NAMED
from lodestar.unicode import CharSet
from lodestar.unicode.tables import archive, keyed_property
from tests.oniguruma.fancy_fuzzing import (
    DRAWS,
    SYNTAXES,
    campaign,
    compare,
    compare_tiktoken,
    neighbouring,
    rewritten,
    texts_for,
)
from tests.support.shared import needs_second_oracle

POSSESSIVE = r"'(?i:[sdmt]|ll)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|\s++$|\s+(?!\S)|\s"
PORTABLE = [
    *(NAMED["gpt2"], NAMED["o200k"], POSSESSIVE, r"\d{1,2}+\d", r"(?:a1){1,2}+", "a{2}?1", "^a|a$"),
    *("a(?i)b|s", "(?s:a.)", r"\w+", r"[^\w\s]+", r"\ba|\Bb", r"\pL\PL", r"(?i)\p{Lu}"),
    *("[[:alpha:]]+", "[[:^alpha:]a]+", r"\xe9|\x{b2}", r"(?P<n>a)(?P=n)", r"\p{Script=Latin}+"),
    *("(?i)ss", "(?i)s(?:s)", "(?i)ß", "(?i)[ßa]", r"(?i)\x73\xdf?s", r"(?i)\p{L}{2}1", "(?i)a.s"),
    *("(?x) a + # b\n | \\d {1, 2}", "(?U)a+1", r"[\w--[ab]]+", r"[\pL~~[a1]]+", "((?i)b)|s"),
    *(r"(?i)[[^s]--b]", r"\b{start}\w", r"(?:a|$)+1", "a{2}{2}|b", r"\p{IsL}\p{Word}", "a+b?a+"),
    *(r"\p{scx=Latin}+|\P{Script_Extensions=Zyyy}", r"\p{age=1.1}+", "a{3,1}", "(?m)^a|a$"),
    *(r"(?<n>a)\1", "a*a|a*b", "1(a+?)*", r"(b+)?a\1"),
]
MARKED = ["(?:a||b)+1", r"a\Kb", r"1(?:a|\g<0>)b?", r"(?<=\ba+)1", r"(?i)(s)\1", "(?<=a(?!b))."]
# Each is a corner in which the engine does what no other would.
CORNERS = [
    *("(?:a||b)+", "(?:a||b)+(?!c)", "a+b?a+", "(a+?)*", "a{3,1}", "a{3,1}(?!b)", r"(?<=\Ga)b"),
    *(r"(?>(a|ab)(?(2)x|))c()", r"(?:(a)|a)(?(1)x|b)", r"(?=(a|ab)(?!x))\1c", r"(?<=\ba+?)b"),
    *(r"a(?:\g<0>)?b", r"\Ga|", r"a\K", r"(?<=\Ka)b", r"(a\1?){3}", r"[]\w]\b", "[+-[a]b]+"),
    *(
        r"[\P{alnum}\P{blank}]",
        r"(?i)(k)\1",
        r"(?~ab)",
        r"(?(a)b|c)",
        "(?:[z-a]\\b){0}a",
        "(?:)*{2}a",
    ),
    *(r"(?<n>a)|(?<n>b)\k<n>", r"(?(DEFINE)(?<n>ab))\g<n>c", "(?<=a?b*)c", r"\p{L}{1,150}"),
    *("^a{3,1}$", "(?!b)a{4,1}$|^.{2,1}$", "[+-[a]*]", "(?<=a?[+-[a]]+)b", "[+-[a](]b[+-[a])]"),
    r"[+-[a](b)](?=])",
    *(
        "(?(1)a|b)",
        "(?:(?=a)|)(?(1)a|b)",
        "(?(DEFINE)(a))(b)(?=.)(?(1)a|c)",
        "(?<=a(?(DEFINE)c)+)b",
    ),
]
PAST_THE_BOUNDS = [
    "(a|" * 60 + "b" + ")+?" * 60,
    "[" * 200 + "a" + "]" * 200,
    "".join(rf"(a\g<{at + 2}>?)" for at in range(60)) + "(b)",
]
# The most rounds that tokenizers 1.0.0 takes of each lie between the two counts.
LONG_REPEATS = [
    (r"\p{L}{1,%d}", 242, 247),
    (".{1,%d}", 10_000, 10_100),
    (r"(?<=\w{1,%d})a", 53, 55),
    ("(?:ab|cd){1,%d}", 35_500, 37_000),
    ("(a){1,%d}", 76_000, 78_000),
    (r"(?:\p{L}a|\p{L}b){%d}", 240, 247),
]
CORNER_TEXTS = ["abab abc", "a", "aaaa aab", "a" * 25 + "b" * 25, "]a ,b]]-", "kK k\u212a bb"]


@pytest.mark.parametrize("source", PORTABLE + MARKED)
def test_the_translation_cuts_as_tiktoken_does(source):
    rng = random.Random(0)
    texts = ["".join(rng.choices("aaabBssSßẞ111é²\u200d' \n\n", k=9)) for _ in range(150)]
    # With every part of every text a token, each match comes out as one id.
    parts = {text[i:j].encode() for text in texts for j in range(10) for i in range(j)}
    ranks = {part: rank for rank, part in enumerate(parts)}
    peer = tiktoken.Encoding("t", pat_str=source, mergeable_ranks=ranks, special_tokens={})
    find = finder(held := translate_tiktoken(source), True)
    assert held.startswith(FANCY_MARK) == (source in MARKED)
    for text in texts:
        assert [ranks[text[i:j].encode()] for i, j in find(text)] == peer.encode_ordinary(text)


@needs_second_oracle
@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("draw", DRAWS)
def test_random_patterns_match_as_in_tokenizers_1(draw, syntax, monkeypatch):
    monkeypatch.setattr(matching, "BASE_SECONDS", 0.2)
    tally = campaign(draw, syntax, 0, 60)
    assert tally["dfa"] + tally["regex"] + tally["machine"] > 5


@needs_second_oracle
@pytest.mark.parametrize("source", CORNERS)
def test_the_corners_of_the_engine(source):
    outcomes = {compare(syntax, source, CORNER_TEXTS) for syntax in SYNTAXES}
    assert outcomes - {"invalid"} and outcomes <= {"dfa", "regex", "machine", "invalid"}


@needs_second_oracle
@pytest.mark.parametrize("source", [r"(?:(a\1?)b)+", r"(?<=\K.).|.", "(?(9)a|b)"])
def test_a_text_fails_where_it_does_in_tokenizers_1(source):
    assert compare("fancy_regex", source, ["abab"]) == "fails in both"


@needs_second_oracle
def test_properties_have_the_edges_of_tokenizers_1():
    names = [name.split(":") for name in archive("keyed").names() if ":" in name]
    for key, value in [*names[::9], ("", "bidim"), ("age", "3.0"), ("age", "v160")]:
        codes = {c for bound in keyed_property(key, value).bounds for c in (bound - 1, bound)}
        edges = CharSet.of(chr(c) for c in codes if 0 <= c < 0xD800 or 0xE000 < c < 0x110000)
        source = rf"\P{{{key and key + '='}{value}}}"
        assert compare("fancy_regex", source, ["".join(edges.chars())]) == "dfa"
    for name in "scx=Lu", "age=3.3", "InBasicLatin", "isc", "=alpha", "alpha=yes":
        assert compare("fancy_regex", rf"\p{{{name}}}", []) == "invalid"


@pytest.mark.parametrize("as_oniguruma", [False, True])
@pytest.mark.parametrize(
    "source", [*dict.fromkeys(NAMED.values()), "(?:a+)?", r"([.!])\1*", r"\d+\.?\d*"]
)
def test_what_both_dialects_read_alike_stays_as_it_is(source, as_oniguruma):
    assert translate_fancy(source, as_oniguruma=as_oniguruma) == source


def test_a_translation_keeps_the_spelling_that_it_can_and_the_dfa():
    expected = POSSESSIVE.replace(r"\p{N}{1,3}+", r"(?>\p{N}{1,3})").replace("$", r"\z")
    assert translate_fancy(POSSESSIVE) == expected
    assert to_dfa(parse(expected))
    assert translate_fancy(r"\w+|\b[^\w\s]", as_oniguruma=True) == r"\w+|\b[^\w\s]"


@needs_second_oracle
@pytest.mark.parametrize("source", PAST_THE_BOUNDS, ids=range(len(PAST_THE_BOUNDS)))
def test_a_pattern_past_the_bounds_runs_once_they_are_raised(source):
    for _ in range(2):
        with pytest.raises(PatternTooBig):
            translate_fancy(source, Limits())
        assert translate_fancy(source, Limits(max_nesting=2**10))
    assert compare("fancy_regex", source, ["abab"]) == "machine"


@needs_second_oracle
@pytest.mark.parametrize(("source", "taken", "rejected"), LONG_REPEATS)
def test_a_long_repeat_loads_as_far_as_in_tokenizers_1(source, taken, rejected):
    assert compare("fancy_regex", source % taken, ["abab cd"]) in ("dfa", "regex", "machine")
    assert compare("fancy_regex", source % rejected, []) == "invalid"


@pytest.mark.parametrize("source", [r"\G(?:a*a|a*b)", r"(a+?)*\Kb|(b+)?a\2", "[+-[a]|a*a|a*b|]"])
def test_what_tiktoken_alone_matches_so_is_marked(source):
    assert compare_tiktoken(source, CORNER_TEXTS).startswith(TIKTOKEN_MARK)


@pytest.mark.parametrize("draw", [neighbouring, rewritten])
def test_random_patterns_match_as_in_tiktoken(draw):
    rng = random.Random(0)
    sources = [draw(rng) for _ in range(60)]
    held = [compare_tiktoken(source, texts_for(rng, source)) for source in sources]
    assert sum(isinstance(text, str) for text in held) > 30


@pytest.mark.parametrize(
    "nested",
    [
        lambda n: "(a|" * n + r"\K" + ")*?" * n,
        lambda n: "(?<=" * n + r"\G" + ")" * n,
        lambda n: "(?:|" * n + "a" + ")+" * n,
        lambda n: "[a" * n + "]" * n,
        lambda n: "".join(rf"(a\g<{at + 2}>)" for at in range(n)) + "(b)",
    ],
)
def test_any_depth_runs_or_is_refused(nested):
    deepest = 0
    for depth in range(1, 64):
        try:
            held, deepest = translate_fancy(nested(depth), Limits()), depth
        except PatternTooDeep:
            break
    assert deepest >= 30
    assert isinstance(finder(held, True)("c"), list)
