"""The oracle's matches, from a process of its own: on some patterns it crashes or never stops."""

import atexit
import json
import resource
import signal
import subprocess
import sys
from functools import cache

FAILED = "failed"
_MOST_BYTES = 2**29
_MOST_SECONDS = 20


def oracle_gaps(source, texts):
    """What the oracle leaves between its matches in each text, or FAILED. None if it is invalid."""
    worker = _worker()
    print(json.dumps([source, texts]), file=worker.stdin, flush=True)
    if answer := worker.stdout.readline():
        return json.loads(answer)
    _worker.cache_clear()
    worker.communicate()
    return [FAILED] * len(texts)


@cache
def _worker():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    worker = subprocess.Popen([sys.executable, __file__], text=True, **pipes)
    atexit.register(lambda: worker.returncode is None and worker.communicate())
    return worker


def _answer(source, texts):
    from tokenizers import Regex, decoders

    def gaps(text):
        try:
            return replace.decode([text]).split("\ue000")
        except BaseException:  # a panic is no Exception
            return FAILED

    try:
        replace = decoders.Replace(Regex(source), "\ue000")
    except Exception:  # the oracle raises nothing narrower
        return None
    return list(map(gaps, texts))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        print(json.dumps(_answer(*json.loads(line))), flush=True)
