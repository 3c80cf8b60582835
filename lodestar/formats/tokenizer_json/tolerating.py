"""The refusal of a malformed block that the oracle reads all the same, which says how it does."""

import json
from typing import Any

from lodestar._util.printable import visible
from lodestar.errors import Refusal, pointer
from lodestar.formats.refusals import Tolerated, shifting
from lodestar.formats.tokenizer_json.mending import IDLE

_SHOWN = 120


def tolerated(fault: Refusal, block: Any, read: Any) -> Refusal:
    """`read` is the oracle's reading of the block, which a mend by hand may not be."""
    cause = (fault.reason.rpartition(". ")[0] or fault.reason).partition(", and tokenizers")[0]
    reason = (
        f"{cause}. tokenizers then {_reading(fault, block, read)}, and a saved copy keeps those "
        f"ids. {shifting('correct it by hand')}"
    )
    return Tolerated(fault.rule, fault.where, reason)


def _reading(fault: Refusal, old: Any, new: Any) -> str:
    """The first difference on the way from the block down to the fault."""
    slot, *keys = (key.replace("~1", "/").replace("~0", "~") for key in fault.where.split("/")[1:])
    where = pointer(slot)
    for key in keys:
        if isinstance(old, dict) and isinstance(new, dict):
            if isinstance(kind := new.get("type"), str) and kind != old.get("type"):
                return f"reads {visible(where)} as {kind}"
            if key not in new:
                return f"passes over {visible(where + pointer(key))}"
            old, new = old.get(key), new[key]
        elif where == "/model/merges":
            return "reads each merge as it is spelt"
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            old, new = old[int(key)], new[int(key)]
        else:
            break
        where += pointer(key)
    named = "it" if where == fault.where else visible(where)
    return f"passes over {named}" if new == IDLE else f"reads {named} as {_as_json(new)}"


def _as_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=float)
    return visible(text[:_SHOWN]) + "…" * (len(text) > _SHOWN)
