"""The audit: faults of a checkpoint folder that load without complaint and hurt later."""

from lodestar.audit.findings import CheckReport, Finding
from lodestar.audit.run import check

__all__ = ["CheckReport", "Finding", "check"]
