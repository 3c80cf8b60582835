"""A corpus as token shards: `pack` writes them, and `Pack` reads them."""

from lodestar.packing.reader import Pack
from lodestar.packing.run import pack

__all__ = ["Pack", "pack"]
