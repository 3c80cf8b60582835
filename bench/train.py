"""Times the trainers beside their peers, each as a whole process, and prints a Markdown table.

    python -m bench.train --peers-python PATH [--only bpe] [--rounds 3] [--gigabyte]

The interpreter that runs this needs lodestar and the oracle; the peers' needs bench/peers.txt.
Every vocabulary has 32,000 tokens, and every tenth line of a corpus is held out. The trainers of a
job take turns, for some rounds, and each figure is the median.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.measuring import SHARED, compile_bytecode, header, row

JOBS = str(Path(__file__).with_name("train_jobs.py"))
CORPORA = SHARED / "corpora"
SHARES = (0, 0.05, 0.1, 0.2, 0.5)
BPE_PEERS = ("oracle", "gigabpe", "gigatoken", "rustbpe")
# lodestar's options for the job that the peers do. Under "defaults" the oracle follows us.
LINES = ["--documents", "lines"]
OURS = {
    "bpe": ["bpe", *LINES, "--pattern", "gpt2", "--min-frequency", "0", "--no-special"],
    "bpe, defaults": ["bpe"],
    "wordpiece": ["wordpiece", *LINES, "-s", "[UNK]"],
    "unigram": ["unigram", *LINES, "--pre-tokenizer", "spaces", "-s", "<unk>"],
    "unigram, defaults": ["unigram"],
    "unigram, punctuation split": [
        "unigram",
        *LINES,
        "--pre-tokenizer",
        "whitespace",
        "-s",
        "<unk>",
    ],
}
# The trainer, the corpus, how many of its bytes to read, and the peers.
CASES = (
    ("bpe", "english", None, BPE_PEERS),
    ("bpe", "multilingual", None, BPE_PEERS),
    ("bpe, defaults", "english", None, ("oracle",)),
    ("bpe, defaults", "multilingual", None, ("oracle",)),
    ("wordpiece", "english", None, ("oracle",)),
    ("wordpiece", "multilingual", None, ("oracle",)),
    ("unigram", "english", 17_800_000, ("oracle", "sentencepiece")),
    ("unigram, defaults", "english", 17_800_000, ("oracle",)),
    ("unigram, punctuation split", "english", 17_800_000, ("oracle",)),
    ("unigram", "cjk", None, ("oracle", "sentencepiece")),
)


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


def run(*command):
    """Run a process. This one stays small, since a child's peak starts at its parent's."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed with {process.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, output)


def lodestar(*arguments):
    return run(sys.executable, "-m", "lodestar", "train", *arguments, "--overwrite", "--json")


def split(source, most, folder):
    """The corpus as a file to train on and a file to test on."""
    paths = folder / "train.txt", folder / "held-out.txt"
    with gzip.open(source) as lines, paths[0].open("wb") as kept, paths[1].open("wb") as held:
        for number, line in enumerate(lines, 1):
            if most and lines.tell() > most:
                break
            (kept if number % 10 else held).write(line)
    return paths


def held_out_tokens(python, held_out, stem):
    """None for a peer that writes no file."""
    for model in (stem.with_suffix(".json"), stem.with_suffix(".model")):
        if model.exists():
            interpreter = sys.executable if model.suffix == ".json" else python
            return int(run(interpreter, JOBS, "held_out", held_out, model).output)
    return None


def compare(case, name, most, peers, arguments, folder):
    corpus, held_out = split(arguments.corpora / f"{name}.txt.gz", most, folder)
    job = f"{case}, {corpus.stat().st_size / 1e6:.0f} MB {name}"
    pythons = {
        peer: sys.executable if peer == "oracle" else arguments.peers_python for peer in peers
    }
    runs = {"lodestar": []} | {peer: [] for peer in peers if pythons[peer]}
    for _ in range(arguments.rounds):
        runs["lodestar"].append(lodestar(*OURS[case], corpus, "-o", folder / "lodestar.json"))
        for peer in list(runs)[1:]:
            runs[peer].append(run(pythons[peer], JOBS, peer, corpus, folder / peer, case))
    usages = {name: middle(found) for name, found in runs.items()}
    tokens = {name: held_out_tokens(pythons.get(name), held_out, folder / name) for name in runs}
    for name, usage in usages.items():
        title = job if name == "lodestar" else ""
        print_row(title, name, usage, tokens[name], usages["lodestar"], tokens["lodestar"])


def middle(usages):
    *figures, _ = zip(*usages, strict=True)
    return Usage(*map(median, figures), "")


def print_row(job, trainer, usage, tokens, ours, our_tokens):
    row(
        job,
        trainer,
        f"{usage.seconds:.1f}",
        f"{usage.seconds / ours.seconds:.1f}",
        f"{usage.cpu_seconds:.1f}",
        f"{usage.peak_bytes / 1e6:,.0f}",
        "" if tokens is None else f"{tokens:,}",
        "" if tokens is None or usage is ours else f"{1 - our_tokens / tokens:.2%}",
    )


def superwords(arguments, folder):
    """Plain BPE first, then each share of superwords, at 64,000 tokens."""
    corpus, held_out = split(arguments.corpora / "english.txt.gz", None, folder)
    job = "bpe", corpus, "-n", 64_000, "-o", folder / "lodestar.json", "--superwords"
    print()
    header("superwords", "seconds", "times plain BPE's", "peak MB", "held-out tokens", "saved")
    plain = None
    for share in SHARES:
        usage = middle([lodestar(*job, share) for _ in range(arguments.rounds)])
        tokens = held_out_tokens(None, held_out, folder / "lodestar")
        plain_seconds, plain_tokens = plain = plain or (usage.seconds, tokens)
        times = f"{usage.seconds:.1f}", f"{usage.seconds / plain_seconds:.1f}"
        sizes = f"{usage.peak_bytes / 1e6:,.0f}", f"{tokens:,}"
        row(str(share), *times, *sizes, f"{1 - tokens / plain_tokens:.1%}")


def gigabyte(arguments, folder):
    seed, _ = split(arguments.corpora / "multilingual.txt.gz", None, folder)
    corpus = folder / "gigabyte.txt"
    run(sys.executable, JOBS, "gigabyte", seed, corpus)
    job = "bpe", corpus, "-n", 128_000, "-o", folder / "lodestar.json", "--superwords"
    for share in (0, 0.2):
        usage = lodestar(*job, share)
        size, words = corpus.stat().st_size, json.loads(usage.output)["distinct_words"]
        print(
            f"\nBPE to 128,000 tokens, {share:.0%} of them superwords, on {size / 1e9:.2f} GB with "
            f"{words:,} distinct words: {usage.seconds:.0f} s ({usage.cpu_seconds:.0f} s of CPU), "
            f"and a peak of {usage.peak_bytes / 1e9:.2f} GB."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--peers-python", help="without it, the oracle is the only peer")
    parser.add_argument("--corpora", type=Path, default=CORPORA, help="holds NAME.txt.gz")
    parser.add_argument("--only", choices=["bpe", "wordpiece", "unigram", "superwords", "gigabyte"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gigabyte", action="store_true", help="also measure memory on 1 GB")
    arguments = parser.parse_args()
    if not arguments.corpora.is_dir():
        parser.error(f"{arguments.corpora} is absent; name the corpora's folder with --corpora")
    compile_bytecode()
    cases = [case for case in CASES if case[0].startswith(arguments.only or "")]
    if cases:
        times = "seconds", "times lodestar's", "CPU seconds"
        header("job", "trainer", *times, "peak MB", "held-out tokens", "lodestar saves")
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            compare(*case, arguments, Path(folder))
    if arguments.only in (None, "superwords"):
        with tempfile.TemporaryDirectory() as folder:
            superwords(arguments, Path(folder))
    if arguments.gigabyte or arguments.only == "gigabyte":
        with tempfile.TemporaryDirectory() as folder:
            gigabyte(arguments, Path(folder))


if __name__ == "__main__":
    main()
