"""How one row of the benchmark is measured: the peers are screened, and the fastest are timed."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from bench.encode.contenders import CONTENDERS, ORACLE, OURS
from bench.encode.inputs import DOCUMENT

ALL_CORES = len(os.sched_getaffinity(0))
ONE_THREAD = f"{OURS}, one thread"
# The oracle is so slow, and gains so little from warming up, that it is timed on this much.
ORACLE_MEGABYTES = 0.5
# A peer is timed if it reached this share of the best one's speed in screening, and again while
# it keeps within the second share.
SCREEN_SHARE, LEADER_SHARE = 0.5, 0.8
CLOSE_ROUNDS = 3

_PINS = hashlib.sha256((Path(__file__).parents[1] / "peers.txt").read_bytes()).hexdigest()[:8]


class Job(NamedTuple):
    """`call` is the worker's job. The text starts `start` MB into the corpus, after a warm-up."""

    call: str
    megabytes: float = 0
    start: int = 0
    length: int = DOCUMENT
    cores: int = 1
    corpora: tuple[str, ...] = ("english",)
    screened_by: "Job | None" = None
    """A quicker job on English, or on one core, whose screening serves this one."""


class Bench:
    """Measures the rows of one job on one model."""

    def __init__(self, inputs, peers_python, job, model):
        self._inputs, self._peers_python, self._job, self._model = inputs, peers_python, job, model

    def finalists(self, corpus, peers):
        """Those who may be the fastest exact peer, and every able peer's result in screening."""
        job = self._job
        if job.call in ("load", "offsets"):
            return [name for name in peers if name == ORACLE or job.call == "load"], {}
        if job.screened_by:
            other = Bench(self._inputs, self._peers_python, job.screened_by, self._model)
            screened = other._screen(corpus.replace("stream", "english"), peers)
            # One peer has run three times as fast on two cores as on one.
            return _within(screened, min(SCREEN_SHARE, 0.6 / job.cores)), {}
        screened = self._screen(corpus, peers)
        return _within(screened, SCREEN_SHARE), screened

    def race(self, corpus, peers, rounds):
        """Each contender's best timing. A close row gets more rounds, whichever side leads."""
        best, names = {}, [OURS, *peers]
        for done in range(rounds + CLOSE_ROUNDS):
            if done == rounds and not _is_close(best, names):
                break
            for name in names:
                if result := self._once(name, corpus):
                    best[name] = max(result, best.get(name, result), key=_speed)
            names = [OURS, *self._leaders(best)]
        return best

    def scaling(self, rounds):
        """lodestar on all cores and on one. Here exact means that the two agree."""
        files = self._inputs.stream(self._job.megabytes)
        megabytes = sum(map(self._inputs.megabytes, files))
        runs = {OURS: [], ONE_THREAD: []}
        for _ in range(rounds):
            for results, cores in zip(runs.values(), (ALL_CORES, 1), strict=True):
                results.append(self._work(OURS, "bulk", cores, files))
        agree = len({got.pop("digest") for results in runs.values() for got in results}) == 1
        best = {name: max(results, key=_speed) for name, results in runs.items()}
        return {
            name: got | {"rate": megabytes / got["seconds"], "exact": agree}
            for name, got in best.items()
        }

    def _leaders(self, best):
        if self._job.call == "load":
            return [name for name in best if name == ORACLE]
        return _within({name: got for name, got in best.items() if name != OURS}, LEADER_SHARE)

    def _screen(self, corpus, peers):
        """One run each, by processor time, which other work disturbs little. It is kept."""

        def screen(name):
            result = self._once(name, corpus, "processor_seconds")
            return result and result | {"screened": True}

        row = self._inputs.bare(self._model).stem, self._job.call, corpus, _PINS
        results = {
            name: self._inputs.note(*row, name, make=lambda name=name: screen(name))
            for name in peers
        }
        return {name: result for name, result in results.items() if result}

    def _once(self, name, corpus, clock="seconds"):
        """One timing; None if the contender cannot do the job."""
        job = self._job
        if job.call == "load":
            return self._work(name, "load", 1, [])
        texts, files = self._files(corpus, ORACLE_MEGABYTES if name == ORACLE else job.megabytes)
        if (result := self._work(name, job.call, job.cores, files)) is None:
            return None
        digest = result.pop("digest")
        exact = name == ORACLE or digest == self._expected(corpus)
        megabytes = sum(map(self._inputs.megabytes, texts))
        return result | {"rate": megabytes / result[clock], "exact": exact}

    def _files(self, corpus, megabytes):
        """The texts that are timed, and the files that the worker reads."""
        job, inputs = self._job, self._inputs
        if corpus == "stream":
            batches = inputs.stream(job.megabytes)
            return batches[1:], batches
        texts = inputs.texts(corpus, job.start, megabytes, job.length)
        if job.call == "decode":
            return [texts], [inputs.ids(self._model, texts)]
        warm_up = job.start if megabytes == job.megabytes else megabytes
        return [texts], [*([inputs.texts(corpus, 0, warm_up)] if job.start else []), texts]

    def _expected(self, corpus):
        """The digest of the oracle's result on the last file."""
        last = self._files(corpus, self._job.megabytes)[1][-1]
        call = self._job.call.replace("steady", "bulk")
        name = self._inputs.bare(self._model).stem, last.stem, call, "digest"
        return self._inputs.note(
            *name, make=lambda: self._work(ORACLE, call, ALL_CORES, [last])["digest"]
        )

    def _work(self, name, call, cores, files):
        python = self._peers_python if CONTENDERS[name].is_peer else sys.executable
        tokenizer = (self._inputs.original if call == "load" else self._inputs.bare)(self._model)
        command = [python, "-m", "bench.encode.worker", name, call, tokenizer, str(cores), *files]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode and name in (OURS, ORACLE):
            raise RuntimeError(done.stderr)
        return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def _speed(result):
    return result.get("rate", 1 / result["seconds"])


def _within(results, share):
    """The exact ones that reach a share of the fastest's speed."""
    rates = {name: got["rate"] for name, got in results.items() if got["exact"]}
    return [name for name, rate in rates.items() if rate >= share * max(rates.values())]


def _is_close(best, names):
    ours, *theirs = (_speed(best[name]) for name in names)
    return bool(theirs) and 0.8 < ours / max(theirs) < 1.25
