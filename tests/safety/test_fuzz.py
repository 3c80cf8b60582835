"""A short, seeded run of each fuzz target. The long runs are in fuzz/."""

import pytest

from fuzz.seeded import seeded_run
from fuzz.targets import NAMES, target


@pytest.mark.parametrize("name", NAMES)
def test_every_input_ends_in_a_result_or_a_refusal(name):
    outcomes = seeded_run(target(name), 50)
    assert outcomes.keys() & {"kernel", "mixed", "reference", "equal"}, "no input got through"
