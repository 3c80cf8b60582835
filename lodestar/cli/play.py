"""`lodestar play`: a local page that tokenizes as you type."""

import sys
from typing import Annotated

import typer

from lodestar.cli.options import Loader
from lodestar.cli.output import note, say
from lodestar.errors import import_extra


def command(
    load: Loader,
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="The tokenizers.")],
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = 0,
) -> None:
    """Serve a page, to this machine only, that tokenizes as you type."""
    import_extra("flask", "play")
    from lodestar.loading import load as load_source
    from lodestar.loading import open_each
    from lodestar.web.play.app import HOST, serve

    tokenizers = open_each(models, load.keywords, load_source)
    server = serve(dict(zip(models, tokenizers, strict=True)), port)
    say(f"http://{HOST}:{server.port}/")
    sys.stdout.flush()
    note("Open that address in a browser. Ctrl-C stops the server.")
    server.serve_forever()
