"""`lodestar decode`: ids in, text out."""

import re
import sys
from typing import Annotated

import typer

from lodestar._util.printable import quoted, visible
from lodestar.cli.options import Json, Loader, Model, utf8
from lodestar.cli.output import say_json


def command(
    load: Loader,
    model: Model,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID...]", help="As 1 2 3 or [1, 2, 3]. Without any, stdin."),
    ] = None,
    keep_special_tokens: Annotated[
        bool, typer.Option("--keep-special-tokens", help="Print special tokens too.")
    ] = False,
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Pass over ids that no token has.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print the text that ids spell."""
    tokenizer = load(model)
    written = " ".join(ids) if ids else utf8(sys.stdin.buffer.read(), "stdin")
    text = tokenizer.decode(_ids(written), not keep_special_tokens, skip_unknown=skip_unknown)
    if as_json:
        say_json({"text": text})
    else:
        print(visible(text, keep="\n\t") if sys.stdout.isatty() else text)


def _ids(written: str) -> list[int]:
    words = re.findall(r"[^\s,\[\]]+", written)
    for word in words:
        if not word.isdecimal() or len(word) > 20:
            raise ValueError(f"{quoted(word, 40)} is not an id; write ids as 1 2 3 or [1, 2, 3]")
    return list(map(int, words))
