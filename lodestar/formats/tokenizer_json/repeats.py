"""Keys that an object has twice, and whether the oracle reads the file all the same."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.json_text import Repeating
from lodestar.formats.refusals import Unwaivable, is_waivable, past_limit, shifting
from lodestar.formats.tokenizer_json.components import ROBERTA_FLAGS, Block
from lodestar.formats.tokenizer_json.mending import mended
from lodestar.formats.tokenizer_json.structure import Place, block_faults, out_of_range, schema
from lodestar.limits import Limits

# Whether the oracle lets an entry pass that a later one replaces: its holder and place, and it.
_Verdict = Callable[[Block, Place, str, Any], bool]

_LAST_VALUE_WINS = ("model", "normalizer", "pre_tokenizer", "decoder")
_STEPS_PER_BLOCK = 256


def duplicate_keys(value: Any, place: Place, passes: _Verdict | None = None) -> Iterator[Refusal]:
    """A refusal for each entry that a later one with the same key replaces."""
    if isinstance(value, Repeating):
        for key, lost in value.shadowed:
            harmless = not out_of_range(lost) and (not passes or passes(value, place, key, lost))
            effect = "would silently drop the first" if harmless else "cannot be relied on for this"
            advice = "Keep the last alone."
            if harmless and passes and key in ("type", *ROBERTA_FLAGS) and "vocab" not in place:
                advice = (
                    "The repeat can make it read another kind of step, and a saved copy keeps "
                    f"its ids. {shifting('keep the last alone')}"
                )
            yield (Refusal if harmless else Unwaivable)(
                "duplicate-key",
                pointer(*place, key),
                f"the key {show(key)} is written twice, with {show(lost)} and with "
                f"{show(value[key])}; tokenizers {effect}. {advice}",
            )
    for step, member in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(member, dict | list):
            yield from duplicate_keys(member, (*place, step), passes)


def in_version_1(root: Any, limits: Limits, loads: Callable[[Block], bool]) -> Iterator[Refusal]:
    """The same for a whole file. `loads` says whether the oracle loads another one.

    The oracle builds a top-level value even if a later one replaces it.
    """
    cost = _STEPS_PER_BLOCK * len(root.shadowed) if isinstance(root, Repeating) else 0
    if cost > limits.max_steps:
        found = f"the top-level keys that repeat count as {cost:,} steps"
        yield past_limit("too-many-steps", "", found, "max_steps", limits.max_steps)
        return

    @cache
    def unread(name: str) -> set[str]:
        faults = block_faults(name, root[name]) if name in schema()["properties"] else ()
        return {fault.where for fault in faults if fault.rule == "unknown-field"}

    def passes(holder: Block, place: Place, key: str, lost: Any) -> bool:
        if not place:
            alone = {"model": {"type": "BPE", "vocab": {}, "merges": []}, key: lost}
            return lost == "1.0" if key == "version" else loads(alone)
        if not isinstance(name := place[0], str):
            return False
        if name in _LAST_VALUE_WINS:
            return key != "type" or len(place) > 1 or _is_told_by_fields(name, holder)
        within = {pointer(*(*place, key)[: end + 1]) for end in range(len(place) + 1)}
        return not unread(name).isdisjoint(within) or (
            name == "post_processor" and _passes_in_a_processor(holder, place, key, lost)
        )

    yield from duplicate_keys(root, (), passes)


def _is_told_by_fields(name: str, block: Block) -> bool:
    """With `type` twice the oracle tries each kind of step, and gives up on a model."""
    return name != "model" and mended(name, block, "1.0") is not block


def _passes_in_a_processor(holder: Block, place: Place, key: str, lost: Any) -> bool:
    if place[-1] == "special_tokens":
        alone = {"type": "TemplateProcessing", "single": [], "pair": [], place[-1]: {key: lost}}
        repeats = in_version_1({"post_processor": alone}, Limits(), bool)
        return all(map(is_waivable, (*block_faults("post_processor", alone), *repeats)))
    if key == "type":
        return not any(name in repr(holder[key]) for name in ("'ByteLevel'", "'Sequence'"))
    return key in ROBERTA_FLAGS and holder.get("type") == "BertProcessing"
