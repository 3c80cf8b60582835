"""Bounds on what a file may ask of the loader."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """A value equal to its limit loads. Lengths of text are in UTF-8 bytes."""

    max_file_bytes: int = 2**28
    max_vocab_size: int = 2**22
    max_merges: int = 2**23
    max_token_length: int = 16_384
    max_added_tokens: int = 2**18
    max_nesting: int = 64
    max_pattern_length: int = 8_192
    max_id: int = 2**24 - 1
    max_padding_length: int = 2**22
