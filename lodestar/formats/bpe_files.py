"""Reads the two files of a GPT-2 style vocabulary: vocab.json and merges.txt."""

from collections.abc import Container, Mapping
from typing import Any

from lodestar.errors import Refusal
from lodestar.formats.counts import PARSED_FIRST, check_unparsed, count_faults
from lodestar.formats.json_text import check_impostor, decode_text, parse_json
from lodestar.formats.tokenizer_json.duplicates import duplicate_keys
from lodestar.formats.tokenizer_json.models import id_faults
from lodestar.formats.tokenizer_json.structure import wrong_type
from lodestar.limits import Limits

# Words may have been added to a vocabulary. So many, and so large a share, point to lost merges.
_MANY_UNMADE, _LARGE_SHARE = 100, 0.5
_LONGEST_TRIED = 32


def read_vocab(data: bytes, limits: Limits) -> dict[str, Any]:
    """The entries of a vocab.json, with refusals placed as they would be in a tokenizer.json."""
    check_unparsed(data, limits)
    vocab, repeats = parse_json(data, limits)
    if not isinstance(vocab, dict):
        raise wrong_type(vocab, "object", "model", "vocab")
    if repeats:
        raise next(duplicate_keys(vocab, ("model", "vocab")))
    if fault := next(id_faults(vocab), None):
        raise fault
    return vocab


def merge_lines(data: bytes, limits: Limits) -> dict[int, str]:
    """The merges of a merges.txt by line number, less blank lines and `#version` lines."""
    ending = "\n" if b"\n" in data else "\r"
    count = data.rstrip().count(ending.encode()) + (b"#version" not in data[:16])
    if count > PARSED_FIRST:
        for fault in count_faults("/model/merges", count, limits):
            raise fault
    text = decode_text(data)
    check_impostor(data)
    lines = enumerate(text.replace("\r\n", "\n").split(ending), start=1)
    return {at: line for at, line in lines if line.strip(" ") and not line.startswith("#version")}


def check_whole(data: bytes, merge_count: int, vocab: Mapping[str, int]) -> None:
    """Refuse a merges.txt that looks cut short and has too few merges for its vocabulary.

    One that ends with a whole merge passes: it is like that of a vocabulary that was extended.
    """
    if merge_count and data.endswith((b"\n", b"\r")):
        return
    joined = sum(_is_joined(token, vocab) for token in vocab)
    if joined - merge_count >= max(_MANY_UNMADE, _LARGE_SHARE * joined):
        found = f"stops inside a line, after {merge_count:,} merges"
        raise Refusal(
            "list-malformed",
            "/model/merges",
            f"the file {found if merge_count else 'has no merges'}, yet {joined:,} tokens of the "
            "vocabulary are two others joined. It seems cut short: download it again."
            + (" If it is whole, end it with a line break." if merge_count else ""),
        )


def _is_joined(token: str, vocab: Container[str]) -> bool:
    places = range(1, len(token)) if len(token) <= _LONGEST_TRIED else ()
    return any(token[:at] in vocab and token[at:] in vocab for at in places)
