"""`lodestar compare`: how well several tokenizers serve several corpora."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from lodestar.cli import plots
from lodestar.cli.options import Field, Json, Loader, Overwrite, SpecialAsText
from lodestar.cli.output import say_json, say_table
from lodestar.cli.progress import bars

if TYPE_CHECKING:
    from lodestar.train.comparison import Fit

_HEADINGS = ("corpus", "model", "tokens", "per byte", "per word", "unknown", "vocabulary used")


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
        list[Path],
        typer.Option("--corpus", metavar="FILE...", help="Files, folders, or - for stdin."),
    ],
    plot: Annotated[
        Path | None,
        typer.Option("--plot", metavar="FILE", help="Draw the result: .png, .svg or .pdf."),
    ] = None,
    field: Field = "text",
    special_as_text: SpecialAsText = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure how well each tokenizer serves each corpus."""
    from lodestar.cli import compare_plot
    from lodestar.corpus import batches
    from lodestar.corpus.sources import list_files
    from lodestar.train.comparison import measure

    if plot:
        plots.check(plot, overwrite)
    list_files(corpora)
    tokenizers = {model: load(model) for model in models}
    fits: list[Fit] = []
    with bars() as progress:
        for corpus in dict.fromkeys(corpora):
            read = batches(corpus, field=field, progress=partial(progress, str(corpus)))
            fits += measure(tokenizers, str(corpus), read, special_as_text=special_as_text)
    if as_json:
        say_json({"results": fits})
    else:
        say_table([_HEADINGS, *map(_row, fits)])
    if plot:
        compare_plot.draw(fits, plot, overwrite)


def _row(fit: "Fit") -> tuple[str, ...]:
    return (
        fit.corpus,
        fit.model,
        f"{fit.tokens:,}",
        f"{fit.tokens_per_byte:.4f}",
        "-" if fit.tokens_per_word is None else f"{fit.tokens_per_word:.3f}",
        f"{fit.unknown_rate:.2%}",
        f"{fit.vocab_use:.1%} of {fit.vocab_size:,}",
    )
