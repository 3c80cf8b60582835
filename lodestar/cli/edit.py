"""`lodestar edit`: a changed copy of a checkpoint's tokenizer."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lodestar._util.printable import quoted, visible
from lodestar.cli.check import say_findings
from lodestar.cli.options import (
    Documents,
    Field,
    Json,
    Loader,
    Model,
    Overwrite,
    corpus_option,
    utf8_argument,
)
from lodestar.cli.output import bars, say, say_json

if TYPE_CHECKING:
    from lodestar.editing import EditReport

_ADDED_SHOWN = 10


def command(
    load: Loader,
    model: Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A folder, or one .json file.")
    ],
    add: Annotated[
        list[str] | None, typer.Option("--add", metavar="WORD", help="Add a word. Repeatable.")
    ] = None,
    add_from: Annotated[
        list[Path] | None,
        typer.Option("--add-from", metavar="FILE", help="Add the word on each line. Repeatable."),
    ] = None,
    add_anywhere: Annotated[
        list[str] | None,
        typer.Option(
            "--add-anywhere", metavar="TOKEN", help="Add a token that cuts words too. Repeatable."
        ),
    ] = None,
    add_special: Annotated[
        list[str] | None,
        typer.Option("--add-special", metavar="TOKEN", help="Add a special token. Repeatable."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option("--rename", metavar="OLD=NEW", help="Rename a reserved token. Repeatable."),
    ] = None,
    extend_on: Annotated[
        list[Any] | None,
        corpus_option("--extend-on", "CORPUS", "Learn more merges. Repeatable."),
    ] = None,
    widen: Annotated[
        list[str] | None,
        typer.Option(
            "--widen", metavar="SCRIPT", help="Learn this script alone, in whole words. Repeatable."
        ),
    ] = None,
    ignore_auto_class: Annotated[
        bool,
        typer.Option("--ignore-auto-class", help="Edit even if AutoTokenizer will not follow."),
    ] = False,
    prune_to: Annotated[
        list[Any] | None,
        corpus_option("--prune-to", "CORPUS", "Keep what this uses. Repeatable."),
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(
            "--size", "-n", metavar="SIZE", help="Tokens in the result. Alone, it prunes."
        ),
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Repair what has one safe fix.")] = False,
    weights: Annotated[
        bool, typer.Option("--weights", help="Write the model's weights too, resized to match.")
    ] = False,
    documents: Documents = "files",
    field: Field = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Add, rename, learn, prune or repair tokens, in a copy with its configs."""
    from lodestar.editing import edit

    with bars() as progress:
        report = edit(
            model,
            output,
            add=map(utf8_argument, add or ()),
            add_from=add_from or (),
            add_anywhere=map(utf8_argument, add_anywhere or ()),
            rename=_renamings(rename or []),
            add_special=map(utf8_argument, add_special or ()),
            extend_on=extend_on or None,
            widen=widen or (),
            ignore_auto_class=ignore_auto_class,
            prune_to=prune_to or None,
            size=size,
            fix=fix,
            weights=weights,
            documents=documents,
            field=field,
            overwrite=overwrite,
            progress=progress,
            **load.keywords,
        )
    if as_json:
        say_json(report)
    else:
        _say_report(report)


def _renamings(arguments: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for argument in map(utf8_argument, arguments):
        if argument.count("=") != 1:
            raise ValueError(
                f"--rename takes OLD=NEW with one =, not {quoted(argument)}. For a token that "
                "holds =, use rename= in Python."
            )
        old, new = argument.split("=")
        if names.setdefault(old, new) != new:
            raise ValueError(f"--rename gives {quoted(old)} two new texts")
    return names


def _say_report(report: "EditReport") -> None:
    moved = sum(old != new for old, new in report.id_map.items())
    say(f"wrote {visible(report.output)}: {visible(', '.join(report.files))}")
    say(
        f"{report.old_size:,} tokens became {report.new_size:,}: {len(report.added):,} added, "
        f"{report.removed:,} removed, {moved:,} renumbered"
    )
    for token, token_id in list(report.added.items())[:_ADDED_SHOWN]:
        text = report.added_texts[token_id]
        is_plain = text.isascii() or text.strip() in token
        say(f"  {token_id} {quoted(token)}" + ("" if is_plain else f" for {quoted(text)}"))
    if len(report.added) > _ADDED_SHOWN:
        say(f"  and {len(report.added) - _ADDED_SHOWN:,} more, which --json lists")
    for old, new in report.renamed.items():
        say(f"renamed {quoted(old)} to {quoted(new)}")
    if report.fixed:
        say(f"fixed: {', '.join(report.fixed)}")
    say(f"verified on {report.texts:,} texts")
    for note in report.notes:
        say(f"note: {note}")
    if report.findings:
        say("\nlodestar check finds in the result:\n")
        say_findings(report.findings)
