"""One timing, in a process of its own. It prints the seconds, the peak memory and a digest.

python -m bench.encode.worker CONTENDER JOB TOKENIZER CORES INPUT...

The job `bulk` times one call on all its inputs, `steady` a call on each but the first, and the
others a call on each item of one input.
"""

import hashlib
import importlib
import json
import os
import pickle
import sys
import time
from array import array
from itertools import chain
from pathlib import Path

from bench.encode.contenders import CONTENDERS
from bench.measuring import memory


def read(path):
    return pickle.loads(Path(path).read_bytes())


def digest(ids):
    data = ids.tobytes() if hasattr(ids, "tobytes") else array("I", ids).tobytes()
    return hashlib.sha256(data).hexdigest()


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


class Watch:
    """Adds up the wall time and the processor time of the work that it runs."""

    def __init__(self):
        self._seconds = self._processor_seconds = 0

    def run(self, work, *arguments):
        start = time.process_time()
        seconds, result = timed(lambda: work(*arguments))
        self._processor_seconds += time.process_time() - start
        self._seconds += seconds
        return result

    def figures(self):
        return {
            "seconds": self._seconds,
            "processor_seconds": self._processor_seconds,
            "megabytes": memory() / 2**20,
        }


def one_by_one(call, items, summarize):
    """Time a call per item, dropping each result as a server would; then check them all."""

    def work():
        for item in items:
            call(item)

    watch = Watch()
    watch.run(work)
    return watch.figures() | {"digest": summarize(map(call, items))}


def in_bulk(calls, batches, warm_up=None):
    """Time a call per batch. The digest is of the last one's ids."""
    if warm_up:
        calls.bulk(read(warm_up))
    watch = Watch()
    for batch in batches:
        result = watch.run(calls.bulk, batch)
    return watch.figures() | {"digest": digest(calls.flatten(result))}


def measure(name, job, tokenizer, inputs):
    contender = CONTENDERS[name]
    import_seconds, module = timed(lambda: importlib.import_module(contender.module))
    if job == "load":
        seconds, _ = timed(lambda: contender.load(module, tokenizer).encode("Hello world"))
        return {"seconds": seconds, "megabytes": memory() / 2**20, "import": import_seconds}

    for needed in contender.bulk_imports:
        importlib.import_module(needed)
    calls = contender.load(module, tokenizer)
    if job == "steady":
        return in_bulk(calls, map(read, inputs[1:]), warm_up=inputs[0])
    items = list(chain.from_iterable(map(read, inputs)))
    if job == "short":
        return one_by_one(calls.encode, items, lambda rows: digest(chain.from_iterable(rows)))
    if job == "decode":
        return one_by_one(calls.decode, items, lambda texts: digest(map(ord, "".join(texts))))
    if job == "offsets":
        flat = chain.from_iterable
        return one_by_one(calls.offsets, items, lambda rows: digest(flat(flat(rows))))
    return in_bulk(calls, [items])


if __name__ == "__main__":
    name, job, tokenizer, cores, *inputs = sys.argv[1:]
    # numpy's idle BLAS thread spins after the import, taking a core from whoever loads quickly.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    print(json.dumps(measure(name, job, tokenizer, inputs)))
