"""`lodestar freeze`: pin what the oracle gives."""

from pathlib import Path
from typing import Annotated

import typer

from lodestar.cli.options import (
    Corpora,
    Documents,
    Field,
    Json,
    Loader,
    Model,
    OraclePython,
    Overwrite,
    Probes,
)
from lodestar.cli.output import say_report


def command(
    load: Loader,
    model: Model,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Gzipped if it ends in .gz.")
    ],
    corpus: Corpora = None,
    documents: Documents = "files",
    field: Field = None,
    probes: Probes = None,
    oracle_python: OraclePython = None,
    any_version: Annotated[
        bool, typer.Option("--any-version", help="Accept another tokenizers than the oracle.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Record the oracle's outputs, for `verify --frozen`."""
    from lodestar.parity.verifying import freeze

    report = freeze(
        model,
        output,
        corpus=corpus,
        documents=documents,
        field=field,
        probes=probes,
        oracle_python=oracle_python,
        any_version=any_version,
        overwrite=overwrite,
        **load.keywords,
    )
    say_report(report, as_json)
