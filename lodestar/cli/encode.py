"""`lodestar encode`: text in, ids out."""

import contextlib
import string
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lodestar.cli.options import (
    Json,
    Loader,
    Model,
    NoSpecialTokens,
    SpecialAsText,
    utf8,
    utf8_argument,
)
from lodestar.cli.output import say_json

if TYPE_CHECKING:
    from lodestar.tokenizer import Tokenizer


def command(
    load: Loader,
    model: Model,
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="Without it or --file, stdin.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Encode this file.")
    ] = None,
    no_special_tokens: NoSpecialTokens = False,
    special_as_text: SpecialAsText = False,
    jsonl: Annotated[
        bool,
        typer.Option(
            "--jsonl", help='Answer each line {"text", "add_special_tokens"} with a line {"ids"}.'
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Print the ids of a text, a file or stdin."""
    if text is not None and (file or jsonl):
        raise ValueError(f"TEXT does not go with {'--file' if file else '--jsonl'}; give one")
    tokenizer = load(model)
    piped = file is None or str(file) == "-"
    place = "stdin" if piped else str(file)
    if text is not None:
        text = utf8_argument(text)
    else:
        with contextlib.nullcontext(sys.stdin.buffer) if piped else Path(place).open("rb") as data:
            if jsonl:
                _answer(tokenizer, data, place, not no_special_tokens, special_as_text)
                return
            text = utf8(data.read(), place)
    encoding = tokenizer.encode(
        text, add_special_tokens=not no_special_tokens, special_as_text=special_as_text
    )
    if as_json:
        say_json({"ids": encoding.ids, "tokens": encoding.tokens, "offsets": encoding.offsets})
    else:
        print(" ".join(map(str, encoding.ids)))


def _answer(
    tokenizer: "Tokenizer", lines: Iterable[bytes], place: str, default: bool, as_text: bool
) -> None:
    """Answer each line before reading the next, so that a caller can wait for the answer."""
    from lodestar.corpus.json_values import json_record

    for number, line in enumerate(lines, 1):
        if not line.decode("utf-8-sig", "replace").strip(string.whitespace):
            continue
        try:
            text, special = _request(json_record(line), default)
            ids = tokenizer.encode(text, add_special_tokens=special, special_as_text=as_text).ids
        except ValueError as error:
            raise ValueError(f"{place}, line {number}: {error}") from None
        say_json({"ids": ids})


def _request(request: dict[str, Any], default: bool) -> tuple[str, bool]:
    if not isinstance(request.get("text"), str):
        raise ValueError('expected an object with a string "text"')
    special = request.get("add_special_tokens", default)
    if not isinstance(special, bool):
        raise ValueError('"add_special_tokens" must be true or false')
    return request["text"], special
