"""Both engines against what the oracle gave: on our own tokenizers, and on the real ones."""

import hashlib
import json
from pathlib import Path

import pytest

import lodestar
from lodestar import native
from lodestar.parity.cases import Runner
from lodestar.parity.frozen import read_frozen
from lodestar.parity.hard_texts import HARD_TEXTS
from lodestar.releases import RELEASES
from oracle.freeze_all import DIGESTS, GIVEN, digest, groups, read_file, real_cases, real_files
from tests.support.shapes import SHAPES, frozen_path, shape_path
from tests.support.shared import needs_shared

ENGINES = ["reference", "kernel"] if native.available else ["reference"]
REAL = [(version, name) for version in RELEASES for name in real_files(version)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("version", "oracle"), [("1.0", "0.23.3"), ("2.0", "1.0.0")])
def test_own_tokenizer_gives_its_frozen_outputs(version, oracle, shape, engine):
    frozen = frozen_path(shape, version)
    report = lodestar.verify(shape_path(shape, version), frozen=frozen, engine=engine)
    assert (report.verdict, report.notes, report.oracle_version) == ("equal", (), oracle), report
    assert report.texts >= 2 * len(HARD_TEXTS) > 100  # with and without special tokens


def test_builtin_demo_is_the_file_that_was_frozen():
    data = (Path(lodestar.__file__).parent / "builtin" / "demo.json").read_bytes()
    frozen = read_frozen(frozen_path("llama2"))
    assert hashlib.sha256(data).hexdigest() == frozen.tokenizer_sha256


@needs_shared
@pytest.mark.parametrize(("version", "name"), REAL or [("1.0", "absent")])
def test_real_file_gives_its_frozen_outputs(version, name):
    data = read_file(real_files(version)[name])
    frozen = json.loads(DIGESTS[version].read_bytes())["files"][hashlib.sha256(data).hexdigest()]
    if frozen["digests"] is None:  # The oracle cannot load it.
        with pytest.raises(lodestar.Refusal):
            lodestar.load(data)
        return
    assert not (name.startswith("checkpoints/") and frozen["allow"])
    spec = lodestar.load(data, allow=frozen["allow"]).spec
    for engine in ENGINES:
        runner = Runner(lodestar.Tokenizer(spec, engine=engine))
        for cases, expected in zip(groups(real_cases(spec)), frozen["digests"], strict=True):
            outcomes = [runner.outcome(case, GIVEN[version]) for case in cases]
            assert digest(outcomes, version) == expected, (
                f"{engine}: `lodestar verify --live` shows the text"
            )
