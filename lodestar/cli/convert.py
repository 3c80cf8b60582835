"""`lodestar convert`: a tokenizer in another format."""

from pathlib import Path
from typing import Annotated

import typer

from lodestar.cli.options import Json, Loader, Model, Overwrite
from lodestar.cli.output import say, say_json

Output = Annotated[
    Path, typer.Option("-o", "--output", metavar="FILE", help="A .json, .tiktoken, .txt or .spm.")
]


def command(
    load: Loader, model: Model, output: Output, overwrite: Overwrite = False, as_json: Json = False
) -> None:
    """Write a tokenizer in the format of the output's extension, with the same ids."""
    from lodestar.editing.conversion import convert

    files = list(map(str, convert(model, output, overwrite=overwrite, **load.keywords)))
    if as_json:
        say_json({"files": files})
        return
    for file in files:
        say(f"wrote {file}")
