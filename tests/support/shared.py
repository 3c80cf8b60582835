"""The real checkpoints and corpora, which live beside the checkout and not in it."""

import gzip
from pathlib import Path

import pytest

from tests.support import second_oracle

SHARED = Path(__file__).resolve().parents[3] / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the real checkpoints and corpora (../shared) are absent"
)
needs_second_oracle = pytest.mark.skipif(not second_oracle.PYTHON, reason=second_oracle.ABSENT)


def folders(kind):
    """The names of the folders in ../shared/KIND; none where ../shared is absent."""
    return sorted(path.name for path in (SHARED / kind).glob("*") if path.is_dir())


def corpus(name, characters=-1):
    with gzip.open(
        SHARED / "corpora" / f"{name}.txt.gz", "rt", encoding="utf-8", newline=""
    ) as file:
        return file.read(characters)
