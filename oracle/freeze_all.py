"""Writes oracle/frozen/: each oracle's outputs for our own tokenizers, and digests for real ones.

    python -m oracle.freeze_all [1.0] [2.0]

Our own tokenizers in version 2.0 are written here too, by tokenizers 1.0.0. The real files lie in
../shared and are known here only by their sha256. Run it again when the hard texts or the small
tokenizers change.
"""

import gzip
import hashlib
import json
import sys
from contextlib import closing
from pathlib import Path

import lodestar
from lodestar.formats.refusals import WAIVABLE
from lodestar.loading import read_leniently
from lodestar.parity.cases import FIELDS, both_ways, hard_cases
from lodestar.parity.frozen import checksum
from lodestar.parity.peers import start_oracle
from lodestar.releases import RELEASES
from tests.support.second_oracle import SecondOracle
from tests.support.shapes import SHAPES, frozen_path, shape_path

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[1] / "shared"
DIGESTS = {"1.0": HERE / "frozen/real.json", "2.0": HERE / "frozen/version-2/real.json"}
GIVEN = {
    "1.0": FIELDS,
    "2.0": ("ids", "type_ids", "attention_mask", "decoded", "decoded_with_special"),
}
CASES_PER_DIGEST = 50


def real_files(version="1.0"):
    """Each real tokenizer.json of this version, by a name."""
    if version == "2.0":
        return {f"v2/{p.name.split('.json')[0]}": p for p in sorted(SHARED.glob("formats/v2/*.gz"))}
    paths = [*SHARED.glob("checkpoints/*/tokenizer.json"), *SHARED.glob("wild/*/tokenizer.json")]
    return {f"{path.parts[-3]}/{path.parts[-2]}": path for path in sorted(paths)}


def read_file(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def pinned_oracle(data, version):
    """The pinned oracle on a file; None if it cannot load that."""
    try:
        oracle = start_oracle(data.decode(), version)
    except ValueError:
        return None
    if oracle.about["version"] != (number := RELEASES[version].number):
        oracle.close()
        raise SystemExit(f"this needs tokenizers {number}")
    return oracle


def read_with_waivers(data):
    """A file's spec, and the waivers that it takes to load it."""
    spec, refusals = read_leniently(data)
    needed = sorted({refusal.rule for refusal in refusals})
    if not set(needed) <= set(WAIVABLE):
        raise SystemExit(f"the oracle loads a file that lodestar refuses: {refusals[0]}")
    return spec, needed


def real_cases(spec):
    """Our own texts, as every real file is asked them."""
    prose = (HERE / "text.txt").read_text(encoding="utf-8")
    return [*hard_cases(spec), *both_ways([prose])]


def digest(outcomes, version):
    """A short hash of some outcomes. All failures count as the same."""
    rows = [None if "error" in each else [each[f] for f in GIVEN[version]] for each in outcomes]
    return checksum(rows)[:12]


def groups(items):
    return [items[at : at + CASES_PER_DIGEST] for at in range(0, len(items), CASES_PER_DIGEST)]


def freeze_real(version):
    files = {}
    for name, path in real_files(version).items():
        data = read_file(path)
        entry = files[hashlib.sha256(data).hexdigest()] = {"name": name, "digests": None}
        if oracle := pinned_oracle(data, version):
            spec, entry["allow"] = read_with_waivers(data)
            with closing(oracle):
                outcomes = list(oracle.ask(real_cases(spec)))
            entry["digests"] = [digest(group, version) for group in groups(outcomes)]
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in files.items())
    head = f'{{"version": 1, "oracle_version": "{RELEASES[version].number}", "files": {{\n'
    DIGESTS[version].write_text(head + lines + "\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    for name in SHAPES:
        saved = SecondOracle(shape_path(name).read_text(encoding="utf-8")).saved()
        shape_path(name, "2.0").write_text(saved + "\n", encoding="utf-8")
    for version in sys.argv[1:] or RELEASES:
        for name in SHAPES:
            paths = shape_path(name, version), frozen_path(name, version)
            lodestar.freeze(*paths, probes=40, overwrite=True)
        if SHARED.is_dir():
            freeze_real(version)
