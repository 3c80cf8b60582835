"""What a worker does: turns documents into ids, and conversations into ids and a mask."""

import hashlib
import json
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lodestar._util.joined import TextBlock
from lodestar._util.printable import quoted
from lodestar.chat import Chat
from lodestar.chat.budget import OverBudget
from lodestar.chat.conversation import ROLES
from lodestar.checkpoint.roles import token_for
from lodestar.corpus import BadRecord, Batch
from lodestar.corpus.conversations import ConversationBatch
from lodestar.packing import layout
from lodestar.spec.models import has_dropout
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.pipeline import EncodingPipeline
from lodestar.tokenizer.tokenizer import pipeline_of

_Flat = tuple[NDArray[Any], NDArray[np.int64]]


class Encoded(NamedTuple):
    """Document `i` has `ids[bounds[i] : bounds[i + 1]]`. A chat's has a `mask` too."""

    ids: NDArray[Any]
    bounds: NDArray[np.int64]
    mask: NDArray[Any] | None = None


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
        if batch.continues or batch.unfinished:
            assert pipeline.ends, "a document is cut only where the template has two ends"
            return Encoded(*self._with_parts(batch, *pipeline.ends))
        return Encoded(*self._flat(pipeline, self.end, batch.content))

    def _flat(
        self, pipeline: EncodingPipeline, end: list[int], texts: Sequence[str] | TextBlock
    ) -> _Flat:
        if isinstance(texts, TextBlock):
            ids, bounds = pipeline.flat_block(texts, end, self.dtype == "uint16")
        else:
            ids, bounds = pipeline.flat(texts, 1, end)
        stored = layout.stored_type(self.dtype)
        return ids.astype(f"<u{stored.itemsize}", copy=False).view(stored), bounds

    def _with_parts(self, batch: Batch, before: Sequence[int], after: Sequence[int]) -> _Flat:
        """Put the template's tokens where a document begins or ends, and none at a cut."""
        pipeline = pipeline_of(self.tokenizer, False, self.special_as_text)
        bare, bounds = batch.encoded(partial(self._flat, pipeline, []))
        opening, closing = np.array(before, bare.dtype), np.array([*after, *self.end], bare.dtype)
        rows = [[opening, bare[start:stop], closing] for start, stop in pairwise(bounds)]
        if batch.continues:
            del rows[0][0]
        if batch.unfinished:
            del rows[-1][-1]
        lengths = [sum(map(len, row)) for row in rows]
        return np.concatenate(list(chain.from_iterable(rows))), np.cumsum([0, *lengths])


def batch_encoder(
    tokenizer: Tokenizer, add_special_tokens: bool, special_as_text: bool, eot_id: int | None
) -> BatchEncoder:
    """The encoder for these options. It adds no end-of-text token after the post-processor's."""
    ends = pipeline_of(tokenizer, add_special_tokens, special_as_text).ends
    is_there = bool(ends and ends[1][-1:] == [eot_id])
    end = [] if eot_id is None or is_there else [eot_id]
    dtype = type_for(tokenizer, add_special_tokens)
    return BatchEncoder(tokenizer, add_special_tokens, special_as_text, end, dtype)


def type_for(tokenizer: Tokenizer, add_special_tokens: bool) -> str:
    """The type in which a tokenizer's ids are stored, if they can be packed."""
    spec = tokenizer.spec
    if has_dropout(spec.model):
        raise ValueError("dropout makes ids random, so a pack could not be repeated or resumed")
    inserted = tokenizer.encode_flat([""], add_special_tokens=add_special_tokens)[0].tolist()
    largest = max(0, *spec.model.vocab.values(), *(token.id for token in spec.added), *inserted)
    return layout.smallest_type(largest)


def eot_id_of(tokenizer: Tokenizer, eot: bool | str) -> int | None:
    """The id that `pack`'s `eot` asks for. BERT's kind has no end of text but its separator."""
    if isinstance(eot, str):
        if (found := tokenizer.token_to_id(eot)) is None:
            raise ValueError(f"the end-of-text token {quoted(eot)} is not in the vocabulary")
        return found
    if not isinstance(eot, bool):
        raise TypeError(f"eot must be True, False or a token, not {eot!r}")
    if not eot:
        return None
    spec, side_files = tokenizer.spec, tokenizer.side_files
    token = token_for(spec, "eos", side_files) or token_for(spec, "sep", side_files)
    if token is None:
        raise ValueError(
            "the tokenizer has no known end-of-text token to end documents with. Name one with "
            "--eot-token (eot='...'), or let documents run together with --no-eot (eot=False)"
        )
    return token.id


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
                if not any(out.assistant_mask):
                    _refuse_other_roles(arguments["messages"])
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


def _refuse_other_roles(messages: list[Any]) -> None:
    """Replies under another name, such as "gpt" or "model", would be left out of the mask."""
    if others := sorted({message["role"] for message in messages} - ROLES):
        raise ValueError(
            f"nothing in it would be trained on: it has the role {', '.join(map(quoted, others))}, "
            'and replies need the role "assistant"'
        )
