"""Times lodestar beside its peers, and writes the tables and the plot of docs/benchmarks.md."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from bench.encode.contenders import CONTENDERS, ORACLE, OURS
from bench.encode.inputs import DOCUMENT, SHORT_TEXT, Inputs, megabytes_of
from bench.encode.report import fastest_peer, plot, tables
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
CORPORA = ["english", "multilingual", "cjk", "code"]
ALL_CORES = len(os.sched_getaffinity(0))
# The oracle is so slow, and gains so little from warming up, that it is timed on this much.
ORACLE_MEGABYTES = 0.5
CLOSE_ROUNDS = 4


class Job(NamedTuple):
    """`call` is the worker's job. The text starts `start` MB into the corpus, after a warm-up."""

    call: str
    megabytes: float = 0
    start: int = 0
    length: int = DOCUMENT
    cores: int = 1
    corpora: tuple[str, ...] = ("english",)


JOBS = {
    "first": Job("bulk", 8, corpora=tuple(CORPORA)),
    "threads": Job("bulk", 8, cores=ALL_CORES, corpora=tuple(CORPORA)),
    "steady": Job("bulk", 8, start=16),
    "short": Job("short", 2, length=SHORT_TEXT),
    "decode": Job("decode", 4),
    "offsets": Job("offsets", 2),
    "load": Job("load"),
}


class Bench:
    def __init__(self, inputs, peers_python):
        self._inputs, self._peers_python = inputs, peers_python
        self._unable = set()

    def _work(self, name, call, tokenizer, cores, files):
        python = self._peers_python if CONTENDERS[name].is_peer else sys.executable
        command = [python, "-m", "bench.encode.worker", name, call, tokenizer, str(cores)]
        done = subprocess.run([*command, *files], capture_output=True, text=True, check=False)
        if done.returncode and name in (OURS, ORACLE):
            raise RuntimeError(done.stderr)
        return None if done.returncode else json.loads(done.stdout.splitlines()[-1])

    def _files(self, job, model, corpus, megabytes):
        """The texts, and the files that the worker reads."""
        texts = self._inputs.texts(corpus, job.start, megabytes, job.length)
        if job.call == "decode":
            return texts, [self._inputs.ids(model, texts)]
        warm_up = job.start if megabytes == job.megabytes else megabytes
        return texts, [texts, *([self._inputs.texts(corpus, 0, warm_up)] if job.start else [])]

    def expected(self, job, model, corpus):
        _, files = self._files(job, model, corpus, job.megabytes)
        arguments = ORACLE, job.call, self._inputs.bare(model), ALL_CORES, files[:1]
        return self._inputs.expected(
            model, job.call, files[0], lambda: self._work(*arguments)["digest"]
        )

    def once(self, name, job, model, corpus):
        """One timing; None if the contender cannot do the job."""
        if (name, model, job.call) in self._unable:
            return None
        if job.call == "load":
            return self._work(name, "load", self._inputs.original(model), 1, [])
        texts, files = self._files(
            job, model, corpus, ORACLE_MEGABYTES if name == ORACLE else job.megabytes
        )
        result = self._work(name, job.call, self._inputs.bare(model), job.cores, files)
        if result is None:
            self._unable.add((name, model, job.call))
            return None
        digest = result.pop("digest")
        exact = name == ORACLE or digest == self.expected(job, model, corpus)
        return result | {"rate": megabytes_of(texts) / result["seconds"], "exact": exact}

    def row(self, job, model, corpus, names, rounds):
        """Each contender's best timing. Later rounds are for those who may be the fastest peer."""
        best = {}
        for _ in range(rounds):
            self._round(job, model, corpus, names, best)
            names = _leaders(job, best)
        self.settle(job, model, corpus, best)
        return best

    def settle(self, job, model, corpus, best):
        """More rounds for both sides of a close row, whichever leads: noise could decide it."""
        names = _leaders(job, best)
        if len(names) > 1:
            ours, *theirs = (_speed(best[name]) for name in names)
            for _ in range(CLOSE_ROUNDS if 0.8 < ours / max(theirs) < 1.25 else 0):
                self._round(job, model, corpus, names, best)

    def _round(self, job, model, corpus, names, best):
        for name in names:
            if result := self.once(name, job, model, corpus):
                best[name] = max(result, best.get(name, result), key=_speed)


def _speed(result):
    return result.get("rate", 1 / result["seconds"])


def _leaders(job, best):
    """lodestar, and the peers that it may be compared with."""
    if job.call == "load":
        return [name for name in best if name in (OURS, ORACLE)]
    rates = {name: got["rate"] for name, got in best.items() if got["exact"] and name != OURS}
    return [OURS, *(name for name in rates if rates[name] > 0.7 * max(rates.values()))]


def contenders(title, model, corpus, peers, rows):
    """On all threads, a peer is left out if even perfect scaling would not make it the fastest."""
    if title == "offsets":
        return [name for name in peers if name == ORACLE]
    for row in rows if title == "threads" else ():
        if (row["job"], row["model"], row["corpus"]) == ("first", model, corpus):
            bar = (fastest_peer(row) or 0) / ALL_CORES
            rates = {name: got["rate"] for name, got in row["results"].items() if got["exact"]}
            return [name for name in peers if rates.get(name, -1) >= bar]
    return peers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="../shared", help="holds checkpoints/ and corpora/")
    parser.add_argument("--peers-python", required=True, help="has bench/peers.txt installed")
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--peers", nargs="*", choices=CONTENDERS, default=list(CONTENDERS)[1:])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--keep", action="store_true", help="keep the other jobs' last results")
    options = parser.parse_args()

    compile_bytecode()
    bench = Bench(Inputs(options.data, options.out / "inputs"), options.peers_python)
    saved = options.out / "results.json"
    rows = json.loads(saved.read_text()) if options.keep and saved.exists() else []
    rows = [row for row in rows if row["job"] not in options.jobs]
    for title in options.jobs:
        job = JOBS[title]
        for model in options.models:
            for corpus in filter(options.corpora.__contains__, job.corpora):
                print(title, model, corpus, file=sys.stderr)
                names = [OURS, *contenders(title, model, corpus, options.peers, rows)]
                results = bench.row(job, model, corpus, names, options.rounds)
                rows.append({"job": title, "model": model, "corpus": corpus, "results": results})
                saved.write_text(json.dumps(rows, indent=1))
    print(tables(rows))
    if "first" in options.jobs and options.peers:
        plot(rows, options.out / "performance.svg")
    if not all(row["results"][OURS].get("exact", True) for row in rows):
        sys.exit("lodestar's results differ from the oracle's")


if __name__ == "__main__":
    main()
