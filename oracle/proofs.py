"""Try the proofs of `diff` on many tiny tokenizers, against the oracle's ids for every short text.

    python -m oracle.proofs --count 3000 --longest 6

The exit status is 1 if any proof is false.
"""

import argparse
import sys

from oracle.random_pipelines import panics_silenced
from tests.support.tiny_pipelines import family, trial, two_version_family


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=3000, help="families of tokenizers")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--longest", type=int, default=6, help="characters in a text")
    parser.add_argument("--both", action="store_true", help="in both versions of the format")
    options = parser.parse_args()
    seeds = range(options.start, options.start + options.count)
    with panics_silenced():
        counts, false = trial(
            seeds, options.longest, two_version_family if options.both else family
        )
    print(*false, f"tried: {dict(counts)}", f"false proofs: {len(false)}", sep="\n")
    return bool(false)


if __name__ == "__main__":
    sys.exit(main())
