"""The files of a pack: a manifest, and for each shard the .bin and .idx that Megatron reads.

A .bin is the ids of its documents, end to end. An .idx is a header and three columns: each
sequence's length (int32), its byte offset in the .bin (int64), and the number of each document's
first sequence, then their count (int64). All is little-endian. A document is one sequence unless
its length does not fit; the manifest then lists the further ones in the shard's `continued`.
A pack of chats also has a .mask for each shard, with a byte for each id: 1 if it is trained on.
"""

import operator
import re
import struct
from typing import Any

import numpy as np

from lodestar._util.versions import Format

FORMAT = Format("lodestar pack", 3, "manifest of a pack")
MANIFEST = "manifest.json"
VALIDATION = "validation/"
OWN_FILE = re.compile(r"manifest\.json|shard-\d{5,}\.(bin|idx|mask)")

LENGTH, OFFSET = np.dtype("<i4"), np.dtype("<i8")
MASK = np.dtype("u1")
# From the smallest up, with Megatron's code for each. It has none for uint32.
CODES = {"uint8": 1, "uint16": 8, "int32": 4, "int64": 5}
LONGEST_SEQUENCE = np.iinfo(LENGTH).max
_HEADER = struct.Struct("<9sQBQQ")
HEADER_SIZE = _HEADER.size


def smallest_type(largest_id: int) -> str:
    """The type to write. Megatron's fast path misreads uint8, which only version 1 has."""
    return next(name for name in CODES if name != "uint8" and largest_id <= np.iinfo(name).max)


def stored_type(name: str) -> np.dtype[Any]:
    """That type as the files hold it, on any machine. KeyError if no shard has such a type."""
    if name not in CODES:
        raise KeyError(name)
    return np.dtype(name).newbyteorder("<")


def shard_name(number: int) -> str:
    return f"shard-{number:05}"


def sequences_in(shard: dict[str, Any]) -> int:
    """How many sequences a shard of the manifest has."""
    return operator.index(shard["documents"]) + len(shard.get("continued", ()))


def index_header(dtype: str, sequences: int, documents: int) -> bytes:
    return _HEADER.pack(b"MMIDIDX\0\0", 1, CODES[dtype], sequences, documents + 1)


def index_size(sequences: int, documents: int) -> int:
    return HEADER_SIZE + sequences * LENGTH.itemsize + (sequences + documents + 1) * OFFSET.itemsize


def has_masks(manifest: dict[str, Any]) -> bool:
    return "chat" in manifest.get("options", ())


def file_sizes(manifest: dict[str, Any]) -> dict[str, int]:
    """The name and the size of each file that a manifest's shards have."""
    sizes, width = {}, stored_type(manifest["dtype"]).itemsize
    for number, shard in enumerate(manifest["shards"]):
        name, tokens = shard_name(number), operator.index(shard["tokens"])
        sizes[f"{name}.bin"] = tokens * width
        sizes[f"{name}.idx"] = index_size(sequences_in(shard), shard["documents"])
        if has_masks(manifest):
            sizes[f"{name}.mask"] = tokens
    return sizes
