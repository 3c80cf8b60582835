import random
from functools import partial

import pytest
import tiktoken

from lodestar.oniguruma import PatternUnsupported, finder, parse, to_dfa, translate_fancy
from lodestar.patterns import GPT2, O200K
from lodestar.unicode import CharSet
from lodestar.unicode.tables import archive, property_set
from tests.oniguruma import fuzzing
from tests.support.shared import needs_second_oracle

POSSESSIVE = r"'(?i:[sdmt]|ll)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|\s++$|\s+(?!\S)|\s"
SOURCES = [
    *(GPT2, O200K, POSSESSIVE, r"\d{1,2}+\d", r"(?:a1){1,2}+", "a{2}?1", "^a|a$", "(?m)^a|a$"),
    *("a(?i)b|s", "(?s:a.)", r"\w+", r"[^\w\s]+", r"\ba|\Bb", r"\pL\PL", r"(?i)\p{Lu}"),
    *("[[:alpha:]]+", "[[:^alpha:]a]+", r"\xe9|\x{b2}", r"(?P<n>a)(?P=n)", r"\p{Script=Latin}+"),
    *("(?i)ss", "(?i)s(?:s)", "(?i)ß", "(?i)[ßa]", r"(?i)\x73\xdf?s", r"(?i)\p{L}{2}1", "(?i)a.s"),
    *("(?x) a + # b\n | \\d {1, 2}", "(?U)a+1", r"[\w--[ab]]+", r"[\pL~~[a1]]+", "((?i)b)|s"),
    *(r"(?i)[[^s]--b]", r"\b{start}\w", r"(?:a|$)+1", "a{2}{2}|b", r"\p{IsL}\p{Word}"),
    r"\p{scx=Latin}+|\P{Script_Extensions=Zyyy}",
]


@pytest.mark.parametrize("source", SOURCES)
def test_the_translation_cuts_as_tiktoken_does(source):
    rng = random.Random(0)
    texts = ["".join(rng.choices("aaabBssSßẞ111é²\u200d' \n\n", k=9)) for _ in range(150)]
    # With every part of every text a token, each match comes out as one id.
    parts = {text[i:j].encode() for text in texts for j in range(10) for i in range(j)}
    ranks = {part: rank for rank, part in enumerate(parts)}
    peer = tiktoken.Encoding("t", pat_str=source, mergeable_ranks=ranks, special_tokens={})
    find = finder(translate_fancy(source), True)
    for text in texts:
        assert [ranks[text[i:j].encode()] for i, j in find(text)] == peer.encode_ordinary(text)


@needs_second_oracle
@pytest.mark.parametrize("syntax", ["oniguruma", "fancy_regex"])
@pytest.mark.parametrize(
    "draw", [fuzzing.well_formed, fuzzing.scrambled, fuzzing.caseless, fuzzing.rare]
)
def test_random_patterns_match_as_in_tokenizers_1(draw, syntax):
    assert fuzzing.campaign(draw, 0, 200, partial(fuzzing.compare_fancy, syntax))["equal"] > 30


@needs_second_oracle
def test_each_property_that_is_taken_has_the_edges_of_tokenizers_1():
    taken = 0
    for name in archive("properties").names():
        codes = {code for bound in property_set(name).bounds for code in (bound - 1, bound)}
        edges = (chr(c) for c in sorted(codes) if 0 <= c < 0xD800 or 0xE000 < c < 0x110000)
        text, sources = "".join(edges) + "a", [rf"\P{{{name}}}", rf"[\p{{{name}}}]"]
        taken += {fuzzing.compare_fancy("fancy_regex", s, [text]) for s in sources} == {"equal"}
    assert taken > 500


@needs_second_oracle
def test_scripts_with_their_extensions():
    tables = archive("keyed")
    shared = CharSet(tuple(tables.read("scx:common"))) | CharSet(
        tuple(tables.read("scx:inherited"))
    )
    text = "".join(shared.chars()) + "aж中あア한"
    for source in r"\p{scx=Han}+", r"[^\p{scx=Kana}a]", r"(?i)\P{scx=Greek}", r"\p{scx:Common}":
        assert fuzzing.compare_fancy("fancy_regex", source, [text]) == "equal"
    assert fuzzing.compare_fancy("fancy_regex", r"\p{scx=Lu}", [text]) == "invalid"


@needs_second_oracle
@pytest.mark.parametrize("syntax", ["oniguruma", "fancy_regex"])
@pytest.mark.parametrize(
    "source",
    [r"(?<=\ba).", r"(?<!a\b|\B1).", "(?<=a(?!b)).", r"(?<=a\z)", "(?<!(a))b", "(?<=(?<!b)a)."],
)
def test_look_behinds_that_oniguruma_forbids(source, syntax):
    assert fuzzing.compare_fancy(syntax, source, ["ab ²a1 bab a", "aa\n"]) == "equal"


def test_published_patterns_stay_as_they_are_or_at_least_in_the_dfa():
    assert [translate_fancy(source) for source in (O200K, "(?:a+)?")] == [O200K, "(?:a+)?"]
    assert to_dfa(parse(translate_fancy(POSSESSIVE)))


@pytest.mark.parametrize(
    "source", ["(?:a||b)+", r"\p{age=3.0}", "(?<=(?=a)a)b", r"a\K", "(?i)" + r"[[^\w]]" * 999]
)
def test_what_has_no_counterpart_is_refused(source):
    with pytest.raises(PatternUnsupported, match="in fancy-regex"):
        translate_fancy(source)
