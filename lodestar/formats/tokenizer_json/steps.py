"""Counts the steps of a block before anything else is done with it."""

from collections.abc import Iterator
from typing import Any

from lodestar.errors import Refusal
from lodestar.formats.faults import past_limit
from lodestar.limits import Limits

_MEMBERS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}


def step_count_faults(name: str, block: object, limits: Limits) -> Iterator[Refusal]:
    """A template hands on a part per item, so it and each step after it count once per item."""
    if name not in _MEMBERS or block is None:
        return
    count, parts = 0, 1
    for step in _steps(block, _MEMBERS[name]):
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
