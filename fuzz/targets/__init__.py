"""Each target is a module with three functions.

`seeds()` gives sound inputs, made from our own fixtures; `mutate(data, rng)` gives a neighbour
of an input; `run(data)` tries one, names the outcome, and raises only if it finds a fault.
"""

import importlib

# For each target, the files of lodestar/ whose coverage guides it. Instrumenting all is slow.
GUIDES = {
    "loader": ["rules/*", "readers/json_text", "readers/structure", "readers/models"],
    "pattern": ["pattern/*"],
    "piece_lists": ["readers/piece_list", "readers/r*", "readers/sp*", "readers/vocab_txt"],
    "other_formats": ["readers/gguf*", "readers/s[ce]*", "readers/[ao]*", "readers/tekken"],
    "tools": ["verifier/audit/*", "verifier/explaining", "writers/*"],
    "frozen": ["verifier/frozen", "verifier/comparison"],
    "kernel": ["native/steps", "native/encoder", "native/models"],
}
NAMES = tuple(GUIDES)


def target(name):
    return importlib.import_module(f"fuzz.targets.{name}")
