"""A corpus as token shards: `pack` writes them, and `Pack` reads them."""

from lodestar.packing.packer import pack
from lodestar.packing.reader import Pack

__all__ = ["Pack", "pack"]
