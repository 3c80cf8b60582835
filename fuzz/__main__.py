"""Run one target under atheris, or replay inputs: python -m fuzz TARGET [INPUT...]."""

import argparse
import json
import os
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

from fuzz.targets import GUIDES, NAMES, target

SLOW_SECONDS = 20  # Of CPU time for one input, under the sanitizers and the instrumentation.


class TooSlow(BaseException):
    """Not an Exception, so that nothing under test can swallow it."""


class Campaign:
    """Goes on past a fault, and keeps the first input that fails at each place."""

    def __init__(self, module, seeds, folder, seconds):
        self.module, self.seeds, self.folder, self.seconds = module, seeds, folder, seconds
        self.outcomes, self.faults = Counter(), Counter()
        self.began, self.began_cpu = time.monotonic(), time.process_time()

    def run(self, data):
        signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
        try:
            self.outcomes[self.module.run(data)] += 1
        except (Exception, TooSlow) as error:
            self.keep(data, error)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if time.process_time() - self.began_cpu > self.seconds:
            self.finish()

    def mutate(self, data, most, seed):
        """Half from the corpus that coverage has grown, most of which is refused; half afresh."""
        rng = Random(seed)
        return self.module.mutate(rng.choice([data, rng.choice(self.seeds)]), rng)[:most]

    def keep(self, data, error):
        frame = traceback.extract_tb(error.__traceback__)[-2 if isinstance(error, TooSlow) else -1]
        name = f"fault-{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        self.faults[name] += 1
        if self.faults[name] <= 3:
            (self.folder / f"{name}-{self.faults[name]}").write_bytes(data)
            print(name, *traceback.format_exception(error, limit=-4), file=sys.stderr, flush=True)

    def finish(self):
        summary = {
            "inputs": self.outcomes.total() + self.faults.total(),
            "seconds": round(time.monotonic() - self.began),
            "cpu_seconds": round(time.process_time() - self.began_cpu),
            "faults": self.faults,
            "outcomes": dict(self.outcomes.most_common()),
        }
        print(json.dumps(summary), flush=True)
        os._exit(1 if self.faults else 0)  # libFuzzer takes any other exit for a crash.


def _too_slow(*_):
    raise TooSlow


def fuzz(name, folder, seconds):
    import atheris

    guides = {file for guide in GUIDES[name] for file in Path("lodestar").glob(f"{guide}.py")}
    others = set(Path("lodestar").rglob("*.py")) - guides
    plain = [".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in others]
    with atheris.instrument_imports(["lodestar"], plain, enable_loader_override=False):
        module = target(name)
        seeds = module.seeds()
        (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(data)
        campaign = Campaign(module, seeds, folder, seconds)
        signal.signal(signal.SIGTERM, lambda *_: campaign.finish())
        signal.signal(signal.SIGPROF, _too_slow)
        options = ["-max_len=200000", "-rss_limit_mb=4096", "-timeout=300", "-verbosity=0"]
        options += [
            "-mutate_depth=2",
            "-len_control=0",
            "-handle_term=0",
            f"-artifact_prefix={folder}/",
        ]
        atheris.Setup(
            [name, str(corpus), *options],
            campaign.run,
            custom_mutator=campaign.mutate,
            custom_crossover=lambda first, _, most, seed: campaign.mutate(first, most, seed),
        )
        atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=NAMES)
    parser.add_argument("inputs", nargs="*", type=Path, help="replay these instead")
    parser.add_argument("--seconds", type=int, default=600, help="of processor time")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"))
    arguments = parser.parse_args()
    for path in arguments.inputs:
        print(path, target(arguments.target).run(path.read_bytes()))
    if not arguments.inputs:
        fuzz(arguments.target, arguments.out / arguments.target, arguments.seconds)


if __name__ == "__main__":
    main()
