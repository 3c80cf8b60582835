"""`lodestar diff`: do two tokenizers give the same ids?"""

from typing import Annotated

import typer

from lodestar.cli.options import Corpora, Field, Json, Loader
from lodestar.cli.output import say_report


def command(
    load: Loader,
    a: Annotated[str, typer.Argument(metavar="A", help="The old tokenizer.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The new tokenizer.")],
    corpus: Corpora = None,
    field: Field = "text",
    as_json: Json = False,
) -> int:
    """Prove that two tokenizers agree, or show a text on which they do not.

    The exit code is 0 if they are identical or equivalent.
    """
    from lodestar.verifier.diffing import diff

    report = diff(a, b, corpus=corpus, field=field, **load.keywords)
    say_report(report, as_json)
    return int(report.verdict not in ("identical", "equivalent"))
