"""The trainers' kernel. Import it only where `native.available` is true."""

from lodestar.native._train import (
    Lattice,
    MergeRules,
    WordTable,
    greedy_uses,
    learn_from_ids,
    learn_from_table,
)

__all__ = [
    "Lattice",
    "MergeRules",
    "WordTable",
    "greedy_uses",
    "learn_from_ids",
    "learn_from_table",
]
