"""What the audit reports, and how a rule's many instances become one finding."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from lodestar.errors import Refusal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
SHOWN = 5


@dataclass(frozen=True, slots=True)
class Finding:
    """One broken rule. `where` is a file name, `#` and a JSON pointer.

    `message` gives the harm and the fix, and `witness` what is needed to see the fault again.
    """

    rule: str
    severity: Severity
    where: str
    message: str
    witness: dict[str, Any] = field(hash=False)


@dataclass(frozen=True, slots=True)
class CheckReport:
    """The findings, errors first and then by rule."""

    findings: tuple[Finding, ...]

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings that make `lodestar check` exit with 1."""
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """The findings that do so too under `--fail-on warning`."""
        return tuple(finding for finding in self.findings if finding.severity == "warning")


class Fault(NamedTuple):
    """A finding that does not know its rule. A `where` with no `#` is in the tokenizer's file."""

    where: str
    message: str
    witness: dict[str, Any]


class Unusable(Exception):
    """An input is there but cannot be used, so the rule that asked for it cannot be decided."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(where, cause)
        self.where = where
        self.cause = cause

    @classmethod
    def of(cls, refusal: Refusal) -> "Unusable":
        """For a side file, or a setting in one, that is refused."""
        return cls(f"{refusal.source}#{refusal.where}", refusal.reason.rstrip("."))


def summed(faults: Iterable[Fault], count: int | None = None) -> Fault | None:
    """The first fault, with the number of them all and the witnesses of the first few."""
    remaining = iter(faults)
    shown = list(islice(remaining, SHOWN))
    if not shown:
        return None
    if count is None:
        count = len(shown) + sum(1 for _ in remaining)
    where, message, witness = shown[0]
    witness = {**witness, "count": count}
    if count > 1:
        message += f" ({count:,} in all.)"
        witness["instances"] = [fault.witness for fault in shown]
    return Fault(where, message, witness)
