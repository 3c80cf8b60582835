"""transformers' calls under `lodestar.patch()`, as ratios to the same calls without it.

Run as `python -m bench.patched`. Both sides run on one core, are warmed on other texts, and then
get texts that they have not seen. Each row's results must be equal. The figure is the ratio of
processor times, the median of five rounds. Loading counts the first call too.
"""

import argparse
import gc
import gzip
import json
import os
import shutil
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lodestar
from bench.measuring import SHARED, header, row

EVERYDAY = ["bert-base-uncased", "llama-3", "xlm-roberta-base"]
# For the checkpoints whose configs are not in the data.
CLASSES = {
    "gemma-4": "GemmaTokenizer",
    "llama-2": "LlamaTokenizer",
    "mpt": "GPTNeoXTokenizer",
    "qwen2": "Qwen2Tokenizer",
    "xlm-roberta-base": "XLMRobertaTokenizer",
    "xlnet": "XLNetTokenizer",
}
ROUNDS = 5
BATCH = 32
PADDED = {"padding": True, "truncation": True, "max_length": 512}
OFFSETS = {"return_offsets_mapping": True}
# The length of a text, how many a call takes (None: a lone string), and the call's options.
SHORT_CALLS = {
    "one text": (300, None, {}),
    "one text, offsets": (300, None, OFFSETS),
    "one text, padded": (300, None, PADDED),
    "padded batch": (300, BATCH, PADDED),
    "padded batch, offsets": (300, BATCH, PADDED | OFFSETS),
    "padded batch, arrays": (300, BATCH, PADDED | {"return_tensors": "np"}),
}
DOCUMENTS = (4000, BATCH, {})
CHARACTERS = 128_000


def timed(call, *arguments):
    gc.collect()
    start = time.process_time()
    result = call(*arguments)
    return time.process_time() - start, result


def loaded(folder, is_patched):
    from transformers import AutoTokenizer

    if is_patched:
        lodestar.patch(strict=True)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer("the north star")
    lodestar.unpatch()
    return tokenizer


def load_both(source, folder, rounds):
    """The two tokenizers, and the share that the patch adds to the time of loading."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    config = folder / "tokenizer_config.json"
    stated = json.loads(config.read_bytes()) if config.exists() else {}
    if not (folder / "config.json").exists():
        stated.setdefault("tokenizer_class", CLASSES.get(source.name, "TokenizersBackend"))
    config.write_text(json.dumps(stated))
    shares = []
    for _ in range(rounds):
        theirs = ours = None
        without, theirs = timed(loaded, folder, False)
        under, ours = timed(loaded, folder, True)
        shares.append(under / without - 1)
    for one in (theirs, ours):
        one.pad_token = one.pad_token or one.convert_ids_to_tokens(0)
    return theirs, ours, statistics.median(shares)


def speedup(theirs, ours, text, length, size, options):
    def run(tokenizer, inputs):
        return [tokenizer(each, verbose=False, **options).data for each in inputs]

    ratios = []
    for _ in range(ROUNDS):
        texts = [text.read(length) for _ in range(CHARACTERS // length)]
        assert len(texts[-1]) == length, "the corpus is too short"
        inputs = [texts[at : at + size] for at in range(0, len(texts), size)] if size else texts
        without, wanted = timed(run, theirs, inputs)
        lodestar.patch(strict=True)
        under, found = timed(run, ours, inputs)
        lodestar.unpatch()
        assert plain(found) == plain(wanted), "the results differ"
        ratios.append(without / under)
    return statistics.median(ratios)


def plain(results):
    return [
        {
            key: value.tolist() if isinstance(value, np.ndarray) else value
            for key, value in each.items()
        }
        for each in results
    ]


def measure(checkpoints, name, loads):
    """A checkpoint's row."""
    loaded(checkpoints / "gpt2", True)  # The imports are no part of a load.
    with TemporaryDirectory() as work:
        theirs, ours, share = load_both(checkpoints / name, Path(work, name), loads)
    calls = [DOCUMENTS, *(SHORT_CALLS.values() if name in EVERYDAY else ())]
    corpus = checkpoints.parent / "corpora" / "english.txt.gz"
    with gzip.open(corpus, "rt", encoding="utf-8") as text:
        warming = [text.read(1000) for _ in range(200)]
        for one in (theirs, ours):
            one(warming, verbose=False)
        ratios = [f"{speedup(theirs, ours, text, *call):.1f}" for call in calls]
    return name, f"{share:.0%}", *ratios, *[""] * (len(SHORT_CALLS) + 1 - len(calls))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the checkpoints; all by default")
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--loads", type=int, default=3, help="how often to time the loading")
    given = parser.parse_args()
    os.environ |= {"TOKENIZERS_PARALLELISM": "false", "HF_HUB_OFFLINE": "1"}
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    checkpoints = given.data / "checkpoints"
    others = sorted({path.name for path in checkpoints.iterdir()} - {*EVERYDAY})
    header("checkpoint", "added to loading", "4,000-character batch", *SHORT_CALLS)
    # A process for each, since the heap that earlier rows leave slows the later ones.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in given.names or [*EVERYDAY, *others]:
            row(*pool.submit(measure, checkpoints, name, given.loads).result())


if __name__ == "__main__":
    main()
