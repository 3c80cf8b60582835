"""Times lodestar beside its peers, and writes the tables and the plot of docs/benchmarks.md."""

import argparse
import json
import sys
from pathlib import Path

from bench.encode.contenders import CONTENDERS, OURS
from bench.encode.inputs import SHORT_TEXT, SUPERWORDS, Inputs
from bench.encode.report import plot, tables
from bench.encode.timing import ALL_CORES, Bench, Job
from bench.measuring import compile_bytecode

MODELS = [
    "gpt2",
    "llama-2",
    "llama-3",
    "qwen2",
    "o200k",
    "bert-base-uncased",
    "t5-small",
    "xlm-roberta-base",
]
OWN_MODELS = {
    # The peers come closest on these, and the slowest of them takes minutes on the others.
    "gigabyte": ["gpt2", "llama-3"],
    "superwords": [SUPERWORDS],
}
CORPORA = ("english", "multilingual", "cjk", "code")

FIRST, STEADY = Job("bulk", 8, corpora=CORPORA), Job("steady", 8, start=16)
JOBS = {
    "first": FIRST,
    "threads": FIRST._replace(cores=ALL_CORES, screened_by=FIRST),
    "steady": STEADY,
    "gigabyte": Job("steady", 1008, corpora=("stream",), screened_by=STEADY),
    "scaling": Job("bulk", 64, corpora=("stream",)),
    "superwords": Job("bulk", 8),
    "short": Job("short", 2, length=SHORT_TEXT),
    "decode": Job("decode", 4),
    "offsets": Job("offsets", 2),
    "load": Job("load"),
}


def chosen_rows(options):
    for title in options.jobs:
        for model in options.models or OWN_MODELS.get(title, MODELS):
            for corpus in JOBS[title].corpora:
                if corpus in (*options.corpora, "stream"):
                    yield {"job": title, "model": model, "corpus": corpus}


def measure(row, inputs, options):
    bench = Bench(inputs, options.peers_python, JOBS[row["job"]], row["model"])
    if row["job"] == "scaling":
        return None if options.screen_only else bench.scaling(options.rounds)
    finalists, screened = bench.finalists(row["corpus"], options.peers)
    if options.screen_only:
        return None
    rounds = 1 if row["job"] == "gigabyte" else options.rounds
    return screened | bench.race(row["corpus"], finalists, rounds)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="../shared", help="holds checkpoints/ and corpora/")
    parser.add_argument("--peers-python", required=True, help="has bench/peers.txt installed")
    kept = "for inputs, screening, and the results and plot, which a run replaces unless --keep"
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help=kept)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument(
        "--models", nargs="+", help=f"of checkpoints/; by default {' '.join(MODELS)}"
    )
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--peers", nargs="*", choices=CONTENDERS, default=list(CONTENDERS)[1:])
    parser.add_argument("--rounds", type=int, default=2, help="timings, of which the best counts")
    parser.add_argument("--keep", action="store_true", help="keep the other rows' last results")
    parser.add_argument("--screen-only", action="store_true", help="needs no quiet machine")
    return parser.parse_args()


def main():
    options = parse_options()
    compile_bytecode()
    inputs, saved = Inputs(options.data, options.out / "inputs"), options.out / "results.json"
    kept = json.loads(saved.read_text()) if options.keep and saved.exists() else []
    by_name = {(row["job"], row["model"], row["corpus"]): row for row in kept}
    for row in chosen_rows(options):
        print(*row.values(), file=sys.stderr)
        if results := measure(row, inputs, options):
            by_name[tuple(row.values())] = row | {"results": results}
            saved.write_text(json.dumps(list(by_name.values()), indent=1))
    rows = sorted(by_name.values(), key=lambda row: list(JOBS).index(row["job"]))
    print(tables(rows))
    if any(row["job"] == "first" for row in rows) and options.peers:
        plot(rows, options.out / "performance.svg")
    if not all(row["results"][OURS].get("exact", True) for row in rows):
        sys.exit("lodestar's results differ from the oracle's")


if __name__ == "__main__":
    main()
