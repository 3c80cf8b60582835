"""A file of frozen outputs, mostly with its checksum made good. What is read is then verified."""

import gzip
import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import lodestar
from fuzz.mutations import Documents, mutate_bytes
from fuzz.using import printable
from lodestar.parity.frozen import checksum, read_frozen
from tests.support.shapes import as_bytes, frozen_path, shape_path


def _documents():
    content = json.loads(gzip.decompress(frozen_path("word-level").read_bytes()))
    short = [case for case in content["cases"] if len(case["text"]) < 30]
    kinds = {(*case, len(case["text"]) % 5): case for case in short}
    return [content | {"cases": [case, short[0]]} for case in kinds.values()]


_FILES = Documents(_documents)
seeds = _FILES.seeds


def mutate(data, rng):
    if rng.random() < 0.05:
        return mutate_bytes(gzip.compress(_signed(data), mtime=0), rng)
    return _FILES.mutate(data, rng)


def _signed(data):
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(data), dict) and content.pop("checksum", None):
            return as_bytes(content | {"checksum": checksum(content)})
    return data


def run(data):
    with TemporaryDirectory() as folder:
        path = Path(folder, "frozen.json")
        path.write_bytes(_signed(data))
        try:
            read_frozen(path)
        except ValueError as error:
            assert str(path) in str(error) and str(error).isprintable(), ascii(error)
            return "refused"
        report = lodestar.verify(shape_path("word-level"), frozen=path)
    printable(report)
    return report.verdict
