"""tokenizers 1.0.0, the oracle of format 2.0, which cannot share an environment with 0.23.3.

Its own Python runs this file as a script, and serves the methods of `Served` to `SecondOracle`.
"""

import atexit
import json
import os
import pickle
import subprocess
import sys
from functools import cache, lru_cache, partial
from pathlib import Path

VARIABLE = "LODESTAR_TOKENIZERS_1_PYTHON"
_INSTALLED = Path(__file__).resolve().parents[2] / "build" / "tokenizers-1" / "bin" / "python"
if _INSTALLED.exists():
    os.environ.setdefault(VARIABLE, str(_INSTALLED))
PYTHON = os.environ.get(VARIABLE)
ABSENT = f"tokenizers 1.0.0 is absent: run `make install`, or set {VARIABLE}"


class Served:
    """One tokenizer in the oracle's process."""

    def __init__(self, text):
        from tokenizers import Tokenizer

        self._written = Tokenizer.from_str(text)
        self._compiled = cache(self._written.compile)

    def saved(self):
        return self._written.to_str()

    def encode(self, inputs, add_special_tokens=True):
        """The ids, type ids and attention mask of each text or pair of a batch."""
        batch = self._compiled().encode_batch(inputs, add_special_tokens=add_special_tokens)
        return [(each.ids, each.type_ids, each.attention_mask) for each in batch]

    def ids(self, inputs):
        """The ids of each text or pair, neither truncated nor padded; None where it fails."""
        return [self._ids(each) for each in inputs]

    def _ids(self, text):
        try:
            return self._compiled().encode(text, padding=None, truncation=None).ids
        except ValueError:
            return None

    def decode(self, ids, skip_special_tokens=True):
        return self._compiled().decode(ids, skip_special_tokens)

    def round_trip(self, text):
        return self.decode(self._compiled().encode(text))

    def get_vocab_size(self):
        return self._compiled().get_vocab_size()


class Rejected(Exception):
    """The oracle raised an error, or panicked."""


class SecondOracle:
    """A document, or its text, with the methods of `Served`. Each may raise `Rejected`."""

    def __init__(self, document):
        is_text = isinstance(document, str)
        self._text = document if is_text else json.dumps(document, ensure_ascii=False)

    def __getattr__(self, method):
        return partial(_ask, self._text, method)


def _ask(text, *call):
    """A tokenizer's text is sent only when it is not that of the last call."""
    process = _process()
    pickle.dump((None if text is process.last_text else text, *call), process.stdin)
    process.last_text = text
    process.stdin.flush()
    error, result = pickle.load(process.stdout)
    if error:
        raise Rejected(error)
    return result


@cache
def _process():
    if not PYTHON:
        raise SystemExit(ABSENT)
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    process = subprocess.Popen([PYTHON, "-I", __file__], stderr=subprocess.DEVNULL, **pipes)
    process.last_text = None
    atexit.register(process.communicate)
    if (version := pickle.load(process.stdout)) != "1.0.0":
        raise SystemExit(f"{PYTHON} has tokenizers {version}, and not 1.0.0")
    return process


def _serve():
    import tokenizers

    served, current, reply = lru_cache(maxsize=2)(Served), None, tokenizers.__version__
    while True:
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.flush()
        if not sys.stdin.buffer.peek():
            return
        text, method, *arguments = pickle.load(sys.stdin.buffer)
        current = text or current
        try:
            reply = None, getattr(served(current), method)(*arguments)
        except BaseException as error:  # A panic is no Exception.
            reply = f"{type(error).__name__}: {error}", None


if __name__ == "__main__":
    _serve()
