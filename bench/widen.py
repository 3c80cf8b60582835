"""Tokens a word after extending a vocabulary to a script, with and without `--widen`.

Every tenth line of a corpus is held out. All counts are the oracle's.
"""

import argparse
import gzip
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer

import lodestar

CASES = (
    ("llama-3", "tamil", "Tamil"),
    ("qwen2", "hindi", "Devanagari"),
    ("gpt2", "malayalam", "Malayalam"),
)
NEW_TOKENS, OTHER_LINES = 8000, 2000


def lines(data, name, most=None):
    with gzip.open(data / f"corpora/{name}.txt.gz", "rt", encoding="utf-8") as file:
        return [line.rstrip("\n") for line in islice(file, most)]


def ids(tokenizer, texts):
    return [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]


def rows(data, model, language, script):
    source, texts = lodestar.load(data / "checkpoints" / model), lines(data, language)
    held_out, words = texts[::10], sum(len(text.split()) for text in texts[::10])
    del texts[::10]
    names = ("english", "cjk", "sinhala")
    others = [line for name in names for line in lines(data, name, OTHER_LINES)]
    old = Tokenizer.from_str(source.to_str())
    before = ids(old, others)
    for name, widen in ("as it is", None), ("extended", ()), ("widened", script):
        new = old
        if widen is not None:
            with TemporaryDirectory() as folder:
                path, size = Path(folder, "new.json"), source.vocab_size + NEW_TOKENS
                lodestar.edit(
                    source.to_str().encode(), path, extend_on=texts, widen=widen, size=size
                )
                new = Tokenizer.from_file(str(path))
        changed = sum(a != b for a, b in zip(before, ids(new, others), strict=True))
        yield (
            f"| {model}, {language} | {name} | {new.get_vocab_size() - old.get_vocab_size():,} | "
            f"{sum(map(len, ids(new, held_out))) / words:.2f} | {changed:,} of {len(others):,} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    data = parser.parse_args().data
    print("| Model, corpus | Vocabulary | New tokens | Tokens a word | Other lines changed |")
    print("| --- | --- | ---: | ---: | ---: |")
    for case in CASES:
        for row in rows(data, *case):
            print(row, flush=True)


if __name__ == "__main__":
    main()
