"""Malformed components that tokenizers reads all the same, by their fields or their order."""

from collections.abc import Iterator
from typing import Any

from lodestar.errors import Refusal
from lodestar.formats.refusals import Tolerated, is_waivable
from lodestar.formats.tokenizer_json.components import Block
from lodestar.formats.tokenizer_json.structure import MEMBERS, block_faults, schema

# The kinds that can do without a type, in the order in which the oracle tries them, and their
# fields in the order in which it takes them from a list.
_TRIED = {
    "normalizer": {
        "BertNormalizer": "clean_text handle_chinese_chars strip_accents lowercase",
        "Strip": "strip_left strip_right",
        "Sequence": "normalizers",
        "Replace": "pattern content",
        "Prepend": "prepend",
    },
    "pre_tokenizer": {},
    "post_processor": {
        "RobertaProcessing": "sep cls trim_offsets add_prefix_space",
        "BertProcessing": "sep cls",
        "TemplateProcessing": "single pair special_tokens",
    },
    "decoder": {
        "BPEDecoder": "suffix",
        "WordPiece": "prefix cleanup",
        "CTC": "pad_token word_delimiter_token cleanup",
        "Replace": "pattern content",
        "Strip": "content start stop",
    },
}
_SETTINGS = {
    "truncation": "direction max_length strategy stride",
    "padding": "strategy direction pad_to_multiple_of pad_id pad_type_id pad_token",
}
_CHOICES = ("type", "behavior", "prepend_scheme", "direction", "strategy")
_GUESSABLE = ("missing-field", "unknown-component", "unknown-field", "wrong-type")


def mend(slot: str, holder: Any, key: str | int, where: str) -> Iterator[Refusal]:
    """Put in `holder[key]` what the oracle takes it for, with a refusal for each change."""
    if slot not in _TRIED and slot not in _SETTINGS:
        return
    if isinstance(holder[key], list) and (listed := _from_list(slot, holder[key])):
        holder[key] = listed
        reason = "found a list, whose items tokenizers takes for the fields. Write an object."
        yield Tolerated("wrong-type", where, reason)
    if not isinstance(block := holder[key], dict):
        return
    yield from _unwrap_choices(block, where)
    if slot in _SETTINGS:
        return
    if (kind := _guess(slot, block)) and (fault := _type_fault(slot, block)):
        block["type"] = kind
        found = fault.reason.partition(". ")[0]
        reason = f"{found}. By its fields tokenizers takes it for a {kind}: write that type."
        yield Tolerated(fault.rule, where + fault.where.removeprefix(f"/{slot}"), reason)
    if block.get("type") == "Sequence" and isinstance(members := block.get(MEMBERS[slot]), list):
        for at in range(len(members)):
            yield from mend(slot, members, at, f"{where}/{MEMBERS[slot]}/{at}")


def _from_list(slot: str, items: list[Any]) -> Block | None:
    if slot in _SETTINGS:
        fields = _SETTINGS[slot].split()
        return dict(zip(fields, items, strict=True)) if len(fields) == len(items) else None
    if (
        slot.endswith("izer")
        and len(items) == 1
        and items[0] in _rules(slot, "Plain")["properties"]["type"]["enum"]
    ):
        return {"type": items[0]}
    blocks = (
        dict(zip(["type", *fields.split()], [kind, *items], strict=True))
        for kind, fields in _TRIED[slot].items()
        if len(fields.split()) == len(items)
    )
    return next((block for block in blocks if _fits(slot, block["type"], block)), None)


def _unwrap_choices(block: Block, where: str) -> Iterator[Refusal]:
    """`{"Left": null}` is another spelling of `"Left"`."""
    for field in _CHOICES:
        if isinstance(value := block.get(field), dict) and list(value.values()) == [None]:
            (block[field],) = value
            reason = "found an object, whose one key tokenizers takes for the value. Write that."
            yield Tolerated("wrong-type", f"{where}/{field}", reason)


def _rules(slot: str, kind: str) -> Any:
    definitions = schema()["$defs"]
    return definitions.get(kind) or definitions[f"{slot}.{kind}"]


def _fits(slot: str, kind: str, block: Block) -> bool:
    if not block.keys() >= set(_rules(slot, kind)["required"]) - {"type"}:
        return False
    if kind == "Sequence":  # its members are judged once they are mended
        return isinstance(block[MEMBERS[slot]], list)
    return all(map(is_waivable, block_faults(slot, block | {"type": kind})))


def _guess(slot: str, block: Block) -> str | None:
    """The first kind that the fields fit, if it is another than the one that they should."""
    name, kinds = block.get("type"), list(_TRIED[slot])
    if (slot, name) == ("post_processor", "ByteLevel"):
        kinds.insert(-1, "ByteLevel")
    elif (slot, name) == ("normalizer", "Bert"):
        kinds = ["BertNormalizer"]
    kind = next((kind for kind in kinds if _fits(slot, kind, block)), None)
    return None if kind == name else kind


def _type_fault(slot: str, block: Block) -> Refusal | None:
    """What is wrong with a type that the oracle overrules."""
    by_fields = slot == "post_processor" or (slot, block.get("type")) == (
        "normalizer",
        "BertNormalizer",
    )
    faults = [fault for fault in block_faults(slot, block) if fault.rule in _GUESSABLE]
    overruled = (fault for fault in faults if by_fields or fault.where == f"/{slot}/type")
    return min(overruled, key=is_waivable, default=None)
