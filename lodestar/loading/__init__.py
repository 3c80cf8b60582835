"""The ways in: from a source to a checked Spec, and on to a tokenizer or a vocabulary."""

from lodestar.loading.checking import read_leniently
from lodestar.loading.general import from_spec, load, loads
from lodestar.loading.sources import Located, Source, locate

__all__ = ["Located", "Source", "from_spec", "load", "loads", "locate", "read_leniently"]
