"""What the benchmarks share: where their data lies, a process's memory, and Markdown tables."""

import subprocess
import sys
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"


def compile_bytecode():
    """Give the checkout the bytecode that an installed package has, as the peers do.

    Under PYTHONDONTWRITEBYTECODE every timed process would otherwise compile the source anew.
    """
    package = Path(__file__).resolve().parents[1] / "lodestar"
    subprocess.run([sys.executable, "-m", "compileall", "-q", package], check=True)


def memory(field="VmHWM"):
    """This process's peak in bytes, or with VmRSS its present size. Linux only.

    Unlike getrusage's figure, this peak does not start from the parent's.
    """
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row("---", *["---:"] * (len(cells) - 1))
