"""`lodestar chat`: a conversation's tokens, with their origin and mask."""

import json
import sys
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lodestar._util.printable import visible
from lodestar.cli.options import (
    AllowSpecial,
    Json,
    Loader,
    Model,
    Template,
    option,
    template_of,
    utf8,
)
from lodestar.cli.output import say_json

if TYPE_CHECKING:
    from rich.text import Text

    from lodestar.chat import Chat, ChatEncoding

_STYLES = {"template": "cyan", "caller": "green"}
_MASKED = "underline"


def command(
    load: Loader,
    model: Model,
    messages: Annotated[
        Path,
        typer.Argument(
            metavar="MESSAGES.json",
            help="A list of messages, or an object with messages and tools; - for stdin.",
        ),
    ],
    template: Template = None,
    add_generation_prompt: Annotated[
        bool, option("--add-generation-prompt", help="End by opening the assistant's turn.")
    ] = False,
    continue_final_message: Annotated[
        bool, option("--continue-final-message", help="Leave the last message open.")
    ] = False,
    allow_special: AllowSpecial = None,
    as_json: Json = False,
) -> None:
    """Show a conversation's tokens, who wrote each, and which the model is trained on."""
    from lodestar.chat import load_chat

    arguments = _read(messages)
    chat = load_chat(load(model), template=template_of(template))
    out = chat.encode(
        **arguments,
        add_generation_prompt=add_generation_prompt,
        continue_final_message=continue_final_message,
        allow_special=allow_special or (),
    )
    if as_json:
        fields = ("text", "ids", "offsets", "caller_mask", "assistant_mask", "message_indices")
        tokens = list(map(chat.tokenizer.id_to_token, out.ids))
        found = {name: getattr(out, name) for name in fields}
        say_json(found | {"tokens": tokens, "stop_ids": chat.stop_ids})
    else:
        _show(chat, out)


def _read(path: Path) -> dict[str, Any]:
    from lodestar.chat import ChatError
    from lodestar.chat.records import arguments_of

    name, data = (
        ("stdin", sys.stdin.buffer.read()) if str(path) == "-" else (path, path.read_bytes())
    )
    try:
        return arguments_of(json.loads(utf8(data, str(name))))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{name} is not one conversation in JSON: {error}") from None
    except ChatError as error:
        raise ValueError(f"{name}: {error}") from None


def _show(chat: "Chat", out: "ChatEncoding") -> None:
    """A row for each stretch of tokens with one message, origin and mask."""
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False, soft_wrap=True)
    console.print(Text("message  origin    mask  tokens"))
    rows = zip(out.ids, out.message_indices, out.caller_mask, out.assistant_mask, strict=True)
    for (index, is_callers, mask), tokens in groupby(rows, key=lambda row: row[1:]):
        origin = "caller" if is_callers else "template"
        style = f"{_STYLES[origin]} {_MASKED if mask else ''}"
        head = Text(f"{'-' if index < 0 else index:<9}{origin:<10}{mask:<6}")
        console.print(head + Text(" ").join(_token(chat, row[0], style) for row in tokens))
    stops = " ".join(f"{chat.tokenizer.id_to_token(each)} ({each})" for each in chat.stop_ids)
    summary = (
        f"{len(out):,} tokens, {sum(out.assistant_mask):,} in the mask. Stops: {stops or 'none'}"
    )
    console.print(Text(visible(summary)))


def _token(chat: "Chat", token_id: int, style: str) -> "Text":
    from rich.text import Text

    text = chat.tokenizer.token_bytes(token_id).decode(errors="backslashreplace")
    return Text(visible(text).replace(" ", "␣"), style)
