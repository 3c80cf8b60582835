"""`lodestar check`: the audit of a checkpoint."""

import enum
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from lodestar._util.printable import visible
from lodestar.cli.options import Json, Loader, Model, option
from lodestar.cli.output import say, say_json, with_options

if TYPE_CHECKING:
    from lodestar.audit import Finding

_WIDTH = 100
# A long run of one id or one word, as padding makes.
_RUN = re.compile(r"( \w{1,10},?)\1{8,}")


class Grade(enum.StrEnum):
    error = "error"
    warning = "warning"


def command(
    load: Loader,
    model: Model,
    ignore: Annotated[
        list[str] | None,
        option("--ignore", metavar="RULE", help="Leave this rule's finding out. Repeatable."),
    ] = None,
    fail_on: Annotated[
        Grade, option("--fail-on", help="The least severity that makes the exit code 1.")
    ] = Grade.error,
    notes: Annotated[bool, option("--notes", help="Also say what is usually by design.")] = False,
    as_json: Json = False,
) -> int:
    """Audit a checkpoint's tokenizer, configs and chat template."""
    from lodestar.audit import check

    report = check(model, ignore=ignore or (), notes=notes, **load.keywords)
    if as_json:
        say_json(report)
    else:
        say_findings(report.findings)
        counts = Counter(finding.severity for finding in report.findings)
        say(", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items()) or "no findings")
    return int(bool(report.errors or (fail_on is Grade.warning and report.warnings)))


def say_findings(findings: Iterable["Finding"]) -> None:
    """Print each finding with its first witness; `--json` has the witnesses in full."""
    for finding in findings:
        say(f"{finding.severity}: {finding.rule} at {visible(finding.where)}")
        message = visible(with_options(finding.message))
        for line in textwrap.wrap(message, _WIDTH - 2, break_on_hyphens=False):
            say(f"  {line}")
        for name, value in finding.witness.items():
            if name not in ("instances", "count", "pointer"):
                shown = _RUN.sub(r"\1\1 …", json.dumps(value, ensure_ascii=False))
                say(f"    {name}: {shown[: 3 * _WIDTH]}{'…' * (len(shown) > 3 * _WIDTH)}")
        say()
