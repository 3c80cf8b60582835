import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.shared import SHARED

UNDER_CI = os.environ.get("CI", "").lower() not in ("", "0", "false")

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    if UNDER_CI and not SHARED.is_dir():
        raise pytest.UsageError(f"CI needs the real checkpoints and corpora, in {SHARED}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything that a test may need, so a skip there hides a check."""
    report = yield
    if UNDER_CI and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped under CI: {report.longrepr}"
    return report
