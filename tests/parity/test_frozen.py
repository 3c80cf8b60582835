"""Both engines against what the oracle gave: on our own tokenizers, and on the real ones."""

import hashlib
import json
from pathlib import Path

import pytest

import lodestar
from lodestar import native
from lodestar.parity.cases import FIELDS, Runner
from lodestar.parity.frozen import read_frozen
from lodestar.parity.hard_texts import HARD_TEXTS
from oracle.freeze_all import DIGESTS, digest, groups, real_cases, real_files
from tests.support.shapes import SHAPES, frozen_path, shape_path
from tests.support.shared import needs_shared

ENGINES = ["reference", "kernel"] if native.available else ["reference"]
FROZEN = json.loads(DIGESTS.read_bytes())["files"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", SHAPES)
def test_own_tokenizer_gives_its_frozen_outputs(shape, engine):
    report = lodestar.verify(shape_path(shape), frozen=frozen_path(shape), engine=engine)
    assert (report.verdict, report.notes, report.oracle_version) == ("equal", (), "0.23.3"), report
    assert report.texts >= 2 * len(HARD_TEXTS) > 100  # with and without special tokens


def test_builtin_demo_is_the_file_that_was_frozen():
    data = (Path(lodestar.__file__).parent / "builtin" / "demo.json").read_bytes()
    frozen = read_frozen(frozen_path("llama2"))
    assert hashlib.sha256(data).hexdigest() == frozen.tokenizer_sha256


@needs_shared
@pytest.mark.parametrize("name", list(real_files()) or ["absent"])
def test_real_file_gives_its_frozen_outputs(name):
    data = real_files()[name].read_bytes()
    frozen = FROZEN[hashlib.sha256(data).hexdigest()]
    if frozen["digests"] is None:  # The oracle cannot load it.
        with pytest.raises(lodestar.Refusal):
            lodestar.load(data)
        return
    assert not (name.startswith("checkpoints/") and frozen["allow"])
    spec = lodestar.load(data, allow=frozen["allow"]).spec
    for engine in ENGINES:
        runner = Runner(lodestar.Tokenizer(spec, engine=engine))
        for cases, expected in zip(groups(real_cases(spec)), frozen["digests"], strict=True):
            outcomes = [runner.outcome(case, FIELDS) for case in cases]
            assert digest(outcomes) == expected, (
                f"{engine}: `lodestar verify --live` shows the text"
            )
