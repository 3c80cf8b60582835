"""Packs as plain data, to compare with each other and with the oracle."""

from pathlib import Path

import tokenizers

from lodestar.packing import first_pass, packer, runs, store


def contents(folder):
    """Everything below a folder, hidden entries included."""
    found = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*")}
    return {name: path.is_file() and path.read_bytes() for name, path in found.items()}


def rows(pack):
    return [ids.tolist() for ids in pack]


def oracle_rows(model, texts, **options):
    oracle = tokenizers.Tokenizer.from_file(str(model))
    oracle.no_padding()
    oracle.no_truncation()
    return [one.ids for one in oracle.encode_batch(list(texts), **options)]


def in_small_pieces(monkeypatch, size=1000):
    """Have a small corpus go through as many parts, runs and passes as a large one does."""
    monkeypatch.setattr(packer, "BATCH_BYTES", size // 4)
    monkeypatch.setattr(packer, "PART_BYTES", size)
    monkeypatch.setattr(first_pass, "RUN_TOKENS", size // 4)
    monkeypatch.setattr(runs, "GROUP_BYTES", 2 * size)
    monkeypatch.setattr(runs, "_LONG", size // 16)
    monkeypatch.setattr(store.DiskStore, "read_at_once", size // 4)
