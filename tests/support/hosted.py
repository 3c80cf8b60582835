"""transformers' tokenizers with and without lodestar, and their results in a comparable form."""

import json
from contextlib import contextmanager

import numpy as np
import tokenizers
from transformers import BatchEncoding

import lodestar
from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.encoding import BackendEncoding
from lodestar.adapters.transformers.mirror import Policy
from tests.support.shapes import shape_path

TEXTS = [
    "The north star, 446 light-years away.",
    "",
    "  naïve 北極星 🌟\n\tx",
    "don't  stop . </s>",
]
PAIRS = ["Is it bright?", "so", "very bright indeed", "yes"]
FIELDS = """
    ids tokens offsets word_ids type_ids attention_mask special_tokens_mask sequence_ids
    n_sequences overflowing
"""
CLASSES = {
    "bert": "Bert",
    "clip": "CLIP",
    "gpt2": "GPT2",
    "llama2": "Llama",
    "qwen2": "Qwen2",
    "roberta": "Roberta",
    "t5": "T5",
}


@contextmanager
def patched(strict=True):
    lodestar.patch(strict)
    try:
        yield
    finally:
        lodestar.unpatch()


def checkpoint(folder, shape, **config):
    """A folder with one of the small tokenizers, and a config that names its model's class."""
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_bytes(shape_path(shape).read_bytes())
    config = {"tokenizer_class": f"{CLASSES[shape]}Tokenizer"} | config
    if shape == "t5":
        config["extra_ids"] = 0
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def backends(shape, strict=True):
    """A backend, and a `tokenizers.Tokenizer` in the same state."""
    host, twin = (tokenizers.Tokenizer.from_file(str(shape_path(shape))) for _ in range(2))
    return Backend(host, Policy(strict)), twin


def plain(value):
    """A result as lists, dicts and strings."""
    if isinstance(value, tokenizers.Encoding | BackendEncoding):
        return {name: plain(getattr(value, name)) for name in FIELDS.split()}
    if isinstance(value, BatchEncoding):
        return [plain(list(value.items())), plain(value.encodings), value.n_sequences]
    if isinstance(value, np.ndarray):
        return [str(value.dtype), value.shape, value.flags.writeable, plain(value.tolist())]
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value)) if type(value) in (list, tuple) else value
    return value


def outcome(call, *arguments, **options):
    """What a call gives, or what it raises, be that a panic of Rust's."""
    try:
        return plain(call(*arguments, **options))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return type(error).__name__, str(error)


def is_ours(encoding):
    """Whether lodestar made an encoding, and did not leave the call to the host."""
    return isinstance(encoding, BackendEncoding)
