"""Ten-turn conversations to ids: lodestar with masks, against `apply_chat_template` without.

Run as `python -m bench.chat`. Each conversation has its own text, and half have a system prompt.
Both sides start with the template compiled, and run on one thread. They take turns, and the
figure is the median processor time of fifteen rounds.
"""

import argparse
import gzip
import os
import random
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import lodestar
from bench.measuring import SHARED, header, row

PAIRS = {
    "qwen2": ["qwen2_5", "qwen3"],
    "llama-3": ["llama3_1"],
    "gemma-4": ["gemma4"],
    "mistral-v0.3": ["mistral"],
    "phi-3": ["phi3"],
    "o200k": ["gptoss"],
}
ROUNDS = 15


def conversations(text, count, messages, seed):
    draw = random.Random(seed)

    def says(role, least, most):
        start = draw.randrange(len(text) - most)
        return {"role": role, "content": text[start : start + draw.randint(least, most)].strip()}

    turns = [("user", 40, 300), ("assistant", 100, 900)] * (messages // 2)
    return [
        [says(*each) for each in [("system", 50, 200)] * (at % 2) + turns] for at in range(count)
    ]


def microseconds(encode, batch):
    start = time.process_time()
    for messages in batch:
        encode(messages)
    return (time.process_time() - start) / len(batch) * 1e6


def compare(path, template, rounds):
    from transformers import PreTrainedTokenizerFast

    chat = lodestar.load_chat(path, template=template)
    tokens = chat.token_variables
    peer = PreTrainedTokenizerFast(tokenizer_file=str(path), chat_template=template, **tokens)
    for messages in rounds[0][:2]:
        expected = peer.apply_chat_template(messages)["input_ids"]
        assert chat.encode(messages).ids == expected
    sides = (lambda each: chat.encode(each).assistant_mask, peer.apply_chat_template)
    times = [[microseconds(encode, batch) for encode in sides] for batch in rounds]
    return [median(side) for side in zip(*times, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--conversations", type=int, default=60, help="in each round")
    parser.add_argument("--messages", type=int, default=10, help="in each, beside a system prompt")
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    templates = Path(find_spec("trl").origin).with_name("chat_templates")
    with gzip.open(options.data / "corpora" / "english.txt.gz", "rt", encoding="utf-8") as file:
        text = file.read(2**22)
    rounds = [
        conversations(text, options.conversations, options.messages, n) for n in range(ROUNDS)
    ]
    header("tokenizer, template", "lodestar, µs", "transformers, µs", "ratio")
    for checkpoint, names in PAIRS.items():
        path = options.data / "checkpoints" / checkpoint / "tokenizer.json"
        for name in names:
            ours, theirs = compare(path, (templates / f"{name}.jinja").read_text("utf-8"), rounds)
            row(f"{checkpoint}, {name}", f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}")


if __name__ == "__main__":
    main()
