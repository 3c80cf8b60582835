"""Whether two checkpoints' chat templates give the same ids, with a conversation as the witness."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from lodestar._util.printable import quoted
from lodestar.errors import Refusal
from lodestar.parity.mismatch import first_mismatch
from lodestar.tokenizer import Tokenizer

Request = dict[str, Any]  # The keywords of `Chat.encode`.

_MEANINGS = {
    "identical": "the same text, given the same tokens",
    "equivalent": "the same program, written in another way",
    "different": "this conversation shows it",
    "undecided": "they are not the same, and no conversation that was tried gets other ids",
    "missing": "only one of the two has any",
    "unreadable": "a file that they rest on is damaged",
}
_AROUND = 30
_TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The forecast for a <place>, in °C",
        "parameters": {
            "type": "object",
            "properties": {"place": {"type": "string", "description": "A town"}},
            "required": ["place"],
        },
    },
}


@dataclass(frozen=True, slots=True)
class ChatSide:
    """What one checkpoint makes of the witness: its text and ids, or an error."""

    text: str | None = None
    ids: list[int] | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class ChatDiff:
    """`witness` has the keywords of `Chat.encode`, and `template` is the name for `load_chat`."""

    verdict: Literal["identical", "equivalent", "different", "undecided", "missing", "unreadable"]
    witness: Request | None = None
    template: str | None = None
    a: ChatSide | None = None
    b: ChatSide | None = None

    def lines(self) -> list[str]:
        """The verdict, the witness, and each side from just before the two part."""
        lines = [f"{self.verdict}: {_MEANINGS[self.verdict]}"]
        if self.witness is None or self.a is None or self.b is None:
            sides = zip("AB", (self.a, self.b), strict=True)
            return lines + [f"{name}: {side.error}" for name, side in sides if side]
        lines += [f"template: {quoted(self.template)}"] if self.template else []
        lines.append(json.dumps(self.witness, ensure_ascii=False))
        texts, ids = (self.a.text or "", self.b.text or ""), (self.a.ids or [], self.b.ids or [])
        start, first = max(first_mismatch(*texts) - _AROUND, 0), first_mismatch(*ids)
        for name, side, text, own in zip("AB", (self.a, self.b), texts, ids, strict=True):
            place = "" if texts[0] == texts[1] else f"{quoted(text[start : start + 3 * _AROUND])}; "
            found = f"{place}from token {first}, ids {own[first : first + 8]}"
            lines.append(f"{name}: {side.error or found}")
        return lines


def diff_chats(a: Tokenizer, b: Tokenizer, same_ids: bool) -> ChatDiff | None:
    """None if neither has a template. `same_ids` says that the tokenizers are proved to agree."""
    try:
        return _compared(a, b, same_ids)
    except Refusal:
        return ChatDiff("unreadable", a=_damage(a), b=_damage(b))


def _damage(tokenizer: Tokenizer) -> ChatSide | None:
    from lodestar.chat import Chat

    try:
        tokenizer.side_files.chat_templates()
        Chat(tokenizer, "{{ messages }}")
    except Refusal as refusal:
        return ChatSide(error=str(refusal))
    return None


def _compared(a: Tokenizer, b: Tokenizer, same_ids: bool) -> ChatDiff | None:
    found = [each.side_files.chat_templates() for each in (a, b)]
    if not all(found):
        return ChatDiff("missing") if any(found) else None
    from lodestar.chat.configured import (  # Jinja is slow to import.
        DEFAULT,
        as_configured,
        token_variables,
    )
    from lodestar.chat.template import outline

    given, (a, b) = (a, b), map(as_configured, (a, b))
    same_ids &= given == (a, b) or a.spec == b.spec
    sources = [{name: setting.value for name, setting in each.items()} for each in found]
    outlines = [{name: outline(source) for name, source in each.items()} for each in sources]
    variables = sorted({name for each in outlines for one in each.values() for name in one.names})
    tokens = [token_variables(each.spec, each.side_files) for each in (a, b)]
    is_same = outlines[0] == outlines[1] and all(
        tokens[0].get(name) == tokens[1].get(name) for name in variables
    )
    if not (is_same and same_ids):
        switches = [name for name in variables if not name.endswith("_token")]
        needles = sorted(
            {text for each in outlines for one in each.values() for text in one.needles}
        )
        for name in (None, *sorted((sources[0].keys() | sources[1].keys()) - {DEFAULT})):
            first, second = _encoder(a, name), _encoder(b, name)
            for request in _requests(switches, needles):
                if (ours := first(request)).ids != (theirs := second(request)).ids:
                    return ChatDiff("different", request, name, ours, theirs)
    if not is_same:
        return ChatDiff("undecided")
    return ChatDiff("identical" if sources[0] == sources[1] else "equivalent")


def _encoder(tokenizer: Tokenizer, name: str | None) -> Callable[[Request], ChatSide]:
    from lodestar.chat import Chat, ChatError
    from lodestar.chat.budget import OverBudget

    lasting: ChatSide | None = None

    def encode(request: Request) -> ChatSide:
        nonlocal lasting
        if lasting:
            return lasting
        try:
            out = chat.encode(**request)
        except OverBudget as error:  # Each further try could take as long.
            return (lasting := ChatSide(error=str(error)))
        except ValueError as error:
            return ChatSide(error=str(error))
        return ChatSide(out.text, out.ids)

    try:
        chat = Chat(tokenizer, name)
    except ChatError as error:
        lasting = ChatSide(error=str(error))
    return encode


def _requests(switches: list[str], needles: list[str]) -> Iterator[Request]:
    """The plainest first; then with each variable that a template reads, and each text it seeks."""
    from lodestar.chat.records import BESIDE, RESERVED

    plain = [
        request | {"add_generation_prompt": prompt}
        for request in _conversations()
        for prompt in (True, False)
    ]
    yield from plain
    for name in switches:
        if name not in (*RESERVED, *BESIDE):
            yield from (request | {name: value} for value in (True, False) for request in plain)
    for needle in needles:
        roles = ("system", "user", "assistant", "user")
        messages = [_says(role, f"{needle} Hello {needle}") for role in roles]
        yield from ({"messages": messages[at:], "add_generation_prompt": True} for at in (0, 1))


def _says(role: str, content: Any, **fields: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **fields}


def _conversations() -> Iterator[Request]:
    ask, reply = _says("user", "Hello"), _says("assistant", "Hi there.")
    system = _says("system", "Be brief.")
    replies = [
        reply,
        _says("assistant", ' Spaces, "quotes" & é 🌟\n'),
        _says("assistant", ""),
        _says("assistant", "<think>\nA greeting.\n</think>\n\nHi."),
        reply | {"reasoning_content": "A greeting."},
    ]
    plain = [[ask], [system, ask], [_says("user", " Hello \n")]]
    plain += [[ask, each, *more] for each in replies for more in ([], [ask])]
    plain += [[system, *[ask, reply] * 4], [ask, ask], [reply, ask], [ask, reply, system, ask]]
    yield from ({"messages": messages} for messages in plain)
    for extra in ([], [{"type": "image"}]):
        parts = [*extra, {"type": "text", "text": "Hello"}]
        yield {"messages": [_says("user", parts), _says("assistant", parts[-1:])]}
    yield {"messages": [ask], "documents": [{"title": "North", "text": "The star is there."}]}
    yield from ({"messages": [*head, ask], "tools": [_TOOL]} for head in ([], [system]))
    for arguments in ({"place": "Tromsø", "days": [1, 2]}, '{"place": "Tromsø"}'):
        function = {"name": "weather", "arguments": arguments}
        call = {"id": "call00001", "type": "function", "function": function}
        result = _says("tool", "Rain", tool_call_id="call00001", name="weather")
        for text, count in (("", 1), ("One moment.", 2)):
            turns = [ask, _says("assistant", text, tool_calls=[call] * count), *[result] * count]
            yield from ({"messages": each, "tools": [_TOOL]} for each in (turns, [*turns, reply]))
