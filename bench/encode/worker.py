"""One timing, in a process of its own. It prints the seconds, the peak memory and a digest.

python -m bench.encode.worker CONTENDER JOB TOKENIZER CORES INPUT [WARM_UP]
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


def one_by_one(call, items, summarize):
    """Time a call per item, dropping each result as a server would; then check them all."""

    def work():
        for item in items:
            call(item)

    seconds, _ = timed(work)
    return {
        "seconds": seconds,
        "megabytes": memory() / 2**20,
        "digest": summarize(map(call, items)),
    }


def measure(name, job, tokenizer, inputs):
    contender = CONTENDERS[name]
    import_seconds, module = timed(lambda: importlib.import_module(contender.module))
    if job == "load":
        seconds, _ = timed(lambda: contender.load(module, tokenizer).encode("Hello world"))
        return {"seconds": seconds, "megabytes": memory() / 2**20, "import": import_seconds}

    for needed in contender.bulk_imports:
        importlib.import_module(needed)
    calls = contender.load(module, tokenizer)
    items = read(inputs[0])
    if job == "short":
        return one_by_one(calls.encode, items, lambda rows: digest(chain.from_iterable(rows)))
    if job == "decode":
        return one_by_one(calls.decode, items, lambda texts: digest(map(ord, "".join(texts))))
    if job == "offsets":
        flat = chain.from_iterable
        return one_by_one(calls.offsets, items, lambda rows: digest(flat(flat(rows))))
    for warm_up in inputs[1:]:
        calls.bulk(read(warm_up))
    seconds, result = timed(lambda: calls.bulk(items))
    return {
        "seconds": seconds,
        "megabytes": memory() / 2**20,
        "digest": digest(calls.flatten(result)),
    }


if __name__ == "__main__":
    name, job, tokenizer, cores, *inputs = sys.argv[1:]
    # numpy's idle BLAS thread spins after the import, taking a core from whoever loads quickly.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    print(json.dumps(measure(name, job, tokenizer, inputs)))
