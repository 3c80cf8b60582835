"""A corpus as token shards: `pack` writes them, and `Pack` reads them."""

from lodestar.corpus.shards.packing import pack
from lodestar.corpus.shards.reader import Pack

__all__ = ["Pack", "pack"]
