"""What a worker does: turns a batch of documents into the ids that a shard stores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lodestar.corpus.batch import Batch
from lodestar.packing import layout
from lodestar.spec.models import has_dropout
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.facade import pipeline_of


class Encoded(NamedTuple):
    """Document `i` has `ids[bounds[i] : bounds[i + 1]]`."""

    ids: NDArray[Any]
    bounds: NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class BatchEncoder:
    """`end` holds the id to put after each document, if there is one."""

    tokenizer: Tokenizer
    add_special_tokens: bool
    special_as_text: bool
    end: list[int]
    dtype: str

    def __call__(self, batch: Batch) -> Encoded:
        pipeline = pipeline_of(self.tokenizer, self.add_special_tokens, self.special_as_text)
        if isinstance(batch.content, bytes):
            ids, bounds = pipeline.flat_lines(batch.content, self.end)
        else:
            ids, bounds = pipeline.flat(batch.documents(keep_ends=False), 1, self.end)
        return Encoded(ids.astype(layout.stored_type(self.dtype)), bounds)


def batch_encoder(
    tokenizer: Tokenizer, add_special_tokens: bool, special_as_text: bool, eot_id: int | None
) -> BatchEncoder:
    """The encoder for these options. It adds no end-of-text token after the post-processor's."""
    if has_dropout(tokenizer.spec.model):
        raise ValueError("dropout makes ids random, so a pack could not be repeated or resumed")
    ends = pipeline_of(tokenizer, add_special_tokens, special_as_text).ends
    is_there = bool(ends and ends[1][-1:] == [eot_id])
    end = [] if eot_id is None or is_there else [eot_id]
    spec = tokenizer.spec
    inserted = tokenizer.encode_flat([""], add_special_tokens=add_special_tokens)[0].tolist()
    largest = max(0, *spec.model.vocab.values(), *(token.id for token in spec.added), *inserted)
    dtype = layout.smallest_type(largest)
    return BatchEncoder(tokenizer, add_special_tokens, special_as_text, end, dtype)
