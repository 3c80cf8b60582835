"""Alters real checkpoints in one place each, and measures how often `diff` settles the matter.

    python -m bench.mutants [--each N] [--seed S] [CHECKPOINT...]
    python -m bench.mutants --time llama-3

The oracle is the judge: it must confirm each witness, and for each proof it must give both files
the same ids on the hard texts and on texts aimed at the change. Beside `diff` stands 1 MB of
ordinary English, which must not contradict a proof either.
"""

import argparse
import copy
import gzip
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import tokenizers

import lodestar
from bench.measuring import SHARED, header, row
from lodestar.equivalence import witness
from lodestar.parity.hard_texts import HARD_TEXTS
from lodestar.parity.probes import TokenSpeller

SMALLER = (
    *("gpt2", "llama-2", "mistral-v0.1", "deepseek-coder", "starcoder", "mpt", "clip"),
    *("roberta-base", "bert-base-uncased", "t5-small"),
)
WAIVED = ("byte-fallback-incomplete", "byte-fallback-decoder", "added-token-id-conflict")
PATTERN_EDITS = (
    *((r"\{1,3\}", "{1,2}"), (r"\{1,3\}", "{1,4}"), (r"\(\?i:", "(?:"), (r"\|'ll", "")),
    *((r"\|'d", ""), (r"\(\?!\\S\)", ""), (r"\\p\{N\}", "[0-9]"), (r"\\p\{L\}", "[a-zA-Z]")),
    *((r"\\r", ""), (r"\+", ""), (r" \?", ""), (r"\\s", " "), (r"^ $", "\t")),
)


def objects(value):
    """Every JSON object within a value."""
    if isinstance(value, dict):
        yield value
    for member in value.values() if isinstance(value, dict) else value:
        if isinstance(member, dict | list):
            yield from objects(member)


def drop_merge(file, chance):
    merges = file["model"].get("merges")
    if merges:
        at = chance.randrange(len(merges))
        return f"{at} {merges.pop(at)}"
    return None


def swap_merges(file, chance, reach=None):
    merges = file["model"].get("merges")
    if merges:
        i, j = chance.sample(range(len(merges) - 1), 2)
        j = i + reach if reach else j
        merges[i], merges[j] = merges[j], merges[i]
        return f"{i} {merges[j]} and {j} {merges[i]}"
    return None


def swap_neighbours(file, chance):
    return swap_merges(file, chance, 1)


def change_id(file, chance):
    vocab = file["model"]["vocab"]
    i, j = chance.sample(list(vocab) if isinstance(vocab, dict) else range(len(vocab)), 2)
    vocab[i], vocab[j] = vocab[j], vocab[i]
    return f"{i!r} and {j!r}"


def flip_flag(file, chance):
    added = chance.sample(file["added_tokens"], min(len(file["added_tokens"]), 1))
    stages = [file.get(key) or {} for key in ("normalizer", "pre_tokenizer", "post_processor")]
    holders = [*objects([*stages, file.get("decoder") or {}, added]), file["model"]]
    flags = [(held, key) for held in holders for key, on in held.items() if isinstance(on, bool)]
    # The oracle cannot load a Metaspace whose older `add_prefix_space` is false.
    held, key = chance.choice(
        [f for f in flags if not (f[0].get("replacement") and f[1] != "split")]
    )
    held[key] = not held[key]
    return f"{held.get('content') or held.get('type')} {key} to {held[key]}"


def edit_pattern(file, chance):
    step = file.get("pre_tokenizer") or {}
    if step.get("type") == "ByteLevel" and not step["add_prefix_space"]:
        split = {"type": "Split", "behavior": "Isolated", "invert": False}
        split["pattern"] = {"Regex": lodestar.patterns.GPT2}
        steps = [split, step | {"use_regex": False}]
        file["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    stages = [file.get("normalizer") or {}, file.get("pre_tokenizer") or {}]
    edits = [
        (held["pattern"], kind, text[: found.start()] + new + text[found.end() :])
        for held in objects(stages)
        for kind, text in held.get("pattern", {}).items()
        for old, new in PATTERN_EDITS
        for found in re.finditer(old, text)
    ]
    if edits:
        pattern, kind, text = chance.choice(edits)
        pattern[kind] = text
        return repr(text[:150])
    return None


def remove_normalizer(file, chance):
    normalizer = file.get("normalizer") or {}
    if normalizer.get("normalizers"):
        return normalizer["normalizers"].pop(chance.randrange(len(normalizer["normalizers"])))[
            "type"
        ]
    file["normalizer"] = None
    return None if normalizer.get("type") == "Sequence" else normalizer.get("type")


MUTATIONS = (
    *(drop_merge, swap_merges, swap_neighbours, change_id),
    *(flip_flag, edit_pattern, remove_normalizer),
)


def mutants(file, count, chance):
    """Up to `count` different mutants that load, taking the kinds in turn."""
    seen = set()
    for turn in range(count * len(MUTATIONS)):
        mutate = MUTATIONS[turn % len(MUTATIONS)]
        mutant = copy.deepcopy(file | {"model": None})
        mutant["model"] = {key: copy.copy(value) for key, value in file["model"].items()}
        what = mutate(mutant, chance)
        if what and (mutate, what) not in seen and len(seen) < count:
            text = json.dumps(mutant)
            try:
                tokenizer = lodestar.loads(text, allow=WAIVED)
            except lodestar.Refusal:
                continue
            seen.add((mutate, what))
            yield mutate.__name__.replace("_", " "), what, text, tokenizer


def oracle_output(oracle, text, pair=None, batched_with=None):
    if batched_with is None:
        encoding = oracle.encode(text, pair)
    else:
        encoding = oracle.encode_batch([text, batched_with])[0]
    ids, windows = encoding.ids, [window.ids for window in encoding.overflowing]
    return ids, windows, oracle.decode(ids), oracle.decode(ids, False)


def judged(report, oracles, specs, what):
    """The verdict, or what the oracle says against it."""
    first, second = oracles
    if found := report.difference:
        outputs = [
            oracle_output(each, found.text, found.pair, found.batched_with) for each in oracles
        ]
        shown = outputs[0][0] != outputs[1][0] if found.field == "ids" else outputs[0] != outputs[1]
        return "witness" if shown else "FALSE WITNESS"
    if report.verdict == "undecided":
        return "undecided"
    texts = [*HARD_TEXTS, *witness.at_added_tokens(*specs), *witness.at_patterns(*specs)]
    named = [token for token in re.split(r"[\s',\[\]]+", what) if token in specs[0].model.vocab]
    runs = [a + b + c for a in ("", *named) for b in named for c in named]
    speller = TokenSpeller(specs[0])
    texts += [text for run in runs for text in speller.in_contexts(run)]
    agree = all(oracle_output(first, text) == oracle_output(second, text) for text in texts)
    return "proved" if agree else "FALSE PROOF"


def run(names, each, seed):
    with gzip.open(SHARED / "corpora" / "english.txt.gz", "rt", encoding="utf-8") as corpus:
        lines = corpus.read(10**6).splitlines(keepends=True)
    tally = defaultdict(Counter)
    for name in names:
        source = (SHARED / "checkpoints" / name / "tokenizer.json").read_text(encoding="utf-8")
        original, oracle = lodestar.loads(source), tokenizers.Tokenizer.from_str(source)
        ordinary = original.encode_flat(lines, threads=1)[0].tobytes()
        chance = random.Random(f"{seed} {name}")
        for kind, what, text, mutant in mutants(json.loads(source), each, chance):
            report = lodestar.diff(original, mutant)
            oracles = oracle, tokenizers.Tokenizer.from_str(text)
            result = judged(report, oracles, (original.spec, mutant.spec), what)
            noticed = mutant.encode_flat(lines, threads=1)[0].tobytes() != ordinary
            result = "FALSE PROOF" if noticed and result == "proved" else result
            for group in (kind, "all"):
                tally[group].update({result: 1, "mutants": 1, "ordinary": noticed})
            if result not in ("witness", "proved"):
                print(f"{result}: {name}, {kind}: {what}", file=sys.stderr, flush=True)
        print(name, dict(tally["all"]), file=sys.stderr, flush=True)
    header(
        "mutation", "mutants", "proved equivalent", "witness from `diff`", "shown by 1 MB of text"
    )
    for kind in sorted(tally, key=lambda kind: kind == "all"):
        seen = tally[kind]
        rest = max(seen["mutants"] - seen["proved"], 1)
        rates = (f"{seen[key]} ({seen[key] / rest:.1%})" for key in ("witness", "ordinary"))
        row(kind, seen["mutants"], seen["proved"], *rates)
    false = tally["all"]["FALSE PROOF"], tally["all"]["FALSE WITNESS"]
    print(f"\nfalse proofs: {false[0]}; false witnesses: {false[1]}")
    return int(any(false))


def cpu_seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def time_diff(name):
    """CPU time of `diff` on two files, loading included, over that of one load by the oracle."""
    path = SHARED / "checkpoints" / name / "tokenizer.json"
    file = json.loads(path.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        changed = Path(folder) / "tokenizer.json"
        for kind, _, text, _ in mutants(file, 6, random.Random(0)):
            changed.write_text(text, encoding="utf-8")
            load, _ = cpu_seconds(tokenizers.Tokenizer.from_file, str(path))
            spent, report = cpu_seconds(lodestar.diff, path, changed)
            print(
                f"{kind}: {report.verdict} in {spent:.2f} s, {spent / load:.1f} loads", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkpoints", nargs="*", default=SMALLER)
    parser.add_argument("--each", type=int, default=28, help="mutants per checkpoint")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time", metavar="CHECKPOINT", help="time diffs of this one instead")
    options = parser.parse_args()
    if options.time:
        time_diff(options.time)
    else:
        sys.exit(run(options.checkpoints, options.each, options.seed))
