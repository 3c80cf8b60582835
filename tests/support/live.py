"""The oracle in this process, and how to compare an outcome with it, failures included."""

import json
import os

import tokenizers

# Panics are expected here, and a backtrace for each would take most of the time.
os.environ["RUST_BACKTRACE"] = "0"

FIELDS = (
    "ids",
    "tokens",
    "offsets",
    "word_ids",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
    "sequence_ids",
)
FAILED = "(fails)"


def oracle_for(document):
    return tokenizers.Tokenizer.from_str(json.dumps(document, ensure_ascii=False))


def around(model=None, **slots):
    """A document with these slots; by default its model calls every piece unknown."""
    model = model or {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    return {**slots, "model": model}


def attempt(call, *arguments):
    """What a call into the oracle gives, or FAILED if it raises or panics."""
    try:
        return call(*arguments)
    except BaseException as error:
        # The oracle raises a bare Exception. Any subclass is a fault of the caller's.
        if type(error) is Exception or type(error).__name__ == "PanicException":
            return FAILED
        raise


def ours(call, *arguments):
    """What a call into lodestar gives, or FAILED if it raises ValueError, as it may."""
    try:
        return call(*arguments)
    except ValueError:
        return FAILED


def fields(encoding):
    """Every field of an Encoding, the oracle's or ours, with its overflows."""
    found = {name: list(getattr(encoding, name)) for name in FIELDS}
    return found | {"overflowing": [fields(window) for window in encoding.overflowing]}
