"""Checks a document against tokenizer.schema.json, turning each fault into a named refusal.

This runs only the keywords that the schema uses, since importing a validator takes as long as a
whole load may (decision 0008). `anyOf` chooses by JSON type, and `oneOf` by the field `type`.
"""

import json
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.faults import Unwaivable
from lodestar.formats.json_text import Repeating
from lodestar.formats.tokenizer_json.numbers import read_number

Schema = dict[str, Any]
Place = tuple[str | int, ...]

_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    bytes: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    Repeating: "object",
}


@cache
def schema() -> Schema:
    """The JSON Schema of tokenizer.json."""
    loaded: Schema = json.loads(Path(__file__).with_name("tokenizer.schema.json").read_bytes())
    return loaded


def block_faults(name: str, value: object) -> Iterator[Refusal]:
    """The faults in the structure of one top-level field."""
    return _faults(value, schema()["properties"][name], (name,))


def top_faults(document: object) -> Iterator[Refusal]:
    """The faults of the top level itself, whatever its fields hold."""
    fields = dict.fromkeys(schema()["properties"], True)
    return _faults(document, {**schema(), "properties": fields}, ())


def wrong_type(value: object, expected: str, *place: str | int) -> Refusal:
    """The refusal for a value that is not of the kind expected."""
    reason = f"found {show(value)}, where tokenizers reads only {expected}. Correct the value."
    return Refusal("wrong-type", pointer(*place), reason)


def negative_number(value: int, *place: str | int) -> Refusal:
    """The refusal for an id, length or count below zero."""
    reason = f"found {show(value)}, but ids, lengths and counts start at 0. Correct the value."
    return Refusal("negative-number", pointer(*place), reason)


def out_of_range(value: object) -> bool:
    """Whether a value holds a number that the oracle cannot parse, even to ignore it."""
    if isinstance(value, dict):
        return any(map(out_of_range, value.values()))
    if isinstance(value, list):
        return any(map(out_of_range, value))
    if isinstance(value, bool) or not isinstance(value, int | bytes):
        return False
    return math.isinf(read_number(value))


def _resolved(rules: Schema) -> Schema:
    return schema()["$defs"][rules["$ref"].rpartition("/")[2]] if "$ref" in rules else rules


def _kinds(rules: Schema) -> list[str]:
    if "anyOf" in rules:
        return [kind for branch in rules["anyOf"] for kind in _kinds(_resolved(branch))]
    kinds = rules["type"]
    return [kinds] if isinstance(kinds, str) else kinds


def _fits(value: object, rules: Schema) -> bool:
    kind, kinds = _KINDS.get(type(value)), _kinds(rules)
    return kind in kinds or (kind == "integer" and "number" in kinds)


def _faults(value: Any, rules: Schema, place: Place) -> Iterator[Refusal]:
    rules = _resolved(rules)
    if "rule" not in rules:
        yield from _keyword_faults(value, rules, place)
    elif fault := next(_keyword_faults(value, rules, place), None):
        yield Refusal(rules["rule"], pointer(*place), fault.reason)


def _keyword_faults(value: Any, rules: Schema, place: Place) -> Iterator[Refusal]:
    if ("type" in rules or "anyOf" in rules) and not _fits(value, rules):
        yield wrong_type(value, " or ".join(_kinds(rules)), *place)
    elif "anyOf" in rules:
        branch = next(branch for branch in rules["anyOf"] if _fits(value, _resolved(branch)))
        yield from _faults(value, branch, place)
    elif "allOf" in rules:
        for branch in rules["allOf"]:
            yield from _faults(value, branch, place)
    elif "oneOf" in rules:
        yield from _component_faults(value, rules, place)
    elif isinstance(value, dict):
        yield from _object_faults(value, rules, place)
    elif isinstance(value, list):
        yield from _array_faults(value, rules, place)
    elif fault := _scalar_fault(value, rules, place):
        yield fault


def _component_faults(value: dict[str, Any], rules: Schema, place: Place) -> Iterator[Refusal]:
    by_name = {
        name: branch
        for branch in map(_resolved, rules["oneOf"])
        for name in branch["properties"]["type"]["enum"]
    }
    if "type" not in value:
        yield _missing(place, "type")
    elif not isinstance(name := value["type"], str):
        yield wrong_type(name, "string", *place, "type")
    elif name in by_name:
        yield from _faults(value, by_name[name], place)
    else:
        yield _none_of("unknown-component", name, sorted(by_name), (*place, "type"))


def _object_faults(value: dict[str, Any], rules: Schema, place: Place) -> Iterator[Refusal]:
    fields = rules.get("properties", {})
    others = rules.get("additionalProperties", True)
    if not fields and others is True:
        return
    for name, member in value.items():
        member_rules = fields.get(name, others)
        if member_rules is False:
            fatal = "closed" in rules or name in fields or out_of_range(member)
            yield _unknown_field(name, fields, place, fatal=fatal)
        elif member_rules is not True and member_rules != {"type": _KINDS.get(type(member))}:
            yield from _faults(member, member_rules, (*place, name))
    yield from (_missing(place, name) for name in rules.get("required", ()) if name not in value)
    if not rules.get("minProperties", 0) <= len(value) <= rules.get("maxProperties", math.inf):
        yield wrong_type(value, f"an object with exactly one of {' and '.join(fields)}", *place)


def _array_faults(value: list[Any], rules: Schema, place: Place) -> Iterator[Refusal]:
    if not rules.get("minItems", 0) <= len(value) <= rules.get("maxItems", math.inf):
        yield wrong_type(value, f"a list of {rules['minItems']}", *place)
    elif "prefixItems" in rules or "items" in rules:
        for at, member in enumerate(value):
            yield from _faults(member, rules.get("items") or rules["prefixItems"][at], (*place, at))


def _scalar_fault(value: Any, rules: Schema, place: Place) -> Refusal | None:
    if "enum" in rules and value not in rules["enum"]:
        return _none_of("unknown-option", value, rules["enum"], place)
    if "minimum" in rules and value < rules["minimum"]:
        return negative_number(value, *place)
    if "maximum" in rules and value > rules["maximum"]:
        return wrong_type(value, f"integers up to {rules['maximum']:,}", *place)
    if "maxLength" in rules and not rules["minLength"] <= len(value) <= rules["maxLength"]:
        reason = f"found {show(value)}, of {len(value)} characters. Write exactly one."
        return Refusal("not-one-character", pointer(*place), reason)
    return None


def _missing(place: Place, name: str) -> Refusal:
    reason = f"the field {name} is absent and has no default. Add it."
    return Refusal("missing-field", pointer(*place, name), reason)


def _none_of(rule: str, value: str, known: list[str], place: Place) -> Refusal:
    reason = f"found {show(value)}, which tokenizers does not know here. Use {' or '.join(known)}."
    return Refusal(rule, pointer(*place), reason)


def _unknown_field(name: str, fields: Schema, place: Place, *, fatal: bool) -> Refusal:
    known = ", ".join(field for field, rules in fields.items() if rules is not False)
    effect = "rejects or misreads the file with it" if fatal else "would silently ignore it"
    reason = (
        f"the field {show(name)} is unknown, and tokenizers {effect}. "
        f"Remove it, or correct its spelling (known here: {known})."
    )
    return (Unwaivable if fatal else Refusal)("unknown-field", pointer(*place, name), reason)
