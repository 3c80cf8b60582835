"""Rules on settings for one call that were saved into the file or its config."""

import contextlib
from typing import Any

from lodestar._util.printable import quoted
from lodestar.audit.audited import PROBES, AuditedTokenizer, ids_or_none, rule
from lodestar.audit.findings import Fault, Unusable
from lodestar.checkpoint.side_files import TOKENIZER_CONFIG
from lodestar.spec import Truncation
from lodestar.spec.models import BPE

# Past this many tokens, a text or its ids would bury the report.
_LONGEST_SHOWN = 8192
_DRAWS = 50


@rule("error")
def saved_dropout(audited: AuditedTokenizer) -> Fault | None:
    model = audited.spec.model
    if not isinstance(model, BPE) or not 0 < (model.dropout or 0) <= 1:
        return None
    witness: dict[str, Any] = {"dropout": model.dropout}
    # Skipping every merge is one of the outcomes, however rare.
    if sure := audited.difference(audited.tokenizer.with_dropout(1.0), "other"):
        random = audited.tokenizer.with_dropout(model.dropout, seed=0)
        draws = (random.encode(sure["text"], add_special_tokens=False).ids for _ in range(_DRAWS))
        other = next((ids for ids in draws if ids != sure["ids"]), sure["other"])
        witness |= {"text": sure["text"], "encodings": [sure["ids"], other]}
    return Fault(
        "/model/dropout",
        f"Dropout is {model.dropout}, so merges are skipped by chance and one text gets many "
        "encodings. Set it to null before release, which changes the ids to those without dropout.",
        witness,
    )


@rule("warning")
def truncation_on(audited: AuditedTokenizer) -> Fault | None:
    if not (truncation := audited.spec.truncation):
        return None
    witness: dict[str, Any] = {"max_length": truncation.max_length}
    with contextlib.suppress(Unusable):
        audited.need("truncation")
        if truncation.max_length <= _LONGEST_SHOWN:
            witness |= _cut_text(audited, truncation)
    return Fault(
        "/truncation",
        f"Every encoding is cut to {truncation.max_length:,} tokens, silently, in each library "
        "that obeys the file. Set truncation to null, and truncate in the call.",
        witness,
    )


def _cut_text(audited: AuditedTokenizer, truncation: Truncation) -> dict[str, Any]:
    """A text that is too long, with its length before and after the cut."""
    truncating = audited.variant(truncation=truncation)
    for word in ("a", *PROBES):
        text = " ".join([word] * (truncation.max_length + 1))
        whole, cut = audited.encode(text, special=True), ids_or_none(truncating, text, special=True)
        if whole and cut is not None and len(cut) < len(whole):
            return {"length": len(whole), "truncated_length": len(cut), "text": text}
    return {}


@rule("warning")
def padding_on(audited: AuditedTokenizer) -> Fault | None:
    if not (padding := audited.spec.padding):
        return None
    strategy = "BatchLongest" if padding.length is None else {"Fixed": padding.length}
    witness: dict[str, Any] = {"strategy": strategy}
    batch = ["a", "a b c d"] if padding.length is None else ["a"]
    with contextlib.suppress(Unusable, ValueError):
        audited.need("padding", "post_processor")
        ids = audited.variant(padding=padding).encode_batch(batch)[0].ids
        witness |= {"text": "a", "batch": batch, "length": len(ids), "ids": ids[:_LONGEST_SHOWN]}
    return Fault(
        "/padding",
        f"Encodings are filled with id {padding.pad_id}, which callers that ignore the attention "
        "mask count or feed to the model. Set padding to null, and pad in the call.",
        witness,
    )


@rule("warning")
def split_special_tokens_on(audited: AuditedTokenizer) -> Fault | None:
    is_on, where = audited.side_files.setting("split_special_tokens", bool, TOKENIZER_CONFIG)
    if not is_on or audited.spec.version == "2.0":
        return None
    texts = (token.content for token in audited.spec.added if token.special)
    witness = audited.difference_among(texts, audited.variant(added_tokens=()), "auto_ids")
    if not witness:
        return None
    chats = ", even where the chat template writes it" * bool(audited.side_files.chat_templates())
    return Fault(
        where,
        f"AutoTokenizer spells a special token such as {quoted(witness['text'])} in pieces{chats}, "
        f"while loaders of {audited.file_name} give its id. Remove split_special_tokens, and pass "
        "it in the calls that encode untrusted text.",
        witness,
    )
