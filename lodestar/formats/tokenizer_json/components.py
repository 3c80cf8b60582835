"""Builds the pipeline's frozen components from blocks whose structure is known to be sound."""

import binascii
from collections.abc import Callable
from typing import Any, get_args

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.json_text import Repeating
from lodestar.formats.refusals import shifting
from lodestar.spec import (
    AddedToken,
    Padding,
    Truncation,
    decoders,
    normalizers,
    pre_tokenizers,
    processors,
)
from lodestar.spec.steps import Metaspace, Pattern

Block = dict[str, Any]

ROBERTA_FLAGS = ("trim_offsets", "add_prefix_space")
_NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_CLASSES = {
    slot: {kind.__name__: kind for kind in get_args(union)}
    for slot, union in {
        "normalizer": normalizers.Normalizer,
        "pre_tokenizer": pre_tokenizers.PreTokenizer,
        "post_processor": processors.Processor,
        "decoder": decoders.Decoder,
    }.items()
}


def build_block(name: str, block: Any) -> Any:
    """The value of the Spec's field `name`."""
    if block is None:
        return None
    if name == "added_tokens":
        names = field_names(AddedToken)
        return tuple(AddedToken(*map(entry.get, names)) for entry in block)
    if name == "truncation":
        return Truncation(**known_fields(Truncation, block))
    if name == "padding":
        length = None if block["strategy"] == "BatchLongest" else block["strategy"]["Fixed"]
        return Padding(**known_fields(Padding, {**block, "length": length}))
    return _component(name, block, f"/{name}")


def field_names(kind: Any) -> list[str]:
    """The fields of a dataclass that version 1.0 has too, in order."""
    return list(kind.__match_args__)


def known_fields(kind: Any, block: Block) -> Block:
    """The entries of a block that are fields of a dataclass; a null one takes its default."""
    return {name: block[name] for name in field_names(kind) if block.get(name) is not None}


def repeats_a_flag(block: Block) -> bool:
    """Whether the oracle gives up on a RobertaProcessing, and so reads a BertProcessing."""
    return isinstance(block, Repeating) and any(key in ROBERTA_FLAGS for key, _ in block.shadowed)


def retype_processor(block: Any) -> None:
    """Name a BertProcessing with both of Roberta's flags as the oracle reads it: by its fields."""
    if not isinstance(block, dict):
        return
    are_flags = all(isinstance(block.get(flag), bool) for flag in ROBERTA_FLAGS)
    if block.get("type") == "RobertaProcessing" and repeats_a_flag(block):
        block["type"] = "BertProcessing"
    elif block.get("type") == "BertProcessing" and are_flags and not repeats_a_flag(block):
        block["type"] = "RobertaProcessing"
    if isinstance(members := block.get("processors"), list):
        for member in members:
            retype_processor(member)


def _component(slot: str, block: Block, where: str) -> Any:
    name = block["type"]
    if name in _NORMAL_FORMS:
        return normalizers.NormalForm(name)
    kind = _CLASSES[slot][name]
    if name == "Sequence":
        [key] = field_names(kind)
        members = enumerate(block[key])
        return kind(tuple(_component(slot, each, f"{where}/{key}/{at}") for at, each in members))
    if name == "Precompiled":
        return kind(_charsmap(block["precompiled_charsmap"], f"{where}/precompiled_charsmap"))
    values = known_fields(kind, block)
    if kind is Metaspace and block.get("add_prefix_space") is False:
        _check_no_prefix(values.setdefault("prepend_scheme", "never"), where)
    return kind(**{key: _FIELDS[key](v) if key in _FIELDS else v for key, v in values.items()})


def _check_no_prefix(scheme: str, where: str) -> None:
    if scheme != "never":
        raise Refusal(
            "metaspace-contradiction",
            f"{where}/add_prefix_space",
            f"found false, but prepend_scheme is {show(scheme)}, which does add a space. "
            "Remove add_prefix_space and keep the scheme that you mean.",
        )


def _charsmap(text: str | None, where: str) -> bytes:
    """Base64 as the oracle takes it: the padding may be left out, but no bit may be spare."""
    if text is not None and text.isascii():
        padded = (text + "=" * (-len(text) % 4)).encode()
        try:
            table = binascii.a2b_base64(padded, strict_mode=True)
        except binascii.Error:
            table = b""
        if binascii.b2a_base64(table, newline=False) == padded:
            return table
    raise Refusal(
        "charsmap-invalid",
        where,
        f"found {show(text)}, not a table in base64, and tokenizers panics on it. "
        f"Convert the SentencePiece model again. {shifting('remove this step')}",
    )


def _pattern(block: Block | Pattern) -> Pattern:
    if isinstance(block, Pattern):
        return block
    [(kind, text)] = block.items()
    return Pattern(text, kind == "Regex")


def _template(items: list[Block]) -> tuple[Any, ...]:
    kinds: Block = {"Sequence": processors.SequenceItem, "SpecialToken": processors.SpecialItem}
    return tuple(
        kinds[kind](body["id"], body["type_id"]) for item in items for kind, body in item.items()
    )


def _special_tokens(block: Block) -> tuple[processors.SpecialToken, ...]:
    return tuple(
        processors.SpecialToken(key, entry["id"], tuple(entry["ids"]), tuple(entry["tokens"]))
        for key, entry in block.items()
    )


_FIELDS: dict[str, Callable[[Any], Any]] = {
    "pattern": _pattern,
    "sep": tuple,
    "cls": tuple,
    "single": _template,
    "pair": _template,
    "special_tokens": _special_tokens,
}
