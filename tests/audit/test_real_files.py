"""The shared cases and the real checkpoints."""

import json

import pytest

import lodestar
from tests.support.shared import SHARED, folders, needs_shared

pytestmark = needs_shared

# Less special-token-injectable, which all have that have a special token.
TRIPPED = {
    "added-token-breaks-spaces": "phi-3",
    "added-token-garbled": "deepseek-coder",
    "class-changes-prefix-space": "phi-3",
    "cleanup-eats-spaces": "whisper-large-v3",
    "ids-without-token": "t5-small",
    "lossy-round-trip": "bert-base-uncased clip mistral-v0.1 mistral-v0.3 mpt qwen2 t5-small "
    "xlm-roberta-base xlnet",
    "not-checked": "llama-3",
    "pad-equals-eos": "phi-3 whisper-large-v3",
    "rare-bytes-dropped": "falcon starcoder",
    "sentencepiece-ids-differ": "mistral-v0.1 mistral-v0.3 xlnet",
    "special-token-alters-spaces": "llama-2 mistral-v0.1-legacy phi-3 roberta-base t5-small "
    "xlm-roberta-base xlnet",
    "unreachable-tokens": "yi",
}


def index(kind):
    return [json.loads(line) for line in (SHARED / kind / "index.jsonl").read_bytes().splitlines()]


def test_each_audit_case_gives_its_rule_alone():
    for case in index("audit-cases"):
        findings = lodestar.check(SHARED / "audit-cases" / case["folder"]).findings
        serious = [finding.rule for finding in findings if finding.severity != "note"]
        assert serious == [case["rule"]] * bool(case["rule"]), case


def test_each_refusal_case_is_an_error_at_its_place():
    for case in index("cases"):
        if case["loader"] != "load":
            continue
        path = SHARED / "cases" / case["file"]
        if case["rule"] in ("not-json", "not-utf8"):
            with pytest.raises(lodestar.Refusal, match=case["rule"]):
                lodestar.check(path)
            continue
        errors = {finding.rule: finding.where for finding in lodestar.check(path).errors}
        if case["rule"]:
            assert errors.get(case["rule"]) == f"{path.name}#{case['where']}", case


@pytest.mark.parametrize("name", folders("checkpoints"))
def test_a_real_checkpoint_trips_the_known_rules(name):
    report = lodestar.check(SHARED / "checkpoints" / name, notes=True)
    found = {finding.rule for finding in report.findings}
    expected = {rule for rule, names in TRIPPED.items() if name in names.split()}
    assert found - {"special-token-injectable"} == expected
