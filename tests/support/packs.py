"""Packs as plain data, to compare with each other and with the oracle."""

from pathlib import Path

import tokenizers


def contents(folder):
    """Everything in a folder, hidden entries included."""
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def rows(pack):
    return [ids.tolist() for ids in pack]


def oracle_rows(model, texts, **options):
    oracle = tokenizers.Tokenizer.from_file(str(model))
    oracle.no_padding()
    oracle.no_truncation()
    return [one.ids for one in oracle.encode_batch(list(texts), **options)]
