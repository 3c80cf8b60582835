"""A short run of a target that is the same every time, and needs no fuzzing engine."""

from collections import Counter
from random import Random


def seeded_run(target, count, seed=0):
    """Try `count` mutated seeds, and tally the outcomes."""
    rng, seeds, outcomes = Random(seed), target.seeds(), Counter()
    for _ in range(count):
        data = rng.choice(seeds)
        for _ in range(rng.choice([1, 1, 2])):
            data = target.mutate(data, rng)
        outcomes[target.run(data)] += 1
    return outcomes
