"""`lodestar verify`: does something else give the same ids?"""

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
    Probes,
)
from lodestar.cli.output import say_report


def command(
    load: Loader,
    model: Model,
    frozen: Annotated[
        Path | None, typer.Option("--frozen", metavar="FILE", help="With what `freeze` wrote.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="With the oracle (the default).")] = False,
    auto: Annotated[bool, typer.Option("--auto", help="With transformers' AutoTokenizer.")] = False,
    against: Annotated[
        str | None,
        typer.Option(
            "--against", metavar="CMD", help="With a shell command that acts as `encode --jsonl`."
        ),
    ] = None,
    corpus: Corpora = None,
    documents: Documents = "files",
    field: Field = None,
    probes: Probes = None,
    oracle_python: OraclePython = None,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", help="How long CMD may stay silent.")
    ] = 30.0,
    as_json: Json = False,
) -> int:
    """Compare with the oracle, frozen outputs, AutoTokenizer or a port."""
    from lodestar.parity.verifying import verify

    report = verify(
        model,
        frozen=frozen,
        live=live,
        auto=auto,
        against=against,
        corpus=corpus,
        documents=documents,
        field=field,
        probes=probes,
        oracle_python=oracle_python,
        timeout=timeout,
        **load.keywords,
    )
    say_report(report, as_json)
    return int(report.verdict != "equal")
