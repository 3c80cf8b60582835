"""What akuru-token's and occam-tokenizer's files share: a few fields, and merges as pairs."""

from typing import Any, TypeVar

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.counts import count_faults
from lodestar.limits import Limits

_T = TypeVar("_T")
_KINDS = {dict: "an object", list: "a list", str: "a string", bool: "true or false", int: "an id"}


def typed(value: object, kind: type[_T], *place: str | int) -> _T:
    """The value, which must be of this kind."""
    if isinstance(value, kind) and isinstance(value, bool) == (kind is bool):
        return value
    reason = f"found {show(value)}, where {_KINDS[kind]} belongs. Correct the value."
    raise Refusal("wrong-type", pointer(*place), reason)


def table(root: dict[str, Any], name: str, kind: type[Any], limits: Limits) -> Any:
    """The vocabulary or the merges, if there are not too many."""
    if name not in root:
        raise Refusal("missing-field", pointer(name), f"the field {name} is absent. Add it.")
    entries = typed(root[name], kind, name)
    for fault in count_faults(pointer("model", name), len(entries), limits):
        raise Refusal(fault.rule, pointer(name), fault.reason)
    return entries


def merge_pairs(root: dict[str, Any], limits: Limits) -> tuple[tuple[str, str], ...]:
    """The merges, each a list of two strings."""
    merges = table(root, "merges", list, limits)
    for at, merge in enumerate(merges):
        if not (isinstance(merge, list) and list(map(type, merge)) == [str, str]):
            reason = f"found {show(merge)}. Write every merge as a list of two strings."
            raise Refusal("merge-malformed", pointer("merges", at), reason)
    return tuple(map(tuple, merges))
