"""The small tokenizers of oracle/tokenizers/, as paths and as documents to alter."""

import json
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "oracle" / "tokenizers"
SHAPE_PATHS = sorted(FIXTURES.glob("*.json"))
SHAPES = sorted(path.stem for path in SHAPE_PATHS)


def _subfolder(version):
    return "version-2" if version == "2.0" else ""


def shape_path(name, version="1.0"):
    """In version 2.0, it is the file as tokenizers 1.0.0 saves it."""
    return FIXTURES / _subfolder(version) / f"{name}.json"


def frozen_path(name, version="1.0"):
    return ROOT / "oracle" / "frozen" / _subfolder(version) / f"{name}.json.gz"


def shape(name, version="1.0"):
    return json.loads(shape_path(name, version).read_bytes())


def as_bytes(document):
    return json.dumps(document).encode()
