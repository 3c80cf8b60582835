"""The ways in: from a source to a checked Spec, and on to a tokenizer or a vocabulary."""

from lodestar.loading.any_model import from_spec, load, loads, open_each, read_leniently

__all__ = ["from_spec", "load", "loads", "open_each", "read_leniently"]
