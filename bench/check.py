"""How long `lodestar.check` takes, as a multiple of the oracle's load of the same file.

Run as `python -m bench.check FOLDER...`. Each timing is a fresh process's first call, with the
imports done; the figure is the least CPU time of five.
"""

import subprocess
import sys
from pathlib import Path

RUNS = 5
TIMED = """
import sys, time
{imports}
start = time.process_time()
{call}
print(time.process_time() - start)
"""
ORACLE = TIMED.format(
    imports="from tokenizers import Tokenizer",
    call="kept = Tokenizer.from_file(sys.argv[1] + '/tokenizer.json')",
)
CHECK = TIMED.format(imports="from lodestar import check", call="check(sys.argv[1])")


def seconds(program, folder):
    command = [sys.executable, "-c", program, str(folder)]
    return min(float(subprocess.check_output(command)) for _ in range(RUNS))


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        load, check = seconds(ORACLE, folder), seconds(CHECK, folder)
        print(
            f"{folder.name}: check {check:.2f} s, oracle's load {load:.2f} s, {check / load:.1f}x"
        )
