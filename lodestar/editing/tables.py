"""A model's tensors over its vocabulary: telling which they are, and giving them new rows.

A tensor is such a table only if its name and its shape both say so. One that has either alone
stops the edit, since a wrong guess would give a model that loads and is wrong.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodestar.editing.tensor_files import CHUNK_BYTES, Replacement, Tensor, cut_short

# Modules that are always over a vocabulary.
_SURE = re.compile(
    r"(.*\.)?((word|tok|token)_emb(ed|eddings?)?|embed_tokens(_per_layer)?|tokens_embed|wte"
    r"|embed_(in|out)|(\w+_)?lm_head(\.decoder)?|predictions\.decoder|vocab_projector|lm_loss)"
)
# Modules that are over it if they are as tall, and lie outside the numbered layers.
_LIKELY = re.compile(
    r"([a-z_]\w*\.)*(shared|(value_)?embed(dings?)?|w|head|(embedding_)?decoder|unembed"
    r"|output(_layer|_projection)?|proj(_out)?|out_proj|predictions(\.dense)?)",
    re.IGNORECASE,
)
_OF_LOGITS = re.compile(r"(.*\.)?\w*logits?_(bias|scale)")
_OF_POSITIONS = re.compile(r"(^|[._])(wpe|pos|positions?|positional)([._]|$)")
# numpy has no bfloat16, which is the upper half of a float32.
_STORED = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def _is_sure(tensor: Tensor) -> bool:
    return bool(_SURE.fullmatch(tensor.name.rpartition(".")[0]))


def _is_named(tensor: Tensor) -> bool:
    """Whether the name is one that a table may have."""
    module, _, leaf = tensor.name.rpartition(".")
    is_likely = _LIKELY.fullmatch(module) and (leaf == "bias" or "weight" in leaf)
    fits = is_likely or _is_sure(tensor) or _OF_LOGITS.fullmatch(tensor.name)
    return bool(fits) and not _OF_POSITIONS.search(tensor.name)


def matrices(tensors: Sequence[Tensor]) -> list[Tensor]:
    """What may be the embeddings or the output layer, the surest first."""
    named = (each for each in tensors if _is_named(each) and len(each.shape) == 2)
    weights = (each for each in named if each.name.endswith("weight"))
    return sorted(weights, key=lambda each: not _is_sure(each))


def table_height(tensors: Sequence[Tensor], stated: Collection[int] | None, least: int) -> int:
    """How many rows the tables have: one of the `stated` sizes, if there is a config to state any.

    Raises ValueError unless each tensor is plainly a table of that height, or plainly none.
    """
    for tensor in filter(_is_named, tensors):
        if tensor.dtype not in _STORED:
            raise ValueError(
                f"{tensor} is quantized, as {tensor.dtype:.12}. Edit the model before quantizing it"
            )
    if not (found := matrices(tensors)):
        raise ValueError("no tensor has a name that embeddings or an output layer are known by")
    first = next((each for each in found if each.shape[0] in (stated or ())), found[0])
    height = first.shape[0]
    if stated is not None and height not in stated:
        said = " and ".join(f"{size:,}" for size in sorted(stated)) or "left out"
        raise ValueError(f"{first} has {height:,} rows, but vocab_size in config.json is {said}")
    if height < least:
        raise ValueError(f"{first} has {height:,} rows, but the tokenizer's model needs {least:,}")
    for tensor in tensors:
        _check(tensor, height)
    return height


def _check(tensor: Tensor, height: int) -> None:
    axes = tensor.shape.count(height)
    if axes > 1 or (axes and not _is_named(tensor)):
        kind = "a table of positions" if _OF_POSITIONS.search(tensor.name) else "another size"
        raise ValueError(
            f"{tensor} has the vocabulary's length of {height:,}, which may be the vocabulary "
            f"or may be {kind}"
        )
    if not axes and _is_sure(tensor) and tensor.name.endswith((".weight", ".bias")):
        raise ValueError(f"{tensor} is over a vocabulary, but not over one of {height:,} tokens")
    if axes and tensor.end - tensor.start != math.prod(tensor.shape) * _width(tensor):
        raise ValueError(f"{tensor} has more or fewer bytes than its shape takes")


def _width(tensor: Tensor) -> int:
    return np.dtype(_STORED[tensor.dtype]).itemsize


@dataclass(frozen=True)
class Rows:
    """Where each row of a new table comes from, given old tables of `old_height` rows.

    `copied` has an old row for each new one, or -1. Such a row is the mean of the old ones in
    `spellings` or, if that has none, of the first `tokens`.
    """

    old_height: int
    tokens: int
    copied: Sequence[int]
    spellings: Mapping[int, Sequence[int]]

    def replacement(self, path: Path, tensor: Tensor) -> Replacement:
        axis = tensor.shape.index(self.old_height)
        shape = (*tensor.shape[:axis], len(self.copied), *tensor.shape[axis + 1 :])
        return Replacement(shape, math.prod(shape) * _width(tensor), self._chunks(path, tensor))

    def _chunks(self, path: Path, tensor: Tensor) -> Iterator[bytes]:
        axis = tensor.shape.index(self.old_height)
        shape = math.prod(tensor.shape[:axis]), self.old_height, math.prod(tensor.shape[axis + 1 :])
        stored = np.fromfile(path, _STORED[tensor.dtype], math.prod(shape), offset=tensor.start)
        if len(stored) < math.prod(shape):
            raise cut_short(path)
        copied, step = np.array(self.copied), max(CHUNK_BYTES // (8 * shape[2] or 1), 1)
        for table in stored.reshape(shape):
            overall = None
            for start in range(0, len(copied), step):
                block = table[sources := copied[start : start + step]]
                for at in np.flatnonzero(sources < 0).tolist():
                    if parts := self.spellings.get(start + at):
                        block[at] = _mean(table, parts, step)
                    else:
                        if overall is None:
                            overall = _mean(table, range(self.tokens), step)
                        block[at] = overall
                yield block.tobytes()


def _mean(table: NDArray[Any], rows: Sequence[int], step: int) -> NDArray[Any]:
    """Summed in float64, `step` rows at a time, and rounded to the nearest value of the type."""
    is_bfloat16, total = table.dtype.kind == "u", np.zeros(table.shape[1])
    for start in range(0, len(rows), step):
        block = table[np.array(rows[start : start + step])]
        if is_bfloat16:
            block = (block.astype(np.uint32) << 16).view(np.float32)
        total += block.sum(axis=0, dtype=np.float64)
    if not is_bfloat16:
        return (total / len(rows)).astype(table.dtype)
    bits = (total / len(rows)).astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(table.dtype)
