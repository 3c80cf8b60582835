"""The audit: faults of a checkpoint folder that load without complaint and hurt later."""

from lodestar.verifier.audit.findings import CheckReport, Finding
from lodestar.verifier.audit.run import check

__all__ = ["CheckReport", "Finding", "check"]
