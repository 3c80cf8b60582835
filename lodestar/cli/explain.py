"""`lodestar explain`: why a text gets the tokens that it gets."""

from typing import Annotated

import typer

from lodestar._util.files import write_atomically
from lodestar.cli.options import (
    Html,
    Json,
    Loader,
    Model,
    NoSpecialTokens,
    Overwrite,
    SpecialAsText,
    utf8_argument,
)
from lodestar.cli.output import note, say, say_json


def command(
    load: Loader,
    model: Model,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    html: Html = None,
    no_special_tokens: NoSpecialTokens = False,
    special_as_text: SpecialAsText = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Show a text after each stage of a tokenizer, and each of the model's choices."""
    from lodestar.web.pages import explain
    from lodestar.web.rendering import short_names

    explanation = explain(
        load(model),
        utf8_argument(text),
        add_special_tokens=not no_special_tokens,
        special_as_text=special_as_text,
    )
    if html:
        page = explanation.to_html(*short_names([model]))
        write_atomically(html, page.encode(), overwrite=overwrite)
        note(f"wrote {html}")
    if as_json:
        say_json(explanation)
    else:
        say(str(explanation))
