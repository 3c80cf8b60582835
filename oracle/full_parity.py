"""The long comparison of the kernel with the live oracle, on every real file that the oracle loads.

    python -m oracle.full_parity [--version 2.0] [--cache FOLDER] [--megabytes N] [NAME...]

It compares every field of the Encoding, and decoding, on the hard texts; and ids on a sample of
each corpus and on every Unicode scalar value. With --cache, digests of the oracle's ids are kept,
so that a second run costs only lodestar's own time. For version 2.0, the files are those
that tokenizers 1.0.0 saves again, and the samples of that version.
"""

import argparse
import gzip
import hashlib
import json
import sys
from array import array
from contextlib import closing, suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

import tokenizers

import lodestar
from lodestar._util.files import write_atomically
from lodestar._util.printable import quoted
from lodestar.parity.tally import Tally
from lodestar.releases import RELEASES
from oracle.freeze_all import (
    SHARED,
    pinned_oracle,
    read_file,
    read_with_waivers,
    real_cases,
    real_files,
)
from tests.support.second_oracle import Rejected, SecondOracle

TEXTS_PER_DIGEST = 64


def text_sets(megabytes):
    """Name to texts. A long corpus is sampled evenly, to meet all its languages."""
    found = {}
    for path in sorted((SHARED / "corpora").glob("*.txt.gz")):
        data = gzip.decompress(path.read_bytes())
        lines = data.decode().split("\n")
        texts = ["\n".join(lines[at : at + 8]) + "\n" for at in range(0, len(lines), 8)]
        found[path.name.split(".")[0]] = texts[:: max(int(len(data) / megabytes / 1e6), 1)]
    scalars = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    runs = [scalars[at : at + 32] for at in range(0, len(scalars), 32)]
    # A letter on one side, and on the other now a space and now the next scalar value.
    found["scalars"] = [
        "".join(f"a{x} {y}" for x, y in zip(r[::2], r[1::2], strict=True)) for r in runs
    ]
    return found


def digest(rows):
    return hashlib.sha256(b"\xff\xff\xff\xff".join(rows)).hexdigest()[:16]


def groups(items):
    return [items[at : at + TEXTS_PER_DIGEST] for at in range(0, len(items), TEXTS_PER_DIGEST)]


def our_rows(tokenizer, texts):
    ids, bounds = tokenizer.encode_flat(texts)
    return [ids[start:end].tobytes() for start, end in pairwise(bounds)]


def oracle_rows(oracle, texts):
    if isinstance(oracle, SecondOracle):
        return [array("I", ids).tobytes() for ids in oracle.ids(texts)]
    return [array("I", encoding.ids).tobytes() for encoding in oracle.encode_batch_fast(texts)]


def oracle_digests(load_oracle, data, texts, folder):
    key = hashlib.sha256(tokenizers.__version__.encode() + data + json.dumps(texts).encode())
    path = folder and folder / f"{key.hexdigest()}.json"
    if path and path.exists():
        return json.loads(path.read_bytes())
    digests = [digest(oracle_rows(load_oracle(), group)) for group in groups(texts)]
    if path:
        write_atomically(path, json.dumps(digests).encode(), overwrite=True)
    return digests


def id_faults(tokenizer, data, sets, folder):
    """The first text of each set whose ids differ."""

    @cache
    def load_oracle():
        if tokenizer.spec.version == "2.0":
            return SecondOracle(data.decode())
        oracle = tokenizers.Tokenizer.from_buffer(data)
        oracle.no_truncation()
        oracle.no_padding()
        return oracle

    for name, texts in sets.items():
        expected = oracle_digests(load_oracle, data, texts, folder)
        ours = groups(our_rows(tokenizer, texts))
        for group, rows, wanted in zip(groups(texts), ours, expected, strict=True):
            if digest(rows) != wanted:
                compared = zip(group, rows, oracle_rows(load_oracle(), group), strict=True)
                text = next((text for text, a, b in compared if a != b), "(the cache is wrong)")
                yield f"{name}: {quoted(text)}"
                break


def faults(data, oracle, sets, folder):
    spec, allow = read_with_waivers(data)
    tokenizer = lodestar.load(data, allow=allow, engine="kernel")
    comparison = Tally(tokenizer)
    with closing(oracle):
        comparison.run(real_cases(spec), oracle.ask)
        for difference in comparison.differences(oracle.ask):
            yield from difference.lines()
    yield from id_faults(tokenizer, data, sets, folder)


def data_in(path, version):
    data = read_file(path)
    if version == "2.0" and path not in real_files(version).values():
        with suppress(Rejected):
            return SecondOracle(data.decode()).saved().encode()
    return data


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="folders' names; by default all")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--megabytes", type=float, default=1.0, help="of each corpus, at least")
    parser.add_argument("--version", choices=RELEASES, default="1.0", help="of the format")
    options = parser.parse_args()
    known = real_files() | real_files(options.version)
    files = {
        n: p for n, p in known.items() if n.split("/")[1] in options.names or not options.names
    }
    if not files:
        parser.error(f"no such checkpoints in {SHARED}")
    sets, differing, compared = text_sets(options.megabytes), 0, 0
    for name, path in files.items():
        data = data_in(path, options.version)
        if not (oracle := pinned_oracle(data, options.version)):
            print(f"{name}: the oracle cannot load it", flush=True)
            continue
        found = list(faults(data, oracle, sets, options.cache))
        compared, differing = compared + 1, differing + bool(found)
        print(f"{name}: {'DIFFERENT' if found else 'equal'}", *found, sep="\n  ", flush=True)
    print(f"{compared - differing} of {compared} files are equal")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
