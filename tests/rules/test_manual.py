"""docs/rules.md against the rules that the source can raise."""

import ast
import re
from pathlib import Path

from lodestar.formats.refusals import REFUSALS, WAIVABLE

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/rules.md").read_text(encoding="utf-8")
NAME = r"[a-z]+(?:-[a-z0-9]+)+"
# Their name is put together from the model's type.
NARROW = {"not-bpe", "not-wordpiece", "not-unigram"}
# Not rules, though they look like some and stand in a module that chooses a rule as it runs.
LOOK_ALIKES = {"bert-cased", "bert-uncased", "class-overrides-pipeline", "phi-3", "utf-8-sig"}


def strings_in(node):
    texts = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return {text for text in texts if isinstance(text, str) and re.fullmatch(NAME, text)}


def rules_in(module, makers):
    """The rule that each call of a maker names. Where one names none, any name here may be it."""
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        if makers.isdisjoint(re.findall(r"\w+", ast.unparse(call.func).rpartition(".")[2])):
            continue
        arguments = [*call.args, *(word.value for word in call.keywords)]
        named = {
            name
            for each in arguments
            if isinstance(each, ast.Constant)
            for name in strings_in(each)
        }
        is_relayed = any(ast.unparse(each).endswith(".rule") for each in arguments)
        yield from named if named or is_relayed else strings_in(module)


def rules_in_the_source():
    package = ROOT / "lodestar"
    sources = [path.read_text(encoding="utf-8") for path in package.rglob("*.py")]
    helpers = re.findall(r"def (\w+)\([^)]*\brule: str[^)]*\) -> Refusal", "".join(sources))
    makers = {"Refusal", "Unwaivable", *helpers}
    found = {rule for source in sources for rule in rules_in(ast.parse(source), makers)}
    schema = next(package.rglob("tokenizer.schema.json")).read_text(encoding="utf-8")
    return (found - LOOK_ALIKES) | NARROW | set(re.findall(rf'"rule": "({NAME})"', schema))


def rules_in_the_tables(text):
    return set(re.findall(f"`({NAME})`", "".join(re.findall(r"(?m)^\|[^|]*", text))))


def test_the_manual_lists_every_rule_and_no_other():
    assert rules_in_the_tables(PAGE) == rules_in_the_source() == REFUSALS


def test_the_manual_lists_the_waivers():
    section = PAGE.partition("## Rules that can be waived")[2].partition("\n## ")[0]
    assert rules_in_the_tables(section) == WAIVABLE
