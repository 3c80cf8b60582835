"""The audit: faults of a checkpoint folder that load without complaint and hurt later."""

from lodestar.audit.checking import check
from lodestar.audit.findings import CheckReport, Finding

__all__ = ["CheckReport", "Finding", "check"]
