"""No proof is false: tiny tokenizers with every flag, on every short text, against the oracle."""

import pytest

from lodestar.equivalence import added_proof, model_proof, proofs
from tests.support.shared import needs_second_oracle
from tests.support.tiny_pipelines import trial, two_version_family


def test_no_text_of_five_characters_contradicts_a_proof():
    counts, false = trial(range(260), 5)
    assert not false, false[0]
    assert counts["same ids"] > 600
    assert counts["extends"] > 200
    assert counts["same decoding"] > 600


@needs_second_oracle
def test_nor_one_within_version_2_or_across_the_versions():
    counts, false = trial(range(50), 4, two_version_family)
    assert not false, false[0]
    assert counts["same ids"] > counts["same ids, across versions"] > 200
    assert counts["extends, across versions"] > 20


@needs_second_oracle
def test_a_proof_that_overlooks_the_drifts_is_caught(monkeypatch):
    monkeypatch.setattr(proofs, "drifts", lambda *_: ())
    assert trial([0], 3, two_version_family)[1]


@pytest.mark.parametrize(
    ("owner", "condition", "wrong", "seed"),
    [
        (model_proof.Side, "drops", False, 225),
        (model_proof.Side, "merges_stand_ins", False, 188),
        (model_proof, "_never_stuck", lambda *_: True, 72),
        (added_proof, "only_spaces", lambda _: False, 250),
        (added_proof.Overlaps, "of", lambda *_: (), 145),
        (added_proof._FlagChanges, "_either_pass", lambda *_: True, 52),
        (added_proof._FlagChanges, "_no_trace", lambda *_: True, 0),
    ],
)
def test_a_lemma_without_its_condition_is_caught(monkeypatch, owner, condition, wrong, seed):
    monkeypatch.setattr(owner, condition, wrong)
    assert trial([seed], 5)[1]
