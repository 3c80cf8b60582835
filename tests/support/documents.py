"""Small sound tokenizer.json documents, and ways to spoil them."""

import json

import pytest

import lodestar

BYTES = {f"<0x{byte:02X}>": 3 + byte for byte in range(256)}


def bpe(**model):
    tables = {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}
    return {"model": {"type": "BPE", **tables, **model}}


def unigram(**model):
    return {"model": {"type": "Unigram", "vocab": [["?", 0.0], ["a", -1.5]], "unk_id": 0, **model}}


def fallback(*without):
    vocab = {"a": 0, "b": 1, "ab": 2} | {k: v for k, v in BYTES.items() if k not in without}
    return bpe(vocab=vocab, byte_fallback=True) | {"decoder": {"type": "ByteFallback"}}


def added(token_id, content, normalized=False):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False)
    return {"id": token_id, "content": content, "normalized": normalized, **flags}


def refused(document, loader=lodestar.load, **options):
    """The rule and the place by which a document, or some bytes, are refused."""
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    with pytest.raises(lodestar.Refusal) as caught:
        loader(data, **options)
    return caught.value.rule, caught.value.where
