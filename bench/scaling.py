"""Time and memory at a usual size and at ten times that size: python -m bench.scaling.

Each figure is from a process of its own: the processor time to load, encode and decode, and how
far that raised the peak of resident memory. Linux only.
"""

import json
import subprocess
import sys
import time
from itertools import islice, product
from pathlib import Path
from random import Random
from string import ascii_lowercase

import lodestar
from bench.measuring import header, memory, row


def words(count):
    """The shortest words first, so that both parts of a word, cut anywhere, come before it."""
    spellings = (word for size in range(1, 9) for word in product(ascii_lowercase, repeat=size))
    return list(map("".join, islice(spellings, count)))


def bpe(tokens, merges=(), **blocks):
    vocab = {token: at for at, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": vocab, "merges": list(merges)}
    return {"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}, **blocks}


def merged(tokens):
    return bpe(tokens, ([token[:-1], token[-1]] for token in tokens[26:]))


def unigram(tokens):
    return {"model": {"type": "Unigram", "vocab": [[t, -1.0] for t in tokens], "unk_id": 0}}


def with_added(count):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    added = [{"id": 26 + at, "content": f"<|{at}|>", **flags} for at in range(count)]
    return bpe(words(26), added_tokens=added)


def letters(size, alphabet=ascii_lowercase):
    return "".join(Random(size).choices(alphabet, k=size))


def long_tokens(size):
    return unigram(words(26) + [word + letters(size) for word in words(1000)])


# What grows, its usual size, and the file and the text for a size.
JOBS = {
    "vocabulary (BPE)": (100_000, lambda n: (bpe(words(n)), "abc")),
    "vocabulary (Unigram)": (100_000, lambda n: (unigram(words(n)), "abc")),
    "merges": (100_000, lambda n: (merged(words(n)), "abc")),
    "added tokens": (2_000, lambda n: (with_added(n), "abc")),
    "token length": (1_000, lambda n: (long_tokens(n), "abc")),
    "text length": (10**6, lambda n: (merged(words(999)), letters(n, ascii_lowercase + "     "))),
    "length of one word": (10**6, lambda n: (merged(words(999)), letters(n))),
}


def measure():
    """Reads a file and a text, a line each, and prints the seconds and the bytes."""
    lodestar.load("builtin:demo").encode_flat(["warm"])
    file, text = sys.stdin.buffer.readline(), sys.stdin.read()
    Path("/proc/self/clear_refs").write_text("5")
    before, began = memory("VmRSS"), time.process_time()
    tok = lodestar.load(file)
    tok.decode(tok.encode(text).ids)
    print(time.process_time() - began, memory() - before)


def figures(document, text):
    command = [sys.executable, "-m", "bench.scaling", "measure"]
    data = f"{json.dumps(document)}\n{text}"
    return tuple(map(float, subprocess.check_output(command, input=data, text=True).split()))


def main():
    header("What grows", "Usual size", "Time", "Memory", "Time at 10x", "Memory at 10x")
    for name, (size, make) in JOBS.items():
        (seconds, used), (more_seconds, more_used) = (figures(*make(n)) for n in (size, 10 * size))
        usual = f"{size:,}", f"{seconds * 1000:.0f} ms", f"{used / 2**20:.0f} MiB"
        row(name, *usual, f"{more_seconds / seconds:.1f}x", f"{more_used / used:.1f}x")


if __name__ == "__main__":
    measure() if sys.argv[1:] else main()
