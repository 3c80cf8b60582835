"""A quick slice of `python -m oracle.random_pipelines`, and checks that the comparison can fail."""

from collections import Counter

import pytest

from lodestar.reference import pre_tokenizers
from lodestar.reference.encoder import Offsets
from tests.support.comparison import compare
from tests.support.pipelines import random_pipeline
from tests.support.second_comparison import compare_second
from tests.support.shared import needs_second_oracle

SLICE = 60


@pytest.mark.parametrize("first", range(0, 4 * SLICE, SLICE))
def test_oracle_reference_and_kernel_agree(first):
    outcomes = {seed: compare(random_pipeline(seed)) for seed in range(first, first + SLICE)}
    assert {seed: found.differences for seed, found in outcomes.items() if found.differences} == {}
    refusals = Counter(found.refused for found in outcomes.values() if found.refused)
    assert refusals.total() < SLICE / 4, refusals
    calls = sum(found.calls for found in outcomes.values())
    assert sum(found.oracle_failures for found in outcomes.values()) < calls / 5


@needs_second_oracle
@pytest.mark.parametrize("first", range(0, 4 * SLICE, SLICE))
def test_they_agree_in_version_2(first):
    outcomes = {seed: compare_second(random_pipeline(seed)) for seed in range(first, first + SLICE)}
    assert {seed: found.differences for seed, found in outcomes.items() if found.differences} == {}
    assert sum(not found.refused for found in outcomes.values()) > SLICE / 2


def test_a_seed_always_gives_the_same_pipeline():
    assert random_pipeline(7) == random_pipeline(7) != random_pipeline(8)


def _is_noticed():
    return any(compare(random_pipeline(seed)).differences for seed in range(SLICE))


def test_wrong_offsets_are_noticed(monkeypatch):
    monkeypatch.setattr(Offsets, "of", lambda self, piece, tokens: [(0, 1)] * len(tokens))
    assert _is_noticed()


def test_a_wrong_split_is_noticed(monkeypatch):
    monkeypatch.setitem(pre_tokenizers._JOINED, "MergedWithNext", ())
    assert _is_noticed()
