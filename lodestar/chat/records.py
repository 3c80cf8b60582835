"""A conversation as it is saved in a file."""

import json
from typing import Any

from lodestar._util.printable import show
from lodestar.chat.budget import ChatError

MESSAGES = "messages"
VARIABLES = "chat_template_kwargs"
_LISTS = ("tools", "documents")
BESIDE = (*_LISTS, VARIABLES)
# These belong to the call, so that no record can switch off the guard against forged tokens.
RESERVED = ("messages", "allow_special", "add_generation_prompt", "continue_final_message", "self")


def arguments_of(record: Any, field: str = MESSAGES) -> dict[str, Any]:
    """The keywords of `Chat.encode` for a list of messages, or for an object that holds one.

    Beside it the object may have `tools`, `documents` and `chat_template_kwargs`, which tables
    often keep as JSON in a string.
    """
    if isinstance(record, list):
        return {MESSAGES: record}
    if not isinstance(record, dict):
        raise ChatError(f"it is {show(record)}, not a list of messages or an object with one")
    if (messages := _part(record, field, list)) is None:
        raise ChatError(f"it has no {show(field)}, only {', '.join(map(show, list(record)[:8]))}")
    variables = dict(_part(record, VARIABLES, dict) or {})
    for name in variables.keys() & RESERVED:
        raise ChatError(f"{VARIABLES} has {name}, which is not a variable of the template")
    lists = {name: _part(record, name, list) for name in _LISTS}
    return variables | {name: each for name, each in lists.items() if each} | {MESSAGES: messages}


def _part(record: dict[str, Any], field: str, kind: type) -> Any:
    value: Any = record
    for key in (field,) if field in record else field.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str):
        try:
            value = json.loads(value or "null")
        except (ValueError, RecursionError):
            raise ChatError(f"its {show(field)} is a string that is not JSON") from None
    if value is not None and not isinstance(value, kind):
        wanted = "a list" if kind is list else "an object"
        raise ChatError(f"its {show(field)} is {show(value)}, not {wanted}")
    return value
