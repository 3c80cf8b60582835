"""The caller's messages, tools and variables, copied into the plain data that a template sees."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from lodestar._util.printable import show
from lodestar.chat.budget import ITEM, Budget, ChatError
from lodestar.chat.template import Rendering, Template
from lodestar.chat.traced import (
    FIRST_LEAF,
    LOST,
    MOST_LEAVES,
    OriginRun,
    Traced,
    TracedFloat,
    TracedInt,
    runs_of,
    traced,
)

ASSISTANT = "assistant"
NO_MESSAGE = -1
MOST_NESTING = 100

# Words that give a conversation its structure count as the template's own, so that
# '<|' + role + '|>' makes a token. Any other role or type is the caller's text.
SYSTEM_ROLES = frozenset(["system", "developer"])
ROLES = SYSTEM_ROLES | {ASSISTANT, "user", "tool", "function", "ipython", "observation"}
_PART_TYPES = frozenset(["text", "image", "video", "audio"])
_FIELDS = frozenset(["role", "content", "tool_calls", "reasoning_content", "thinking"])

_REASONING = ("reasoning_content", "thinking", "reasoning")
_CONTINUE_HERE = "LODESTAR_CONTINUES_HERE"

Message = dict[str, Any]


class Conversation:
    """Each string and number of the caller's is a leaf, with an origin of its own.

    By origin, `owners` has a leaf's message. `settings` are the variables, of a list only whether
    it is empty. `tokens` are variables that count as the template's own.
    """

    def __init__(
        self, messages: Sequence[Any], variables: Mapping[str, Any], tokens: Mapping[str, str]
    ) -> None:
        self.owners: dict[str, int] = {}
        self.unusual_roles: set[str] = set()
        self._opaque: dict[str, str] = {}  # By origin, the type of what is no data, as an image.
        self._size = 0
        self._owner = NO_MESSAGE
        copies = {name: self._copy(value, 0) for name, value in variables.items()}
        self.variables, self._tokens = copies, tokens
        self._context = {"tools": None, "documents": None, **tokens, **copies}
        self.settings = (
            *tokens.values(),
            *[(name, bool(v) if isinstance(v, list) else repr(v)) for name, v in copies.items()],
        )
        self.messages = [self._message(at, each) for at, each in enumerate(messages)]
        self.roles: tuple[str, ...] = tuple([message["role"] for message in self.messages])

    def with_messages(self, messages: Sequence[Message]) -> "Conversation":
        """Other messages with the same variables."""
        return Conversation(messages, self.variables, self._tokens)

    def message_runs(self, origins: str) -> list[OriginRun]:
        """The stretches of a rendering that come from messages."""
        return [run for run in runs_of(origins) if self.owners.get(run.origin, NO_MESSAGE) >= 0]

    def role_of(self, origin: str) -> str | None:
        """The role of the message that a leaf is in, if it is in one."""
        owner = self.owners[origin]
        return None if owner == NO_MESSAGE else self.roles[owner]

    def budget(self) -> Budget:
        """What a template may spend on this conversation."""
        return Budget(self._size, len(self.owners))

    def render(
        self, template: Template, prompt: bool, budget: Budget, count: int | None = None
    ) -> Rendering:
        """The first `count` messages, or all, with the generation prompt or without."""
        return self._rendered(template, self.messages[:count], prompt, budget)

    def render_unfinished(self, template: Template, field: str) -> Rendering:
        """All the messages, up to where a field of the last one ends."""
        self._owner = len(self.messages) - 1
        tag = self._copy(f"{_CONTINUE_HERE} ", 0)
        messages = [*self.messages[:-1], _with_tag(self.messages[-1], field, tag)]
        text, origins, marked = self._rendered(template, messages, False, self.budget())
        if (end := text.rfind(_CONTINUE_HERE)) < 0 or origins[end] not in (tag._origins[0], LOST):
            raise ChatError(f"the template leaves out the final {field}, so it cannot be continued")
        if not text.startswith(tag, end):  # The template trims it.
            end = len(text[:end].rstrip())
        return Rendering(text[:end], origins[:end], marked)

    def _rendered(
        self, template: Template, messages: list[Message], prompt: bool, budget: Budget
    ) -> Rendering:
        given = {"messages": messages, "add_generation_prompt": prompt}
        rendering = template.render(self._context | given, budget)
        if self._opaque and (written := self._opaque.keys() & set(rendering.origins)):
            kind, owner = self._opaque[min(written)], self.owners[min(written)]
            place = "a variable or a tool" if owner == NO_MESSAGE else f"message {owner}"
            raise ChatError(
                f"{place} holds an object of type {kind}, which the template would write. "
                "Give it as a string, a number, a list or a dict"
            )
        return rendering

    def _message(self, index: int, given: Any) -> Message:
        fields = given if type(given) is dict else _fields(given)
        if fields is None:
            raise TypeError(f"message {index} is {show(given)}, not a dict with role and content")
        if not isinstance(role := fields.get("role"), str):
            raise ChatError(f'message {index} has no "role": its keys are {list(fields)[:8]}')
        self._owner = index
        self._size += ITEM
        message: Message = {}
        for key, value in fields.items():
            if key == "role":
                message[key] = role if type(role) is str and role in ROLES else self._role(role)
            elif value is not None:
                message[key if key in _FIELDS else self._copy(key, 0)] = self._copy(value, 0)
        if type(parts := message.get("content")) is list:
            for part in parts:
                if type(part) is dict and isinstance(kind := part.get("type"), str):
                    part["type"] = str.__str__(kind) if kind in _PART_TYPES else kind
        for name in _REASONING:  # As in transformers, whichever name the template reads is set.
            if name in message:
                return {"thinking": message[name], **message, "reasoning_content": message[name]}
        return message

    def _role(self, role: str) -> str:
        if role in ROLES:
            return str.__str__(role)
        leaf: Traced = self._copy(role, 0)
        self.unusual_roles.update(leaf._origins[:1])
        return leaf

    def _copy(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            leaf = Traced(text := str.__str__(value))
            leaf._origins = self._origin(text) * len(text)
            return leaf
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            number = TracedInt(value) if isinstance(value, int) else TracedFloat(value)
            number._origin = self._origin("")
            return number
        if depth > MOST_NESTING:
            raise ChatError(f"the conversation is nested more than {MOST_NESTING} deep")
        self._size += ITEM
        if isinstance(value, list | tuple):
            items = [self._copy(item, depth + 1) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if (fields := _fields(value)) is not None:
            return {self._copy(k, depth + 1): self._copy(v, depth + 1) for k, v in fields.items()}
        if getattr(value, "shape", None) == ():  # One of numpy's numbers.
            return self._copy(value.item(), depth + 1)
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":  # A list, from pandas.
            return self._copy(value.tolist(), depth + 1)
        stand_in = self._copy(f"<{type(value).__name__}>", depth)  # It has none of its methods.
        self._opaque[stand_in._origins[0]] = type(value).__name__
        return stand_in

    def _origin(self, text: str) -> str:
        if len(self.owners) == MOST_LEAVES:
            raise ChatError(f"the conversation has more than {MOST_LEAVES:,} strings and numbers")
        origin = chr(FIRST_LEAF + 2 * len(self.owners))
        self.owners[origin] = self._owner
        self._size += len(text) + ITEM
        return origin


def as_messages(messages: Any) -> list[Any]:
    """The messages as a list."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(
            f"messages must be a list of dicts with role and content, not {show(messages)}"
        )
    return list(messages)


def as_tools(tools: Any) -> list[Any]:
    """The tools as a list of schemas."""
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable):
        raise TypeError(f"tools must be a list of JSON schemas or functions, not {show(tools)}")
    return [_schema(each) if callable(each) else each for each in tools]


def _schema(function: Any) -> Any:
    """How a signature and a docstring become a schema is for transformers to say."""
    name = getattr(function, "__name__", function)
    try:
        describe = import_module("transformers.utils").get_json_schema
    except ImportError:
        raise TypeError(
            f"the tool {name} is a function: install transformers, or give its JSON schema"
        ) from None
    try:
        return describe(function)
    except Exception as error:  # Its errors have no common class.
        raise TypeError(f"the tool {name} has no JSON schema: {error}") from None


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a dataclass or a pydantic model."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.model_dump() if callable(getattr(value, "model_dump", None)) else None


def _with_tag(message: Message, field: str, tag: Traced) -> Message:
    """The message with the tag at the end of a field's text."""

    def tagged(text: Traced) -> str:
        return traced(text + tag, text._origins + tag._origins)

    value = message.get(field)
    if isinstance(value, Traced):
        names = _REASONING if field in _REASONING else (field,)
        return message | {name: tagged(value) for name in names if message.get(name) == value}
    parts = list(value) if isinstance(value, list | tuple) else []
    for at in reversed(range(len(parts))):
        if isinstance(parts[at], dict) and isinstance(parts[at].get("text"), Traced):
            parts[at] = parts[at] | {"text": tagged(parts[at]["text"])}
            return message | {field: parts}
    raise ChatError(f"the final message has no text in {field!r} to continue")
