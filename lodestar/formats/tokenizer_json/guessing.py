"""Components that tokenizers reads by their fields, whatever their `type` says."""

from collections.abc import Iterator
from typing import Any

from lodestar.errors import Refusal
from lodestar.formats.refusals import Guessed
from lodestar.formats.tokenizer_json.components import Block
from lodestar.formats.tokenizer_json.structure import MEMBERS, block_faults, schema

# The kinds that can do without a type, in the order in which the oracle tries them.
_TRIED = {
    "normalizer": ("BertNormalizer", "Strip", "Sequence", "Replace", "Prepend"),
    "post_processor": ("RobertaProcessing", "BertProcessing", "TemplateProcessing"),
    "decoder": ("BPEDecoder", "WordPiece", "CTC", "Replace", "Strip"),
}


def guess_types(slot: str, block: Any, where: str) -> Iterator[Refusal]:
    """Give each component the type that the oracle takes it for, with a refusal for each change."""
    if slot not in _TRIED or not isinstance(block, dict):
        return
    kind = next((kind for kind in _TRIED[slot] if _has_fields(slot, kind, block)), None)
    if kind and (fault := _type_fault(slot, kind, block)):
        block["type"] = kind
        found = fault.reason.partition(". ")[0]
        reason = f"{found}. By its fields tokenizers takes it for a {kind}: write that type."
        yield Guessed(fault.rule, where + fault.where.removeprefix(f"/{slot}"), reason)
    if block.get("type") == "Sequence" and isinstance(members := block.get(MEMBERS[slot]), list):
        for at, member in enumerate(members):
            yield from guess_types(slot, member, f"{where}/{MEMBERS[slot]}/{at}")


def _has_fields(slot: str, kind: str, block: Block) -> bool:
    definitions = schema()["$defs"]
    required = (definitions.get(kind) or definitions[f"{slot}.{kind}"])["required"]
    return block.keys() >= set(required) - {"type"}


def _type_fault(slot: str, kind: str, block: Block) -> Refusal | None:
    """What is wrong with a type that the oracle overrules."""
    name = block.get("type")
    if name == kind or ((slot, name) == ("normalizer", "Bert") and kind != "BertNormalizer"):
        return None
    goes_by_fields = slot == "post_processor" or (slot, name) == ("normalizer", "BertNormalizer")
    for fault in block_faults(slot, block):
        is_lack = goes_by_fields and fault.rule == "missing-field" and fault.where.count("/") == 2
        if is_lack or (fault.where == f"/{slot}/type" and fault.rule != "wrong-type"):
            return fault
    return None
