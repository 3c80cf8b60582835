"""Each target is a module with three functions.

`seeds()` gives sound inputs, made from our own fixtures; `mutate(data, rng)` gives a neighbour
of an input; `run(data)` tries one, names the outcome, and raises only if it finds a fault.
"""

import importlib

NAMES = ("loader", "pattern", "piece_lists", "frozen", "kernel")


def target(name):
    return importlib.import_module(f"fuzz.targets.{name}")
