"""How long a file of another format takes to load, as a multiple of its own tokenizer.json.

Run as `python -m bench.load [FILE[=PATTERN]...]`. Each timing is a fresh process's first load and
first encode, with the imports done; the figure is the least CPU time of five.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import lodestar
from bench.measuring import SHARED, compile_bytecode, header, row

RUNS = 5
FILES = [
    f"{SHARED}/formats/cl100k_base.tiktoken=cl100k",
    f"{SHARED}/checkpoints/llama-3/tokenizer.model=llama3",
    f"{SHARED}/formats/tekken_240718.json.gz",
    f"{SHARED}/checkpoints/yi/tokenizer.model",
    f"{SHARED}/formats/t5-small/spiece.model",
]
TIMED = """
import sys, time, lodestar, sentencepiece.sentencepiece_model_pb2
recipe = lodestar.Recipe(sys.argv[2]) if sys.argv[2] else None
start = time.process_time()
kept = lodestar.load(sys.argv[1], recipe=recipe)
kept.encode("a")
print(time.process_time() - start)
"""


def seconds(path, pattern=""):
    command = [sys.executable, "-c", TIMED, str(path), pattern]
    return min(float(subprocess.check_output(command)) for _ in range(RUNS))


if __name__ == "__main__":
    compile_bytecode()
    header("File", "Load, s", "Its tokenizer.json, s", "Ratio")
    for path, _, pattern in (argument.partition("=") for argument in sys.argv[1:] or FILES):
        with tempfile.TemporaryDirectory() as folder:
            standard = Path(folder, "tokenizer.json")
            lodestar.load(path, recipe=lodestar.Recipe(pattern) if pattern else None).save(standard)
            own, converted = seconds(path, pattern), seconds(standard)
        name = "/".join(Path(path).parts[-2:])
        row(name, f"{own:.2f}", f"{converted:.2f}", f"{own / converted:.1f}")
