"""What a worker does with conversations: turns them into ids and a mask."""

import hashlib
import json
from array import array
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from lodestar.chat import Chat
from lodestar.chat.budget import OverBudget
from lodestar.corpus import BadRecord, Batch
from lodestar.corpus.conversations import ConversationBatch
from lodestar.packing import layout
from lodestar.packing.encoding import Encoded


@dataclass(frozen=True, slots=True)
class ChatEncoder:
    """A conversation is one document, which its template alone begins and ends."""

    chat: Chat
    allow_special: Collection[str]
    dtype: str

    @property
    def options(self) -> dict[str, Any]:
        """What the ids depend on, besides the tokenizer."""
        made_of = json.dumps([self.chat.templates, self.chat.token_variables, self.chat.stop_ids])
        return {
            "chat": True,
            "template_sha256": hashlib.sha256(made_of.encode()).hexdigest(),
            "allow_special": sorted(self.allow_special),
        }

    def __call__(self, batch: Batch) -> tuple[Encoded, Batch]:
        """The ids, and the batch without its conversations. One that is refused is a bad record."""
        if not isinstance(batch, ConversationBatch):
            raise ValueError(f"{batch.place} is plain text, and --chat needs JSONL or Parquet")
        ids, mask, bounds, refused = array("I"), bytearray(), [0], []
        for number, arguments in batch.conversations:
            try:
                out = self.chat.encode(**arguments, allow_special=self.allow_special)
                mask.extend(out.assistant_mask)
            except OverBudget as error:  # Skipping these could take the limit for every record.
                raise BadRecord(batch.source, number, str(error), batch.unit) from None
            except (ValueError, TypeError) as error:
                refused.append(BadRecord(batch.source, number, str(error), batch.unit))
            else:
                ids.extend(out.ids)
                bounds.append(len(ids))
        stored = np.array(ids, layout.stored_type(self.dtype))
        faults = tuple(sorted([*batch.faults, *refused], key=lambda fault: fault.line))
        counts = Batch([], batch.end, records=batch.records - len(refused), faults=faults)
        return Encoded(stored, np.array(bounds, np.int64), np.array(mask, layout.MASK)), counts
