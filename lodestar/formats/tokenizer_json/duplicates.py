"""Finds keys written twice, and tells where the oracle lets the last value win."""

from collections.abc import Iterator
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.faults import Unwaivable, is_waivable
from lodestar.formats.json_text import Repeating
from lodestar.formats.tokenizer_json.structure import Place, block_faults, out_of_range, schema

_LAST_VALUE_WINS = ("model", "normalizer", "pre_tokenizer", "decoder")
# What the oracle may reject although the structure is sound.
_NEEDS_MORE_CHECKS = ("'Regex'", "'Precompiled'", "'Metaspace'")


def duplicate_keys(value: Any, place: Place = ()) -> Iterator[Refusal]:
    """A refusal for each entry that a later one with the same key replaces."""
    if isinstance(value, Repeating):
        for key, lost in value.shadowed:
            harmless = _oracle_accepts(place, key, lost, value[key])
            effect = "would silently drop the first" if harmless else "cannot be relied on for this"
            yield (Refusal if harmless else Unwaivable)(
                "duplicate-key",
                pointer(*place, key),
                f"the key {show(key)} is written twice, with {show(lost)} and with "
                f"{show(value[key])}; tokenizers {effect}. Keep one.",
            )
    for step, member in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(member, dict | list):
            yield from duplicate_keys(member, (*place, step))


def _oracle_accepts(place: Place, key: str, lost: Any, kept: Any) -> bool:
    if out_of_range(lost):
        return False
    if not place:
        return _is_sound_block(key, lost, kept)
    if place[0] == "post_processor":
        return place[-1] == "special_tokens" and repr(lost) == repr(kept) and not _repeats(lost)
    if key == "type" and place[-1] != "vocab":
        return False  # the oracle then rejects the component, or guesses it from its fields
    return place[0] in _LAST_VALUE_WINS


def _is_sound_block(key: str, lost: Any, kept: Any) -> bool:
    """The oracle builds a top-level value even if a later one replaces it."""
    if key not in schema()["properties"] or _repeats(lost):
        return False
    if (written := repr(lost)) == repr(kept):
        return True
    if key == "model" or any(name in written for name in _NEEDS_MORE_CHECKS):
        return False
    return all(map(is_waivable, block_faults(key, lost)))


def _repeats(value: Any) -> bool:
    return any(duplicate_keys([value], ("",)))
