"""The JSON of version 2.0's own spellings: read into that of 1.0, and written from a Spec."""

from collections.abc import Iterator
from typing import Any

from lodestar.errors import pointer
from lodestar.formats.pattern_faults import check_length
from lodestar.formats.refusals import Report, Tolerated, Unwaivable
from lodestar.formats.tokenizer_json import v2_layout
from lodestar.formats.tokenizer_json.components import Block
from lodestar.formats.tokenizer_json.models import merge_faults
from lodestar.formats.tokenizer_json.structure import MEMBERS, wrong_type
from lodestar.limits import Limits
from lodestar.spec import Spec, processors
from lodestar.spec.pipeline import stored_ids
from lodestar.spec.pre_tokenizers import MarkWords
from lodestar.spec.processors import Processor
from lodestar.spec.steps import Metaspace, Written

_LARGEST_COUNT = 2**53


def respell(slot: str, block: Any, limits: Limits, report: Report, where: str = "") -> None:
    """Change a sound block in place, so that `build_block` gives what tokenizers 1.0.0 reads."""
    if not isinstance(block, dict) or slot in ("truncation", "padding"):
        return
    where = where or f"/{slot}"
    match slot, block.get("type"):
        case "pre_tokenizer", "Sequence" if _hides_old_steps(block):
            raise v2_layout.unsupported(where, "Metaspace or ByteLevel among nested Sequences")
        case "post_processor", "Sequence" if not block["processors"]:
            raise v2_layout.unsupported(where, "an empty Sequence of post-processors")
        case _, "Sequence":
            for at, member in enumerate(block[MEMBERS[slot]]):
                respell(slot, member, limits, report, f"{where}/{MEMBERS[slot]}/{at}")
        case _, "Split" | "Replace":
            _pattern(block, where, limits)
        case _, "Digits":
            block.setdefault("individual_digits", False)
        case _, "Metaspace":
            block["prepend_scheme"] = block.get("prepend_scheme") or "always"
        case _, "FixedLength" if not block["length"]:
            reason = "found 0, so tokenizers 1.0.0 cuts nothing. Removing the step keeps the ids."
            report(Tolerated("fixed-length-zero", f"{where}/length", reason))
            block["length"] = _LARGEST_COUNT
        case _, "TemplateProcessing":
            _template(block, where, report)
        case "model", _ if unread := _unreadable_field(block):
            reason = f"tokenizers 1.0.0 rejects this model with the field {unread}. Remove it."
            raise Unwaivable("unknown-field", f"/model/{unread}", reason)
        case "model", "WordPiece" if block["max_input_chars_per_word"] is None:
            block["max_input_chars_per_word"] = v2_layout.NO_WORD_LIMIT


def _unreadable_field(model: Block) -> str | None:
    """A field that lodestar could ignore, and the oracle looks at in any model."""
    merges = None if model["type"] == "BPE" else model.get("merges")
    if merges is not None and (not isinstance(merges, list) or any(merge_faults(merges, []))):
        return "merges"
    return "files" if "files" in model else None


def _hides_old_steps(sequence: Block) -> bool:
    """The upgrade does not look into a Sequence within another, or take one after ByteLevel."""
    types = [member["type"] for member in sequence["pretokenizers"]]
    nested = {kind for member in sequence["pretokenizers"] for kind in _inner_types(member)}
    if "Metaspace" in types and "Sequence" in types[: types.index("Metaspace")]:
        return True
    if "ByteLevel" in types and "Sequence" in types:
        at = types.index("ByteLevel")
        if "Sequence" in types[at:] or sequence["pretokenizers"][at].get("add_prefix_space"):
            return True
    return not nested.isdisjoint({"Metaspace", "ByteLevel"})


def _inner_types(step: Block) -> Iterator[str]:
    for member in step["pretokenizers"] if step["type"] == "Sequence" else ():
        yield from (member["type"], *_inner_types(member))


def _pattern(block: Block, where: str, limits: Limits) -> None:
    if regex := block["pattern"].get("Regex"):
        written, where = Written(regex["pattern"], regex["syntax"]), f"{where}/pattern/Regex"
        check_length(written.pattern, where, limits)
        block["pattern"] = v2_layout.translated(written, where, limits)
    elif not block["pattern"]["String"]:
        if block["type"] == "Split":
            raise v2_layout.unsupported(f"{where}/pattern/String", "a Split at the empty string")
        block["content"] = ""  # It is found nowhere.


def _template(block: Block, where: str, report: Report) -> None:
    was_named = "special_tokens" in block
    entries = block.setdefault("special_tokens", {})
    for name in ("single", "pair"):
        for at, item in enumerate(block[name]):
            type_id = item.pop("type_id", 0)
            if len(item) > 1 and ("seq" in item or "ids" in item):
                reason = f"found {' and '.join(item)}. tokenizers 1.0.0 reads seq, or else ids."
                report(Tolerated("wrong-type", f"{where}/{name}/{at}", reason))
            elif len(item) != 1 or not (was_named or "seq" in item or "ids" in item):
                place = (*where.split("/")[1:], name, at)
                raise wrong_type(item, "an object with exactly one of seq and ids", *place)
            if "seq" in item:
                block[name][at] = {"Sequence": {"id": item["seq"], "type_id": type_id}}
            elif "ids" in item:
                key = f"{name}/{at}"
                entries[key] = {"id": key, "ids": item["ids"], "tokens": []}
                block[name][at] = {"SpecialToken": {"id": key, "type_id": type_id}}


def id_places(written: Processor | None, spec: Spec) -> dict[str, str]:
    """Where the file has each id of the spec's template, given its post-processor as read."""
    places: dict[int, str] = {}
    for where, step in processors.steps(written).items():
        if isinstance(step, processors.BertProcessing | processors.RobertaProcessing):
            places |= {step.sep[1]: f"{where}/sep/1", step.cls[1]: f"{where}/cls/1"}
        for entry in step.special_tokens if isinstance(step, processors.TemplateProcessing) else ():
            is_item = not entry.tokens and entry.key.startswith(("single/", "pair/"))
            within = f"/{entry.key}" if is_item else pointer("special_tokens", entry.key)
            for at, token_id in enumerate(entry.ids):
                places.setdefault(token_id, f"{where}{within}/ids/{at}")
    inserted = (each for each in stored_ids(spec) if each[0].startswith("/post_processor"))
    return {where: places[token_id] for where, _, token_id in inserted}


def read_piece(block: Block | None) -> Metaspace | MarkWords | None:
    """The step that a sound `piece_normalizer` stands for."""
    if block is None:
        return None
    if block["type"] == "PrefixSpace":
        return v2_layout.PREFIX_SPACE
    if block["whitespace_match"] == "any_unicode":
        return MarkWords(block["replacement"], block["prepend"])
    return Metaspace(block["replacement"], block["prepend"], split=False)


def piece_block(piece: Metaspace | MarkWords | None) -> Block | None:
    """The `piece_normalizer` for such a step."""
    if piece is None:
        return None
    if piece == v2_layout.PREFIX_SPACE:
        return {"type": "PrefixSpace"}
    return {
        "type": "Metaspace",
        "replacement": piece.replacement,
        "prepend": piece.prepend_scheme,
        "whitespace_match": "any_unicode" if isinstance(piece, MarkWords) else "only_space",
    }


def template_block(processor: Processor | None) -> Block | None:
    """The `post_processor`."""
    if (found := v2_layout.template_items(processor)) is None:
        return None
    single, pair = (
        [
            ({"seq": what} if isinstance(what, str) else {"ids": [*what]}) | {"type_id": type_id}
            for what, type_id in items
        ]
        for items in found
    )
    return {"type": "TemplateProcessing", "single": single, "pair": pair}
