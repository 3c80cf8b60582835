"""`lodestar diff`: do two tokenizers give the same ids?"""

from pathlib import Path
from typing import Annotated

import typer

from lodestar._util.files import check_free, write_atomically
from lodestar.cli.options import Corpora, Documents, Field, Html, Json, Loader, Overwrite
from lodestar.cli.output import note, say_report


def command(
    load: Loader,
    a: Annotated[str, typer.Argument(metavar="A", help="The old tokenizer.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The new tokenizer.")],
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore", metavar="SETTING", help="truncation, padding or template. Repeatable."
        ),
    ] = None,
    corpus: Corpora = None,
    documents: Documents = "files",
    field: Field = None,
    html: Html = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> int:
    """Prove that two tokenizers agree, or show where they do not.

    The exit code is 0 if they are identical or equivalent.
    """
    from lodestar.equivalence.diff import diff

    if html:
        check_free(html, overwrite=overwrite)
    loads_twice = html or load.keywords["recipe"]
    first, second = (_rereadable(each, load) if loads_twice else each for each in (a, b))
    report = diff(
        first,
        second,
        ignore=ignore or (),
        corpus=corpus,
        documents=documents,
        field=field,
        **load.keywords,
    )
    if html:
        from lodestar.loading import load as load_source
        from lodestar.loading import open_each
        from lodestar.web.pages import diff_page

        sides = open_each((first, second), load.keywords, load_source)
        page = diff_page(report, (a, b), sides, ignore or ())
        write_atomically(html, page.encode(), overwrite=overwrite)
        note(f"wrote {html}")
    say_report(report, as_json)
    return int(report.verdict not in ("identical", "equivalent"))


def _rereadable(source: str, load: Loader) -> str | bytes:
    """A side is loaded again for the page, or without the recipe, and a pipe is read only once."""
    from lodestar.checkpoint.locating import locate

    return locate(source, limits=load.keywords["limits"]).data if Path(source).is_fifo() else source
