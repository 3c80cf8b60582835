"""Under CI, the suite cannot pass by leaving tests out."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.shapes import ROOT


@pytest.mark.parametrize(
    ("ci", "has_shared", "body", "complaint"),
    [
        ("", False, "pytest.skip()", None),
        ("true", True, "pass", None),
        ("true", True, "pytest.skip()", "no test may be skipped"),
        ("true", False, "pass", "CI needs the real checkpoints"),
    ],
)
def test_ci_fails_on_what_is_left_out(ci, has_shared, body, complaint, tmp_path):
    tests = tmp_path / "checkout" / "tests"
    (tests / "support").mkdir(parents=True)
    for name in "conftest.py", "support/shared.py":
        shutil.copy(ROOT / "tests" / name, tests / name)
    (tests / "test_one.py").write_text(f"import pytest\ndef test_one(): {body}\n")
    if has_shared:
        (tmp_path / "shared").mkdir()
    done = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=tests.parent,
        env=os.environ | {"CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode == 0) == (complaint is None), done.stdout + done.stderr
    assert (complaint or "") in done.stdout + done.stderr
