"""The everyday calls on texts of about 300 characters, against `tokenizers`, on one core.

Run as `python -m bench.everyday`. The contenders take turns, on new texts in each round, and their
results must be equal. A figure is the least processor time of the rounds.
"""

import argparse
import gzip
import os
import time
from collections import deque
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import lodestar
from bench.measuring import SHARED, header, row

MODELS = ["bert-base-uncased", "llama-3", "xlm-roberta-base"]
LENGTH, TRUNCATED, BATCH, ROUNDS = 300, 48, 32, 5


def single(tok, text):
    return tok.encode(text).ids


def pair(tok, texts):
    encoding = tok.encode(*texts)
    return encoding.ids, encoding.type_ids


def words(tok, split):
    encoding = tok.encode(split, is_pretokenized=True)
    return encoding.ids, encoding.word_ids


def tokens(tok, text):
    return tok.encode(text).tokens


def offsets(tok, text):
    encoding = tok.encode(text)
    return encoding.ids, encoding.offsets


def our_batch(tok, texts):
    return tuple(tok(texts, padding=True).values())


def their_batch(tok, texts):
    encodings = tok.encode_batch_fast(texts)
    return [one.ids for one in encodings], [one.attention_mask for one in encodings]


def our_stream(tok, ids):
    stream = tok.stream()
    return "".join([stream.step(one) for one in ids])


def their_stream(kind, tok, ids):
    stream = kind(skip_special_tokens=True)
    return "".join([stream.step(tok, one) or "" for one in ids])


def contests(path):
    """For each call: its name, what makes its inputs of texts, our way and theirs."""
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    ours = lodestar.load(path)
    theirs, cutting, padding = (Tokenizer.from_file(str(path)) for _ in range(3))
    cutting.enable_truncation(TRUNCATED)
    padding.enable_padding(pad_id=0)

    def both(call):
        return partial(call, ours), partial(call, theirs)

    yield "single call", list, *both(single)
    yield "pair, with type ids", lambda ts: [*zip(ts[::2], ts[1::2], strict=True)], *both(pair)
    yield "pre-split words, with word ids", lambda ts: [t.split() for t in ts], *both(words)
    yield "`.tokens`", list, *both(tokens)
    cut = ours.with_truncation(TRUNCATED)
    yield "truncated, with offsets", list, partial(offsets, cut), partial(offsets, cutting)
    yield (
        "padded batch, with masks",
        lambda ts: [ts[at : at + BATCH] for at in range(0, len(ts), BATCH)],
        partial(our_batch, ours.with_padding(pad_id=0)),
        partial(their_batch, padding),
    )
    yield (
        "stream",
        lambda ts: [ours.encode(t).ids for t in ts],
        partial(our_stream, ours),
        partial(their_stream, DecodeStream, theirs),
    )


def seconds(call, inputs):
    start = time.process_time()
    deque(map(call, inputs), maxlen=0)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--texts", type=int, default=512, help="in each round; an even number")
    parser.add_argument("--models", nargs="+", default=MODELS)
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    header("tokenizer, call", "lodestar, µs a text", "tokenizers, µs a text", "ratio")
    ratios = []
    for model in options.models:
        with gzip.open(options.data / "corpora" / "english.txt.gz", "rt", encoding="utf-8") as file:
            path = options.data / "checkpoints" / model / "tokenizer.json"
            for name, prepared, *calls in contests(path):
                rounds = []
                for _ in range(ROUNDS):
                    inputs = prepared([file.read(LENGTH) for _ in range(options.texts)])
                    rounds.append([seconds(call, inputs) / options.texts * 1e6 for call in calls])
                assert [*map(calls[0], inputs)] == [*map(calls[1], inputs)], f"{model}, {name}"
                ours, theirs = map(min, zip(*rounds, strict=True))
                ratios.append(theirs / ours)
                row(f"{model}, {name}", f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}")
    print(f"\nGeometric mean {geometric_mean(ratios):.1f}, least {min(ratios):.1f}.")


if __name__ == "__main__":
    main()
