"""Measures grapheme vocabularies on held-out text, and prints the tables of docs/benchmarks.md.

python -m bench.grapheme [speed | tokens]
"""

import sys
import time
import warnings
from itertools import accumulate

import lodestar
from bench.measuring import header, row
from examples.sinhala_english import CORPORA, english, lines_of, split
from lodestar import train
from lodestar.reference import normalize
from lodestar.spec.normalizers import NormalForm
from lodestar.unicode.clusters import joins_of, syllables

SIN_ENG = CORPORA.parent / "formats" / "sin_eng.json"
LLAMA = CORPORA.parent / "checkpoints" / "llama-3"
# The script, its corpus and a size that the corpus can fill.
SCRIPTS = (
    ("sinhala", "sinhala", 12_000),
    ("tamil", "tamil", 6000),
    ("devanagari", "hindi", 6000),
    ("malayalam", "malayalam", 6000),
)


def parts(lines):
    """In NFC, so that a syllable has one spelling."""
    training, held_out = (
        [normalize(NormalForm("NFC"), line) for line in part] for part in split(lines)
    )
    return training, [line.strip() for line in held_out]


def per_word(tokenizer, lines):
    ids, _ = tokenizer.encode_flat(lines, add_special_tokens=False)
    return f"{len(ids) / sum(len(line.split()) for line in lines):.2f}"


def cut_share(tokenizer, lines, seen, joins):
    """Of the syllables in `seen`, the share that has a token's edge inside it."""
    cut = total = 0
    for line in lines:
        ids = tokenizer.encode(line, add_special_tokens=False).ids
        unknown = tokenizer.token_to_id("<unk>")
        if unknown in ids:
            continue
        edges, start = set(accumulate(len(tokenizer.token_bytes(at)) for at in ids)), 0
        for syllable in syllables(line, joins):
            end = start + len(syllable.encode())
            total += syllable in seen
            cut += syllable in seen and not edges.isdisjoint(range(start + 1, end))
            start = end
    return f"{cut / total:.1%}" if cut else "none"


def tokens():
    # A trainer that runs out of pairs has the size that it reached in its cell.
    warnings.filterwarnings("ignore", "the vocabulary has")
    llama, sin_eng = lodestar.load(LLAMA), lodestar.load(SIN_ENG)
    names = "Grapheme BPE", "BPE, GPT-2's pattern", "BPE, default pattern", "llama-3", "sin_eng"
    cuts = []
    header("Tokens per word", "Size", *names)
    for script, name, size in SCRIPTS:
        training, held_out = parts(lines_of(CORPORA / f"{name}.txt.gz"))
        models = (
            train.grapheme(training, script=script, vocab_size=size),
            train.bpe(training, vocab_size=size, pattern="gpt2"),
            train.bpe(training, vocab_size=size),
            llama,
        )
        akuru = per_word(sin_eng, held_out) if script == "sinhala" else "not covered"
        cells = [
            per_word(one, held_out) + (f" (at {one.vocab_size:,})" if one.vocab_size < size else "")
            for one in models
        ]
        row(name.title(), f"{size:,}", *cells, akuru)
        joins = joins_of(touching_letters=True, tamil_conjuncts=script == "tamil")
        seen = set(syllables("".join(training), joins))
        cuts.append((name.title(), *(cut_share(one, held_out, seen, joins) for one in models)))
    header("Seen syllables cut", *names[:-1])
    for cells in cuts:
        row(*cells)
    header("Tokens per word", "builtin:sinhala-english", "llama-3", "sin_eng")
    models = lodestar.load("builtin:sinhala-english"), llama, sin_eng
    languages = {"Sinhala": lines_of(CORPORA / "sinhala.txt.gz"), "English": english(CORPORA)}
    for name, lines in languages.items():
        held_out = parts(lines)[1]
        row(name, *(per_word(one, held_out) for one in models))


def speed():
    """Processor time, line by line, each run on a newly loaded tokenizer; the best of two."""
    lines = list(dict.fromkeys(lines_of(CORPORA / "sinhala.txt.gz")))
    size = sum(len(line.encode()) for line in lines)
    best, ids = {}, {}
    for engine in ("reference", "kernel") * 2:
        tokenizer = lodestar.load(SIN_ENG, engine=engine)
        start = time.process_time()
        ids[engine] = [tokenizer.encode(line).ids for line in lines]
        best[engine] = max(best.get(engine, 0), size / (time.process_time() - start) / 1e6)
    if ids["kernel"] != ids["reference"]:
        raise SystemExit("the kernel and the reference gave different ids")
    header("sin_eng on Sinhala", "MB/s", "× reference")
    for engine, rate in best.items():
        row(engine, f"{rate:.1f}", f"{rate / best['reference']:.0f}")


if __name__ == "__main__":
    for table in sys.argv[1:] or ("speed", "tokens"):
        {"speed": speed, "tokens": tokens}[table]()
