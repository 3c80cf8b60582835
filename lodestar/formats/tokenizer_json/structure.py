"""Checks a document against tokenizer.schema.json, turning each fault into a named refusal.

This runs only the keywords that the schema uses, since importing a validator takes as long as a
whole load may (decision 0008). `anyOf` chooses by JSON type, and `oneOf` by the field `type`.
"""

import json
import math
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.json_text import Repeating
from lodestar.formats.refusals import Unwaivable, past_limit, shifting
from lodestar.formats.tokenizer_json.numbers import read_number
from lodestar.limits import Limits
from lodestar.releases import RELEASES

Schema = dict[str, Any]
Place = tuple[str | int, ...]

MEMBERS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}

_LONGEST_NAME = 64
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
def schema(version: str = "1.0") -> Schema:
    """The JSON Schema of tokenizer.json. The references in that of 2.0 begin with its version."""
    loaded: Schema = json.loads(Path(__file__).with_name("tokenizer.schema.json").read_bytes())
    if version == "2.0":
        patch = json.loads(Path(__file__).with_name("version-2.patch.json").read_bytes())
        loaded = json.loads(json.dumps(_merged(loaded, patch)).replace('"#/', '"2.0#/'))
    return loaded


def _merged(base: Any, patch: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(patch, dict)) or "$ref" in patch:
        return patch
    return base | {key: _merged(base.get(key), value) for key, value in patch.items()}


def version_fault(document: object) -> Refusal | None:
    """The refusal of a version that is not known, under which no field can be judged."""
    found = document.get("version", "1.0") if isinstance(document, dict) else "1.0"
    if not isinstance(found, str):
        return wrong_type(found, "string", "version")
    if found in RELEASES:
        return None
    reason = (
        f"found {show(found)}, but lodestar knows only the versions {' and '.join(RELEASES)}. "
        "Upgrade lodestar, or have the file saved in one of those."
    )
    return Refusal("unknown-version", "/version", reason)


def block_faults(name: str, value: object, version: str = "1.0") -> Iterator[Refusal]:
    """The faults in the structure of one top-level field."""
    return value_faults(value, schema(version)["properties"][name], (name,))


def top_faults(document: object, version: str) -> Iterator[Refusal]:
    """The faults of the top level itself, whatever its fields hold."""
    fields = dict.fromkeys(schema(version)["properties"], True)
    return value_faults(document, {**schema(), "properties": fields}, ())


def wrong_type(value: object, expected: str, *place: str | int) -> Refusal:
    """The refusal for a value that is not of the kind expected."""
    reason = f"found {show(value)}, where tokenizers expects {expected}. Correct the value."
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


def resolved(rules: Schema) -> Schema:
    """The rules, or those that they refer to."""
    version, _, name = rules.get("$ref", "").partition("#/$defs/")
    return schema(version or "1.0")["$defs"][name] if name else rules


def _json_types(rules: Schema) -> list[str]:
    if "anyOf" in rules:
        return [kind for branch in rules["anyOf"] for kind in _json_types(resolved(branch))]
    kinds = rules["type"]
    return [kinds] if isinstance(kinds, str) else kinds


def fits(value: object, rules: Schema) -> bool:
    """Whether the value is of a JSON type that the rules take."""
    kind, kinds = _KINDS.get(type(value)), _json_types(rules)
    return kind in kinds or (kind == "integer" and "number" in kinds)


def kinds_of(rules: Schema) -> dict[str, Schema]:
    """The rules of each component that a slot takes, by its `type`."""
    branches = map(resolved, rules.get("oneOf", ()))
    return {name: branch for branch in branches for name in branch["properties"]["type"]["enum"]}


def value_faults(value: Any, rules: Schema, place: Place = ()) -> Iterator[Refusal]:
    """The faults of a value under a part of the schema."""
    rules = resolved(rules)
    if "rule" not in rules:
        yield from _keyword_faults(value, rules, place)
    elif fault := next(_keyword_faults(value, rules, place), None):
        yield Refusal(rules["rule"], pointer(*place), fault.reason)


def _keyword_faults(value: Any, rules: Schema, place: Place) -> Iterator[Refusal]:
    if ("type" in rules or "anyOf" in rules) and not fits(value, rules):
        yield wrong_type(value, " or ".join(_json_types(rules)), *place)
    elif "anyOf" in rules:
        branch = next(branch for branch in rules["anyOf"] if fits(value, resolved(branch)))
        yield from value_faults(value, branch, place)
    elif "allOf" in rules:
        for branch in rules["allOf"]:
            yield from value_faults(value, branch, place)
    elif "oneOf" in rules:
        yield from _component_faults(value, rules, place)
    elif isinstance(value, dict):
        yield from _object_faults(value, rules, place)
    elif isinstance(value, list):
        yield from _array_faults(value, rules, place)
    elif fault := _scalar_fault(value, rules, place):
        yield fault


def _component_faults(value: dict[str, Any], rules: Schema, place: Place) -> Iterator[Refusal]:
    by_name = kinds_of(rules)
    if "type" not in value:
        yield _missing(place, "type", _nearest("type", value))
    elif not isinstance(name := value["type"], str):
        yield wrong_type(name, "string", *place, "type")
    elif name in by_name:
        yield from value_faults(value, by_name[name], place)
    else:
        yield _none_of("unknown-component", name, sorted(by_name), (*place, "type"))


def _object_faults(value: dict[str, Any], rules: Schema, place: Place) -> Iterator[Refusal]:
    fields = rules.get("properties", {})
    others = rules.get("additionalProperties", True)
    if not fields and others is True:
        return
    required = rules.get("required", ())
    typos = {name: _nearest(name, value.keys() - fields) for name in required if name not in value}
    for name, typo in typos.items():
        if typo:
            yield _missing(place, name, typo)
    for name, member in value.items():
        member_rules = fields.get(name, others)
        if member_rules is False:
            fatal = "closed" in rules or out_of_range(member)
            if name not in typos.values():
                yield _unknown_field(name, fields, value, place, fatal=fatal)
        elif member_rules is not True and member_rules != {"type": _KINDS.get(type(member))}:
            yield from value_faults(member, member_rules, (*place, name))
    for name, typo in typos.items():
        if not typo:
            yield _missing(place, name, None)
    if not rules.get("minProperties", 0) <= len(value) <= rules.get("maxProperties", math.inf):
        yield wrong_type(value, f"an object with exactly one of {' and '.join(fields)}", *place)


def _array_faults(value: list[Any], rules: Schema, place: Place) -> Iterator[Refusal]:
    if not rules.get("minItems", 0) <= len(value) <= rules.get("maxItems", math.inf):
        yield wrong_type(value, f"a list of {rules['minItems']}", *place)
    elif "prefixItems" in rules or "items" in rules:
        for at, member in enumerate(value):
            yield from value_faults(
                member, rules.get("items") or rules["prefixItems"][at], (*place, at)
            )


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


def _nearest(name: str, others: Iterable[str]) -> str | None:
    """The one of the others that is spelt most like the name, if any is close."""
    from difflib import get_close_matches

    folded = {other.lower(): other for other in sorted(others) if len(other) <= 2 * len(name)}
    near = get_close_matches(name.lower(), folded, 1, 0.7) if len(name) <= _LONGEST_NAME else ()
    return folded[near[0]] if near else None


def _missing(place: Place, name: str, typo: str | None) -> Refusal:
    reason = f"the field {name} is absent. Add it."
    if typo:
        reason = f"the field {name} is absent, and {show(typo)} may be meant for it. Rename that."
    return Refusal("missing-field", pointer(*place, name), reason)


def _none_of(rule: str, value: str, known: list[str], place: Place) -> Refusal:
    reason = f"found {show(value)}, which tokenizers does not know here. Use {' or '.join(known)}."
    return Refusal(rule, pointer(*place), reason)


def _unknown_field(
    name: str, fields: Schema, holder: Schema, place: Place, *, fatal: bool
) -> Refusal:
    meant = _nearest(name, (field for field in fields if field not in holder))
    rename = f"rename it to {meant}" if meant else f"use a known one ({', '.join(fields)})"
    fault, where = f"the field {show(name)} is unknown, and tokenizers", pointer(*place, name)
    if fatal:
        reason = f"{fault} rejects or misreads the file with it. Remove it, or {rename}."
        return Unwaivable("unknown-field", where, reason)
    reason = f"{fault} would silently ignore it. Removing it keeps the ids. {shifting(rename)}"
    return Refusal("unknown-field", where, reason)


def step_count_faults(name: str, block: object, limits: Limits) -> Iterator[Refusal]:
    """A template hands on a part per item, so it and each step after it count once per item."""
    if name not in MEMBERS or block is None:
        return
    count, parts = 0, 1
    for step in _steps(block, MEMBERS[name]):
        if isinstance(step, dict) and step.get("type") == "TemplateProcessing":
            parts = max(parts, *(len(_listed(step, key)) for key in ("single", "pair")))
        if (count := count + parts) > limits.max_steps:
            found = f"there are at least {count:,} steps"
            yield past_limit("too-many-steps", f"/{name}", found, "max_steps", limits.max_steps)
            return


def _steps(block: object, key: str) -> Iterator[object]:
    if not (members := _listed(block, key)):
        yield block
    for member in members:
        yield from _steps(member, key)


def _listed(block: object, key: str) -> list[Any]:
    value = block.get(key) if isinstance(block, dict) else None
    return value if isinstance(value, list) else []
