import json
import re

import pytest

from lodestar import patterns
from lodestar.oniguruma import finder, matching, parse
from lodestar.oniguruma.nodes import sets_of
from lodestar.unicode import string_map
from lodestar.unicode.clusters import break_class
from lodestar.unicode.tables import property_set
from tests.oniguruma.fuzzing import (
    campaign,
    caseless,
    compare,
    exotic,
    idling,
    odd_escapes,
    rare,
    referring,
    scrambled,
    skipping,
    well_formed,
)
from tests.support.shared import SHARED, corpus, needs_shared

TEXTS = [
    *("", " ab", "abbc", "baab", "aaab", "abaa", "(" * 25 + ")" * 25),
    "aab abab baac\nb\n",
    "It'S 'ſ they'LL 'ﬆ don't 12345 ²½ ٣٤ HTTPServer ǅx  \t\r\n\r\n  /x/\n ",
    "ßs sß sss ſẞ ﬃ ﬀi fﬁ ffi K İi̇ı",
    "a(b|c.d $€ !!!??--- a\u200db 中、あ😀\U00010d4a\U00010940\x1c\x85\u180e",
]
IN_THE_DFA = [
    *(getattr(patterns, name) for name in patterns.__all__),
    *("", "|a", "a*", "(?:|a)*", "(?:a|)+b", "(?:a?b?){2,3}", "a+?", "(?:a+?)*", "a{1,2}?"),
    *(r"\d{1,3}+", "a{2}?", "a{,2}", "a{2,1}a", "a++b", r"\s?+\S*+", r"(?>\d{1,3})\d", "(?>a|ab)"),
    *("^", "$", r"\A.", r".\z", r"\b", r"\B", r"(?<=\s)\S", "(?<!a|b)b", "(?m:.)+", r"\R"),
    *(r"\w+", r"[\w]+", r"\h", r"\pL", r"\p{Han}", r"\p{^L}", r"\p{ Upper-case_Letter }"),
    *(r"\p{Emoji}", r"\p{In_Hiragana}", "[[:punct:]]", r"\p{Punct}", "[[:^alpha:]]"),
    *("[a-z&&[^b]]", r"[^(\s|[.,!?…])]+", "[]a-]", r"\x{61}\u0062|\141|\xc3\x9f|\cJ"),
    *("(?i)sss", "(?i)ffi", "(?i)ß", "(?i)[ß]", "(?i)[^ß]", "(?i)k|i", "(?i)İ", "a(?i)B|C"),
    *(r"(?i)\p{Lu}", r"(?i)[\p{Lu}]", "(?x) a + b # comment\n | c", "a(?#x)+"),
    *(r"\w(?=\s|$)", r"(?<=^|\s)\w", r"(?<!^|a)\w(?!\b|b)"),
    *(r"([!?-])\1*", r"(?<n>[ab])\k<n>"),
    *(r"[^\x00-\xff]", r"[\x7f-\xff]", r"(?W)\w+\b", r"(?P)[[:alpha:]]", r"(a|b)\g<1>", r"\M-i"),
    r"(?:([!?-])\1)+",
    *(
        r"\g<1>(a)",
        r"\x{61 62}+",
        r"[\x{61-63 e9}]",
        r"\c\M-a|\x{110000}|\xc1\xa1",
        "[c-[a]b]",
        r"[\w&&[^\x00-\x{ff}]]",
        r"[^[^\s\S]]",
        r"[^[^\d\D]]",
    ),
    *("(?Ii)k|ss", "(?C)(a)+", "a(?{code})b", "(?:ab){1}+", r"^.*b", r"(?i)[^k\x80-\xff]"),
]
THROUGH_REGEX = [
    *(r"\Z", "a(?=ab)", "(?<=ab|c+)a", "(?<!a*b)a", "(?>a|ab)a", "(?:ab)++a"),
    *(r"([ab])\1(?=ab)", "[ab]*a[ab]{20}", "a{100000}"),
    *(r"\X", r"\y", r"(?y{w})\X", "a(*FAIL)|b"),
]
ON_THE_MACHINE = [
    *(r"(.)\1", r"(a+b)\1", r"(a)?b\1", r"(\p{L})\k<-1>", r"(.*)(a?)*\1", r"(?<=a|\bb)(.)\1"),
    *(
        r"(?(<1>).|()(?(<1>))){2}",
        "(?(a)(?:^)+)",
        r"()\k<1+0>(?<=\g<1>|)",
        "(?:)?(*COUNT[n]{<})(*CMP{n,>,0})",
        r"((b\g<0>)?){2}\1",
    ),
    *(r"\Ga", r"a\Kb", r"a\K", r"(?<=\Ka)b", "(a)?(?(1)a|b)", "(?(a)a|b)", "(a)?b(?(1))"),
    "(a)?(?(1)(?:a|b))",
    *(r"(a\g<1>?b)", r"a(?:[^ab]|\g<0>)*b", r"(?<n>a(?>\g<n>|a)*+b)|\s+", r"((?:a\g<1>b)?)"),
    *(r"(?<p>(?<c>.)(?:\g<p>|.?)\k<c+0>)", r"(?:(?<n>a)|(?<n>b))\k<n>", r"(?i)(.)\1", r"(a\1?)+"),
    *(r"(?:\1b|(a))+", r"(a*)*\1", "(?:|a){2}", r"(?<=(a))\1", "(?<=a++)b", r"(?<!\Ba?)."),
    *("(?~ab)", r"(?~|b|\w+)", r"(?~|c)\w+(?~|).", "(?L)a|ab|aab", r"(?L)\w", "(a{999}){999}"),
    *(r"'\w+(*SKIP)(*FAIL)|\w", "b(*MISMATCH)|.", "(?:a(*MAX{1})|b)+", "(?<!(?<!))"),
    "(?:a(*COUNT[n]{X})|b)+(*CMP{n,==,2})",
    # Here the oracle's optimizer changes the matches.
    *(
        r"\b.*b",
        r"(?m)(?=b).*",
        "(a)?(?(1)bb)c",
        r"\((?:[^()]|\g<0>)*\)",
        "aa(*SKIP)b",
        r"(?<=\R).",
        r"(a*)b\g<1>a",
    ),
]
INVALID = [
    *("(", ")", "[", "[]", "[b-a]", r"[\w-a]", r"[a-\w]", "[[:foo:]]", "*", "^*", "(?:a|$)+"),
    *("\\", r"\1", r"(?<n>a)\1", r"\k<n>", r"\xe9", r"\xa9", r"\u12", r"\o{8}", r"\p{IsL}"),
    *("(?s:.)", "(?P<n>a)", "(?<1>a)", "a{100001}", "(?<=(?=a))", "(?<!(a))", r"(?<=\z)"),
    *("(?<=a?b*)", "(?<!a*b{2}?)", r"\G(", "(" * 2048 + ")" * 2048),
    *(r"(\g<1>)", r"(a\g<1>)", r"\g<n>", "a(?L)", "(?-C)", "(*NOPE)", "(*MAX)", "(*MAX{t})"),
    *(
        "(?<=(?~|a))",
        "(?<=a{65536})",
        r"(?i)(?<=\1)(a)",
        r"\x{140000}",
        r"[\x61\x62\x{63 64}]",
        "a{99999}{99999}",
    ),
]


@pytest.mark.parametrize(
    ("sources", "outcome"),
    [
        (IN_THE_DFA, "dfa"),
        (THROUGH_REGEX, "regex"),
        (ON_THE_MACHINE, "machine"),
        (INVALID, "invalid"),
    ],
)
def test_each_construct_runs_where_the_manual_says(sources, outcome):
    assert {source: compare(source, TEXTS) for source in sources} == dict.fromkeys(sources, outcome)


@pytest.mark.parametrize(
    ("draw", "count", "outcomes"),
    [
        (well_formed, 500, {"dfa", "regex", "invalid"}),
        (scrambled, 3000, {"dfa", "invalid"}),
        (caseless, 500, {"dfa"}),
        (rare, 500, {"dfa", "regex", "invalid"}),
        (exotic, 600, {"dfa", "regex", "machine", "invalid"}),
        (referring, 150, {"machine"}),
        (skipping, 300, {"machine"}),
        (idling, 150, {"machine"}),
        (odd_escapes, 1000, {"dfa", "invalid"}),
    ],
)
def test_random_patterns_agree_with_the_oracle(draw, count, outcomes, monkeypatch):
    monkeypatch.setattr(matching, "BASE_SECONDS", 0.1)  # a few of them backtrack without end
    assert outcomes <= set(campaign(draw, 0, count))


def test_long_case_folds_agree_with_the_oracle():
    chars = [char for char, fold in string_map("case_fold").items() if len(fold) > 1]
    text = " ".join(f"{char} {char.casefold()} {char.upper()}" for char in chars)
    for char in chars:
        for source in (char, char.casefold(), f"[{char}]"):
            assert compare(f"(?i){source}", [text]) == "dfa"


@pytest.mark.parametrize("frame", ["a{}a", "😀{}\u200d😀", "\u1100{}\u11a8"])
def test_text_segments_agree_with_the_oracle_at_the_edges_of_each_class(frame):
    sets = [*map(break_class, "cezipsLVTxkm"), property_set("extendedpictographic")]
    codes = {code for each in sets for bound in each.bounds for code in (bound - 1, bound)}
    chars = (chr(code) for code in sorted(codes) if 0 <= code < 0xD800 or code > 0xE000)
    assert compare(r"\X\K", ["".join(map(frame.format, chars))]) == "machine"
    assert compare(r"\Y", ["\U00011a3aa"]) == "regex"


def test_words_agree_with_the_oracle_at_the_edges_of_each_class():
    sets = sets_of(parse(r"(?y{w})\y"))
    codes = {code for each in sets for bound in each.bounds for code in (bound - 1, bound)}
    chars = [chr(code) for code in sorted(codes) if 0 <= code < 0xD800 or 0xE000 < code < 0x110000]
    frames = ["a{}a ", "1{}1 ", "א{}א ", "ア{0}{0} ", "🇫{}🇫 "]
    assert compare(r"(?y{w})\y", ["".join(map(f.format, chars)) for f in frames]) == "regex"


def test_a_literal_has_no_syntax():
    assert finder("a.", False)("a.aba.a.") == [(0, 2), (4, 6), (6, 8)]
    assert finder("", False)("ab") == [(0, 0), (1, 1), (2, 2)]
    assert finder("", False)("") == []


@needs_shared
def test_every_published_pattern_runs_in_the_dfa():
    found = {
        json.loads(match)
        for kind in ("checkpoints", "wild")
        for path in (SHARED / kind).glob("*/tokenizer.json")
        for match in re.findall(rb'"Regex"\s*:\s*("(?:[^"\\]|\\.)*")', path.read_bytes())
    }
    names = [path.name.removesuffix(".txt.gz") for path in (SHARED / "corpora").glob("*.txt.gz")]
    texts = [*TEXTS, *(corpus(name, 1000) for name in names)]
    assert {compare(source, texts) for source in found} == {"dfa"}
