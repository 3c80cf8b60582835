"""Times texts that defeat caches and queues, at 1 MB and at 10 MB, beside the oracle at 1 MB."""

import argparse
import copy
import importlib
import os
import random
from functools import cache
from pathlib import Path

import tokenizers

import lodestar
from bench.encode.run import MODELS
from bench.encode.worker import timed
from bench.measuring import header, row

MEGABYTE = 10**6


def _repeated(unit):
    return lambda size, _: unit * (size // len(unit.encode()))


def _drawn(characters):
    width = len(characters[0].encode())
    drawn = cache(lambda size: "".join(random.Random(size).choices(characters, k=size // width)))
    return lambda size, _: drawn(size)


CASES = {
    "one letter": _repeated("a"),
    "spaces": _repeated(" "),
    "digits": _drawn("0123456789"),
    "marks": _drawn([chr(code) for code in range(0x300, 0x340)]),
    "CJK": _drawn([chr(code) for code in range(0x4E00, 0x5E00)]),
    "added tokens": lambda size, added: _repeated(added)(size, added),
}


def ours(tok, text):
    """The quicker of two runs, each in a new child, so that every run starts with cold memory."""
    times = []
    for _ in range(2):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            os.write(writer, b"%f" % timed(lambda: tok.encode_flat([text], threads=1))[0])
            os._exit(0)
        os.close(writer)
        with os.fdopen(reader) as report:
            times.append(float(report.read()))
        os.waitpid(child, 0)
    return min(times)


def cell(tok, oracle, make, added):
    small = make(MEGABYTE, added)
    small_seconds, large_seconds = ours(tok, small), ours(tok, make(10 * MEGABYTE, added))
    oracle_seconds, (expected,) = timed(lambda: oracle.encode_batch_fast([small]))
    # A copy has caches of its own, so the timings that follow still see new text.
    if copy.copy(tok).encode_flat([small])[0].tolist() != expected.ids:
        raise SystemExit(f"the ids differ from the oracle's on {small[:20]!r}...")
    return large_seconds / small_seconds, oracle_seconds / small_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="../shared", help="holds checkpoints/")
    parser.add_argument("--models", nargs="+", default=MODELS)
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    importlib.import_module("numpy")  # or else each child would, while it is timed
    header("", *CASES)
    for model in options.models:
        path = options.data / "checkpoints" / model / "tokenizer.json"
        tok, oracle = lodestar.load(path), tokenizers.Tokenizer.from_file(str(path))
        added = next((token.content for token in tok.spec.added), "<|endoftext|>")
        cells = [cell(tok, oracle, make, added) for make in CASES.values()]
        row(model, *(f"{growth:.1f}, {lead:.1f}" for growth, lead in cells))


if __name__ == "__main__":
    main()
