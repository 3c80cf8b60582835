"""The small tokenizers of oracle/tokenizers/, as paths and as documents to alter."""

import json
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "oracle" / "tokenizers"
SHAPE_PATHS = sorted(FIXTURES.glob("*.json"))
SHAPES = sorted(path.stem for path in SHAPE_PATHS)


def shape_path(name):
    return FIXTURES / f"{name}.json"


def frozen_path(name):
    return ROOT / "oracle" / "frozen" / f"{name}.json.gz"


def shape(name):
    return json.loads(shape_path(name).read_bytes())


def as_bytes(document):
    return json.dumps(document).encode()
