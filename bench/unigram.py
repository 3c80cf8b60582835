"""The tokens that Unigram saves on text that played no part in choosing its constants.

    python -m bench.unigram [CORPUS...]

Each trainer does the job "unigram" of bench/train.py, on a corpus's distinct lines with every
tenth held out. Of a larger corpus, lines are taken evenly from all of it.
"""

import gzip
import sys
import sysconfig
import tempfile
from pathlib import Path

from bench.measuring import header, row
from bench.train import CORPORA, JOBS, OURS, held_out_tokens, lodestar, run

MOST_BYTES = 3_000_000
PEERS = ("oracle", "sentencepiece")
# A size that each corpus can fill. The code is the top-level modules of Python's library.
SIZES = {
    "hindi": 6000,
    "tamil": 6000,
    "malayalam": 6000,
    "sinhala": 12_000,
    "multilingual": 32_000,
    "code": 16_000,
}


def lines_of(name):
    if name == "code":
        data = b"".join(
            map(Path.read_bytes, sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
        )
    else:
        data = gzip.decompress((CORPORA / f"{name}.txt.gz").read_bytes())
    # The trainers differ on white space other than single spaces, which is not what is compared.
    lines = list(dict.fromkeys(" ".join(line.split()) for line in data.decode().split("\n")))
    return lines[:: 1 + len("".join(lines).encode()) // MOST_BYTES]


def compare(name, folder):
    lines, size = lines_of(name), SIZES[name]
    corpus, held_out = folder / "train.txt", folder / "held-out.txt"
    held_out.write_text("\n".join(lines[9::10]), encoding="utf-8")
    del lines[9::10]
    corpus.write_text("\n".join(lines), encoding="utf-8")
    lodestar(*OURS["unigram"], corpus, "-n", size, "-o", folder / "lodestar.json")
    for peer in PEERS:
        run(sys.executable, JOBS, peer, corpus, folder / peer, "unigram", size)
    ours, *theirs = (
        held_out_tokens(sys.executable, held_out, folder / each) for each in ("lodestar", *PEERS)
    )
    savings = (f"{tokens:,} ({1 - ours / tokens:.1%})" for tokens in theirs)
    row(f"{name}, {corpus.stat().st_size / 1e6:.1f} MB", f"{size:,}", f"{ours:,}", *savings)


if __name__ == "__main__":
    header("corpus", "pieces", "lodestar", *(f"{peer} (lodestar saves)" for peer in PEERS))
    for name in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder))
