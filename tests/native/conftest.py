import pytest

from lodestar import native


def pytest_runtest_setup():
    if not native.available:
        pytest.skip("the kernel was not built")
