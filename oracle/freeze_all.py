"""Writes oracle/frozen/: the oracle's outputs for our own tokenizers, and digests for real ones.

    python oracle/freeze_all.py

The real files lie in ../shared and are known here only by their sha256. Run it again when the
hard texts or the small tokenizers change.
"""

import hashlib
import json
from contextlib import closing
from pathlib import Path

import lodestar
from lodestar import rules
from lodestar.loading import read_leniently
from lodestar.parity.cases import FIELDS, both_ways, hard_cases
from lodestar.parity.frozen import checksum
from lodestar.parity.peers import Worker
from lodestar.releases import RELEASES

ORACLE_VERSION = RELEASES["1.0"].number
HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[1] / "shared"
DIGESTS = HERE / "frozen" / "real.json"
CASES_PER_DIGEST = 50


def real_files():
    """Each real tokenizer.json, by the name of its folder."""
    paths = [*SHARED.glob("checkpoints/*/tokenizer.json"), *SHARED.glob("wild/*/tokenizer.json")]
    return {f"{path.parts[-3]}/{path.parts[-2]}": path for path in sorted(paths)}


def start_oracle(data):
    """The pinned oracle on a file; None if it cannot load that."""
    try:
        oracle = Worker({"oracle": data.decode()})
    except ValueError:
        return None
    if oracle.about["version"] != ORACLE_VERSION:
        oracle.close()
        raise SystemExit(f"this needs tokenizers {ORACLE_VERSION}")
    return oracle


def read_with_waivers(data):
    """A file's spec, and the waivers that it takes to load it."""
    spec, refusals = read_leniently(data)
    needed = sorted({refusal.rule for refusal in refusals})
    if not set(needed) <= set(rules.WAIVABLE):
        raise SystemExit(f"the oracle loads a file that lodestar refuses: {refusals[0]}")
    return spec, needed


def real_cases(spec):
    """Our own texts, as every real file is asked them."""
    prose = (HERE / "text.txt").read_text(encoding="utf-8")
    return [*hard_cases(spec), *both_ways([prose])]


def digest(outcomes):
    """A short hash of some outcomes. All failures count as the same."""
    return checksum([None if "error" in each else [each[f] for f in FIELDS] for each in outcomes])[
        :12
    ]


def groups(items):
    return [items[at : at + CASES_PER_DIGEST] for at in range(0, len(items), CASES_PER_DIGEST)]


def freeze_real():
    files = {}
    for name, path in real_files().items():
        data = path.read_bytes()
        entry = files[hashlib.sha256(data).hexdigest()] = {"name": name, "digests": None}
        if oracle := start_oracle(data):
            spec, entry["allow"] = read_with_waivers(data)
            with closing(oracle):
                entry["digests"] = list(map(digest, groups(list(oracle.ask(real_cases(spec))))))
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in files.items())
    head = f'{{"version": 1, "oracle_version": "{ORACLE_VERSION}", "files": {{\n'
    DIGESTS.write_text(head + lines + "\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    for path in sorted((HERE / "tokenizers").glob("*.json")):
        lodestar.freeze(path, HERE / "frozen" / f"{path.name}.gz", probes=40, overwrite=True)
    if SHARED.is_dir():
        freeze_real()
