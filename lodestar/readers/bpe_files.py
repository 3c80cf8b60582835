"""Reads the two files of a GPT-2 style vocabulary: vocab.json and merges.txt."""

from typing import Any

from lodestar.limits import Limits
from lodestar.readers.duplicates import duplicate_keys
from lodestar.readers.json_text import check_impostor, decode_text, parse_json
from lodestar.readers.models import id_faults
from lodestar.readers.structure import wrong_type


def read_vocab(data: bytes, limits: Limits) -> dict[str, Any]:
    """The entries of a vocab.json, with refusals placed as they would be in a tokenizer.json."""
    vocab, repeats = parse_json(data, limits)
    if not isinstance(vocab, dict):
        raise wrong_type(vocab, "object", "model", "vocab")
    if repeats:
        raise next(duplicate_keys(vocab, ("model", "vocab")))
    if fault := next(id_faults(vocab), None):
        raise fault
    return vocab


def merge_lines(data: bytes) -> dict[int, str]:
    """The merges of a merges.txt by line number, less blank lines and `#version` lines."""
    text = decode_text(data)
    check_impostor(data)
    lines = enumerate(text.replace("\r\n", "\n").split("\n" if "\n" in text else "\r"), start=1)
    return {at: line for at, line in lines if line.strip(" ") and not line.startswith("#version")}
