"""`lodestar check`: the audit of a checkpoint."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from lodestar._util.printable import visible
from lodestar.cli.options import Json, Loader, Model
from lodestar.cli.output import say, say_json

if TYPE_CHECKING:
    from lodestar.audit import Finding

_WIDTH = 100


def command(load: Loader, model: Model, as_json: Json = False) -> int:
    """Audit a checkpoint's tokenizer, configs and chat template."""
    from lodestar.audit import check

    report = check(model, **load.keywords)
    if as_json:
        say_json(report)
    else:
        say_findings(report.findings)
        counts = Counter(finding.severity for finding in report.findings)
        say(", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items()) or "no findings")
    return 1 if report.errors else 0


def say_findings(findings: Iterable["Finding"]) -> None:
    """Print each finding with its first witness; `--json` has the witnesses in full."""
    for finding in findings:
        say(f"{finding.severity}: {finding.rule} at {visible(finding.where)}")
        for line in textwrap.wrap(visible(finding.message), _WIDTH - 2, break_on_hyphens=False):
            say(f"  {line}")
        for name, value in finding.witness.items():
            if name not in ("instances", "count", "pointer"):
                shown = json.dumps(value, ensure_ascii=False)
                say(f"    {name}: {shown[: 3 * _WIDTH]}{'…' * (len(shown) > 3 * _WIDTH)}")
        say()
