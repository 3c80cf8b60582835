"""What the oracle makes of a malformed block that it reads all the same.

This follows the schema's annotations. Whatever it cannot mend it leaves as it is, to be refused.
"""

from collections.abc import Callable, Iterator
from typing import Any

from lodestar.errors import Refusal
from lodestar.formats.json_text import Repeating
from lodestar.formats.refusals import is_waivable
from lodestar.formats.tokenizer_json import models
from lodestar.formats.tokenizer_json.components import Block, repeats_a_flag
from lodestar.formats.tokenizer_json.numbers import read_number
from lodestar.formats.tokenizer_json.structure import (
    MEMBERS,
    Schema,
    fits,
    kinds_of,
    resolved,
    schema,
    value_faults,
)

_Reading = Callable[[Any, Schema], Any]
# The kinds with no fields share their rules, but some are tried after kinds with fields.
_LATE = {
    "normalizer": {"Lowercase": 1, "Nmt": 1, "Replace": 2, "Prepend": 2, "ByteLevel": 3},
    "decoder": {"Strip": 1, "ByteFallback": 2},
}
# A post-processor that does nothing in version 2.0.
IDLE = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}


def mended(name: str, block: Any, version: str) -> Any:
    """A top-level field as the oracle of this version takes it."""
    rules = schema(version)["properties"][name]
    if version == "1.0":
        if name in MEMBERS and isinstance(block, Repeating) and "type" in dict(block.shadowed):
            # The oracle then takes the type for no tag, and tries each kind.
            untagged = block | {"type": None} if _names_nothing(block["type"]) else block
            readings = _readings(untagged, _branch([], rules) | {"untagged": True})
            late = _LATE.get(name, {})
            return min(readings, key=lambda each: late.get(each["type"], 0), default=block)
        return _by_fields(block, rules)
    if name == "model" and isinstance(block, dict):
        block = _with_read_entries(block)
    # A Sequence of pre-tokenizers can do without its list only if it is not within another.
    is_outer = (
        name == "pre_tokenizer" and isinstance(block, dict) and block.get("type") == "Sequence"
    )
    if is_outer and not isinstance(block.get("pretokenizers"), list):
        block = block | {"pretokenizers": []}
    return _by_defaults(block, rules)


def _names_nothing(tag: Any) -> bool:
    """Whether the kind that a repeated `type` names cannot be read that way."""
    return _word(tag) == "Precompiled" or tag in ({"Fuse": None}, {"ByteFallback": None})


def _branch(value: Any, rules: Schema) -> Schema:
    """The rules that hold for this value: those of its JSON type, and of its `type`."""
    rules = resolved(rules)
    if branches := [resolved(each) for each in rules.get("anyOf", ())]:
        rules = next((each for each in branches if fits(value, each)), branches[0])
    name = value.get("type") if isinstance(value, dict) else None
    return kinds_of(rules).get(name, rules) if isinstance(name, str) else rules


def _member_rules(rules: Schema, key: str) -> Schema:
    found = rules.get("properties", {}).get(key, rules.get("additionalProperties"))
    return found if isinstance(found, dict) else {}


def _within(value: Any, rules: Schema, read: _Reading) -> Any:
    """The value with each of its members read."""
    if isinstance(value, dict) and "additionalProperties" in rules:
        return {key: read(each, _member_rules(rules, key)) for key, each in value.items()}
    if isinstance(value, list) and "items" in rules:
        return [read(each, rules["items"]) for each in value]
    if isinstance(value, list) and len(value) == len(rules.get("prefixItems", ())):
        return list(map(read, value, rules.get("prefixItems", ())))
    return value


def _by_fields(value: Any, rules: Schema) -> Any:
    """Version 1.0: a list holds an object's fields, and fields can tell a component's kind."""
    if "enum" in (words := _branch("", rules)) and _word(value) in words["enum"]:
        return _word(value)
    if "oneOf" in (slot := _branch([], rules)) and isinstance(value, dict | list):
        return next(_readings(value, slot), value)
    rules = _branch(value, rules)
    return _within(_from_list(value, rules), rules, _by_fields)


def _word(value: Any) -> Any:
    """`{"Left": null}` is another spelling of `"Left"`."""
    is_wrapped = isinstance(value, dict) and list(value.values()) == [None]
    return next(iter(value)) if is_wrapped else value


def _from_list(value: Any, rules: Schema) -> Any:
    fields = rules.get("listed", "").split()
    if isinstance(value, list) and 0 < len(fields) == len(value):
        return dict(zip(fields, value, strict=True))
    return value


def _readings(value: Block | list[Any], slot: Schema) -> Iterator[Block]:
    """The component as each kind that it fits, in the order in which the oracle tries them."""
    for rules in map(resolved, slot["oneOf"]):
        names = rules["properties"]["type"]["enum"]
        block = _from_list(value, rules)
        # Prepend is tried before the normalizer ByteLevel, and so takes its name for a prefix.
        if not isinstance(block, dict) or (value == ["ByteLevel"] and "ByteLevel" in names):
            continue
        if (name := _word(block.get("type"))) not in names:
            if not _may_be_taken(block, rules, slot):
                continue
            name = names[0]
        if name == "RobertaProcessing" and repeats_a_flag(block):
            continue
        if name == "Punctuation" and isinstance(how := block.get("behavior"), dict):
            block = block | {"behavior": {k: None if v == {} else v for k, v in how.items()}}
        is_guessed = "type" not in block
        block = _within({**block, "type": name}, rules, _by_fields)
        if all(map(is_waivable, _faults(block, rules, is_guessed))):
            yield block


def _may_be_taken(block: Block, rules: Schema, slot: Schema) -> bool:
    """Whether the oracle tries a kind on a block that does not name it."""
    if "listed" not in rules:  # A model, which is guessed only if it has no type.
        return "vocab" in rules["properties"] and "type" not in block
    name, own = _word(block.get("type")), rules["properties"]["type"]["enum"]
    if name == "Bert" and "BertNormalizer" in kinds_of(slot):  # The oracle's own tag for it.
        return "BertNormalizer" in own
    is_tag = name in [*kinds_of(slot)] and name != "BertNormalizer" and "untagged" not in slot
    return not is_tag and "type" not in rules["listed"].split()


def _faults(block: Block, rules: Schema, is_guessed: bool) -> Iterator[Refusal]:
    yield from value_faults(block, rules)
    if "vocab" in rules["properties"]:
        yield from models.entry_faults(block, models.comment_lines(block))
        if is_guessed:
            yield from models.untyped_faults(block)


def _by_defaults(value: Any, rules: Schema) -> Any:
    """Version 2.0: a field that need not be there takes its default if it is of another type."""
    given, rules = rules, _branch(value, rules)
    if rules.get("type") == "integer" and "exact" not in rules:
        value = _whole(value)
    if isinstance(value, dict):
        value = _with_read_fields(value, rules)
    value = _within(value, rules, _by_defaults)
    is_misfit = "otherwise" in given and (
        not fits(value, resolved(given)) or (type(value) is int and any(value_faults(value, given)))
    )
    return given["otherwise"] if is_misfit else value


def _with_read_entries(model: Block) -> Block:
    read = dict(model)
    if not isinstance(model.get("type"), str):
        read["type"] = models.inferred_type(model, "2.0")
        if read["type"] == "BPE" and "merges" not in model:
            read["type"] = "WordLevel"
    if isinstance(vocab := model.get("vocab"), dict):
        read["vocab"] = {token: _whole(token_id) for token, token_id in vocab.items()}
    if isinstance(merges := model.get("merges"), list):
        read["merges"] = models.paired(merges)
    return read


def _whole(value: Any) -> Any:
    """A number such as 1.0, as the integer that it is."""
    is_whole = isinstance(value, bytes) and (number := read_number(value)).is_integer()
    return int(number) if is_whole else value


def _with_read_fields(block: Block, rules: Schema) -> Block:
    """The fields that tokenizers 1.0.0 goes by."""
    fields = rules.get("properties", {})
    defaults = {key: fields[key].get("otherwise") for key in rules.get("required", ())}
    block = {key: each for key, each in defaults.items() if each is not None} | block
    for read in map(str.split, rules.get("either", ())):
        if fits(block.get(read[0]), resolved(fields[read[0]])):
            return {key: block[key] for key in read if key in block}
    if "delimiter" in fields and isinstance(delimiter := block.get("delimiter"), str):
        block["delimiter"] = delimiter[:1]
    if "processors" in fields and isinstance(members := block.get("processors"), list):
        block["processors"] = _without_strangers(members, fields["processors"]["items"])
    if "special_tokens" in fields and (entries := block.pop("special_tokens", None)) is not None:
        entries = entries if isinstance(entries, dict) else {}
        block["special_tokens"] = {
            k: v for k, v in entries.items() if _is_read(k, v, block, fields)
        }
    return block


def _is_read(key: str, entry: Any, template: Block, fields: Schema) -> bool:
    """False for an entry of `special_tokens` that is damaged, and that no item names."""
    rules = fields["special_tokens"]["additionalProperties"]
    lists = (items for name in ("single", "pair") if isinstance(items := template.get(name), list))
    bodies = (
        item.get("SpecialToken") for items in lists for item in items if isinstance(item, dict)
    )
    return all(map(is_waivable, value_faults(_by_defaults(entry, rules), rules))) or any(
        isinstance(body, dict) and body.get("id") == key for body in bodies
    )


def _without_strangers(members: list[Any], rules: Schema) -> list[Any]:
    """Of a Sequence of post-processors it reads the one that adds tokens, or else the first."""
    members = [member if isinstance(member, dict) else dict(IDLE) for member in members]
    known = [member for member in members if "oneOf" not in _branch(member, rules)]
    return known if any(map(_is_chosen, known)) or known[:1] == members[:1] else members


def _is_chosen(member: Any) -> bool:
    """Whether it does other than no post-processor does."""
    match member:
        case {"type": "Sequence", "processors": list(members)}:
            return any(map(_is_chosen, members))
        case {"type": "TemplateProcessing", "single": list(single), "pair": list(pair)}:
            return list(map(_type_id, single + pair)) != [0, 0, 1]
        case {"type": "BertProcessing" | "RobertaProcessing"}:
            return True
    return False


def _type_id(item: Any) -> Any:
    match item:
        case {"Sequence": {"type_id": found}} | {"type_id": found}:
            return found
    return 0
