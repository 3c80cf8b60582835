"""`lodestar compare`: how well several tokenizers serve several corpora."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from lodestar._util.printable import quoted
from lodestar.cli import plots
from lodestar.cli.options import (
    Documents,
    Field,
    Format,
    Json,
    Loader,
    Overwrite,
    SpecialAsText,
    corpus_option,
)
from lodestar.cli.output import bars, say_report


class Parser(TyperCommand):
    """Once the models are named, one `--corpus` takes all the paths that follow it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        for argument in args:
            is_path = argument == "-" or not argument.startswith("-")
            if is_path and spread[-2:-1] == ["--corpus"] and not args[0].startswith("-"):
                spread.append("--corpus")
            spread.append(argument)
        return super().parse_args(ctx, spread)


def command(
    load: Loader,
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="The tokenizers.")],
    corpora: Annotated[
        list[Any], corpus_option("--corpus", "FILE...", "Files, folders, URLs, or - for stdin.")
    ],
    sizes: Annotated[
        str | None,
        typer.Option("--sizes", metavar="N,N,...", help="Cut each BPE to these vocabulary sizes."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option("--plot", metavar="FILE", help="Draw the result: .png, .svg or .pdf."),
    ] = None,
    documents: Documents = "files",
    field: Field = None,
    format: Format = None,
    special_as_text: SpecialAsText = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure what each corpus costs under each tokenizer, and how much of it is lost."""
    from lodestar.train.comparison import compare

    if plot:
        plots.check(plot, overwrite)
    with bars() as progress:
        report = compare(
            models,
            corpora,
            sizes=None if sizes is None else _numbers(sizes),
            documents=documents,
            field=field,
            format=format,
            special_as_text=special_as_text,
            progress=progress,
            **load.keywords,
        )
    say_report(report, as_json)
    if plot:
        (plots.draw_curves if sizes else plots.draw_comparison)(report, plot, overwrite)


def _numbers(sizes: str) -> list[int]:
    parts = [part.strip() for part in sizes.split(",")]
    if not all(part.isdecimal() and not part.startswith("0") for part in parts):
        raise ValueError(f"--sizes takes whole numbers, as in 8000,16000, not {quoted(sizes)}")
    return list(map(int, parts))
