"""Compare the oracle, the reference and the kernel on many random pipelines.

    python -m oracle.random_pipelines --count 20000
    python -m oracle.random_pipelines --version 2.0   # against tokenizers 1.0.0
    python -m oracle.random_pipelines --show 1234     # one seed's tokenizer.json and texts

The exit status is 1 if anything differs.
"""

import argparse
import os
import sys
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tests.support.comparison import Outcome, compare
from tests.support.pipelines import random_pipeline
from tests.support.second_comparison import compare_second

COMPARISONS = {"1.0": compare, "2.0": compare_second}


@contextmanager
def panics_silenced():
    """The oracle writes each panic to the process's stderr, below Python."""
    saved = os.dup(2)
    with Path(os.devnull).open("wb") as sink:
        os.dup2(sink.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def run(seed, version):
    """An exception other than ValueError is a difference too, and the run goes on."""
    try:
        with panics_silenced():
            return COMPARISONS[version](random_pipeline(seed))
    except Exception:
        return Outcome(engine="crashed", differences=[traceback.format_exc(limit=-3)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--show", type=int, metavar="SEED")
    parser.add_argument("--version", choices=COMPARISONS, default="1.0", help="of the format")
    options = parser.parse_args()
    if options.show is not None:
        pipeline, outcome = random_pipeline(options.show), run(options.show, options.version)
        print(pipeline.json, ascii(pipeline.texts), *outcome.differences, sep="\n")
        return bool(outcome.differences)
    began, refusals, engines, totals = time.process_time(), Counter(), Counter(), Counter()
    for seed in range(options.start, options.start + options.count):
        outcome = run(seed, options.version)
        if outcome.refused:
            refusals[outcome.refused] += 1
        else:
            engines[outcome.engine] += 1
        totals.update(calls=outcome.calls, failures=outcome.oracle_failures)
        if outcome.differences:
            totals["different"] += 1
            print(f"seed {seed}: {outcome.differences[0]}", flush=True)
    print(f"{options.count} pipelines in {time.process_time() - began:.0f} s of CPU time")
    print(f"compared, by engine: {dict(engines.most_common())}")
    print(f"refused, by rule: {dict(refusals.most_common())}")
    print(f"calls: {totals['calls']}, of which {totals['failures']} must raise ValueError")
    print(f"pipelines that differ: {totals['different']}")
    return bool(totals["different"])


if __name__ == "__main__":
    sys.exit(main())
