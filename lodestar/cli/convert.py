"""`lodestar convert`: a tokenizer in another format."""

from typing import Annotated

import typer

from lodestar._util.printable import visible
from lodestar.cli.options import Json, Loader, Model, Overwrite
from lodestar.cli.output import say, say_json
from lodestar.formats.table import WRITTEN, WRITTEN_EXTENSIONS
from lodestar.releases import RELEASES

_EXTENSIONS = ", ".join(WRITTEN_EXTENSIONS)
_FORMATS = [*(release.name for release in RELEASES.values()), *WRITTEN]
Output = Annotated[
    str, typer.Option("-o", "--output", metavar="OUT", help=f"A folder, or a {_EXTENSIONS} file.")
]
To = Annotated[
    str | None, typer.Option("--to", metavar="FORMAT", help=f"One of {', '.join(_FORMATS)}.")
]
Approximate = Annotated[
    bool, typer.Option("--approximate", help="Write the nearest file, though ids change.")
]


def command(
    load: Loader,
    model: Model,
    output: Output,
    to: To = None,
    approximate: Approximate = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a tokenizer in another format, with the same ids."""
    from lodestar.editing.conversion import convert

    written = convert(
        model, output, to=to, approximate=approximate, overwrite=overwrite, **load.keywords
    )
    files = list(map(str, written))
    if as_json:
        say_json({"files": files})
        return
    for file in files:
        say(f"wrote {visible(file)}")
