import subprocess
import sys

import pytest

from lodestar.oniguruma import PatternUnsupported, finder, literal, matching, parse, to_dfa
from tests.oniguruma.fuzzing import compare

REFUSED = {
    r"(?<=\Ka)b": "in a look-around",
    "(?~|a|b)": "absent expression",
    r"\g<1>(a)": "has not begun",
    r"((?:a\g<1>b)?)": "may not advance",
    r"(a\g<1>?b)\1": "recursion beside",
    "(a)" + "".join(rf"(\g<{n}>\g<{n}>)" for n in range(1, 14)): "calling more than",
    "a(*SKIP)": "callout",
    "(?L)a": r"flag \(\?L\)",
    r"(?i)(a)\1": r"under \(\?i\)",
    r"(a\1)": "has not ended",
    r"(a*)*\1": "can match nothing",
    "(?:|a){2}": "counted repeat",
    "(?<=a++)b": "in a look-behind",
    r"(?<!\Ba?)": "variable length",
    r"(a)\1" + r"\w" * 1000: "ranges in all",
    r"\xc0\x80": "not UTF-8",
    "((a{1000}){1000}){1000}": "required repeats",
    "(" * 2047 + "a" + ")" * 2047: "levels deep",
    "a" + "{1,2}" * 200: "levels deep",
    "[" * 4000 + "a" + "]" * 4000: "nesting classes",
}


@pytest.mark.parametrize(("source", "construct"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_refusal_names_the_construct(source, construct):
    with pytest.raises(PatternUnsupported, match=construct):
        parse(source)
    assert compare(source, []) == "unsupported"


@pytest.mark.parametrize("opener", ["(", "(?>", "(?=", "(?i:"])
def test_nesting_at_the_limit_runs(opener):
    assert compare(opener * 99 + "a" + ")" * 99, ["bab"]) in ("dfa", "regex")


@pytest.mark.parametrize("source", ["(?:a|aa)+$", "(?:a|aa)+$|"])
def test_runaway_backtracking_raises(source, monkeypatch):
    monkeypatch.setattr(matching, "BASE_SECONDS", 0.02)
    with pytest.raises(ValueError, match="backtracks too much"):
        finder(source, True)("a" * 60 + "b")


def test_equivalent_patterns_have_one_dfa():
    assert to_dfa(parse("(?:a|b)(?:[ab]b*)*")) == to_dfa(parse("[ab]+"))
    assert to_dfa(literal("a.")) == to_dfa(parse(r"a\."))
    assert to_dfa(parse("[ab]+")) != to_dfa(parse("[ab]+?"))


def test_compiling_a_dfa_imports_nothing_heavy():
    script = (
        "import sys; from lodestar import oniguruma, patterns;"
        "assert oniguruma.to_dfa(oniguruma.parse(patterns.O200K));"
        "assert not {'regex', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
