import subprocess
import sys
import threading

import pytest

from lodestar import Limits
from lodestar.oniguruma import (
    PatternTooDeep,
    PatternTooLarge,
    finder,
    literal,
    machine,
    matching,
    parse,
    to_dfa,
)
from tests.oniguruma.fuzzing import compare

TOO_DEEP = {
    "(" * 2047 + "a" + ")" * 2047: "groups and repeats nest",
    "a" + "{1,2}" * 200: "groups and repeats nest",
    "[" * 4000 + "a" + "]" * 4000: "classes nest",
    "".join(rf"(a\g<{n + 2}>)" for n in range(200)) + "(b)": "calls and references nest",
}
JUST_TOO_DEEP = [
    "(a|" * 400 + "b" + ")?" * 400,
    "a" + "{1,2}" * 200,
    "[" * 4000 + "a" + "]" * 4000,
    "".join(rf"(a\g<{n + 2}>?)" for n in range(70)) + "(b)",
]


@pytest.mark.parametrize(("source", "fault"), TOO_DEEP.items(), ids=range(len(TOO_DEEP)))
def test_nesting_past_a_limit_is_named(source, fault):
    with pytest.raises(PatternTooDeep, match=fault):
        parse(source, Limits())
    with pytest.raises(PatternTooDeep, match=fault):
        parse(source, Limits(max_nesting=65, max_pattern_length=2**20))


@pytest.mark.parametrize("source", JUST_TOO_DEEP, ids=range(len(JUST_TOO_DEEP)))
def test_a_pattern_past_the_bounds_runs_once_they_are_raised(source):
    before = sys.getrecursionlimit(), threading.stack_size()
    assert parse(source, Limits(max_nesting=2**12)).machine
    assert (sys.getrecursionlimit(), threading.stack_size()) == before
    assert compare(source, ["bab", "ca" * 9]) == "machine"


def test_classes_that_fold_to_too_many_parts_are_refused():
    with pytest.raises(PatternTooLarge, match="250,000 parts"):
        parse("(?i)" + r"[\w]" * 1200, Limits())


def test_calls_at_the_limit_run():
    source = "".join(rf"(a\g<{n + 2}>)" for n in range(80)) + "(b)"
    assert compare(source + r"{0}|\g<1>", ["a" * 90 + "b"]) == "machine"


def test_the_machine_does_not_recurse_with_the_text():
    assert compare(r"(a\g<1>?b)|(?:\Gc|d)+", ["a" * 50 + "b" * 50 + "d" * 5000]) == "machine"


@pytest.mark.parametrize(
    ("source", "fault"),
    [("b(*ERROR)", "panics"), ("(*COUNT{?})", "panics"), (r"(?<=\Kb.)b", "overlap")],
)
def test_where_the_oracle_panics_matching_raises(source, fault):
    assert compare(source, ["bbbbb"]) == "oracle fails"
    with pytest.raises(ValueError, match=fault):
        finder(source, True)("bbbbb")


def test_the_machine_earns_its_time_from_the_text(monkeypatch):
    monkeypatch.setattr(matching, "BASE_SECONDS", 0.05)
    monkeypatch.setattr(matching, "SECONDS_PER_CHARACTER", 0)
    assert compare(r"(.)\1", ["the eerie sleeve " * 3000]) == "machine"


def test_the_machine_limits_its_open_choices(monkeypatch):
    monkeypatch.setattr(machine, "_MOST_ENTRIES", 1000)
    with pytest.raises(ValueError, match="open choices"):
        finder(r"(?:|\G)" * 3000, True)("a")


@pytest.mark.parametrize("opener", ["(", "(?>", "(?=", "(?i:"])
def test_nesting_at_the_limit_runs(opener):
    assert compare(opener * 99 + "a" + ")" * 99, ["bab"]) in ("dfa", "regex")


@pytest.mark.parametrize("source", ["(?:a|aa)+$", "(?:a|aa)+$|", r"\K(?:a|aa)+$"])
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
