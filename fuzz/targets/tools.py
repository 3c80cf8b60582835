"""Any bytes as a tokenizer.json, given to the tools that people point at a stranger's file."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import lodestar
from fuzz.targets.loader import mutate, seeds
from fuzz.using import TEXTS, outcome, printable, refused
from lodestar.formats.refusals import WAIVABLE

__all__ = ["mutate", "run", "seeds"]


def run(data):
    with TemporaryDirectory() as folder:
        path = Path(folder, "tokenizer.json")
        path.write_bytes(data)
        try:
            printable(lodestar.check(path))
            tok = lodestar.load(path, allow=WAIVABLE)
        except lodestar.Refusal as refusal:
            return refused(refusal)
        outcome(lambda: printable(lodestar.explain(tok, TEXTS[len(data) % len(TEXTS)])))
        for name in ("a.json", "a.tiktoken", "vocab.txt", "a.spm"):
            with suppress(lodestar.Refusal):
                lodestar.convert(tok, Path(folder, name))
        if Path(folder, "a.json").exists():
            report = lodestar.diff(tok, Path(folder, "a.json"), allow=WAIVABLE)
            assert report.verdict != "different", printable(report)
    return tok.engine
