"""Reads tiktoken's rank files: a line `base64(bytes) rank` for each token. A rank is an id."""

from collections.abc import Iterable
from dataclasses import replace

from lodestar.errors import Refusal
from lodestar.limits import Limits
from lodestar.readers import piece_list
from lodestar.readers.joins import by_product, last_joins
from lodestar.readers.recipe import Recipe
from lodestar.spec import Spec
from lodestar.spec.common import ByteLevel
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE
from lodestar.unicode.byte_alphabet import ALPHABET, to_alphabet
from lodestar.unicode.utf8 import UTF8_BYTES

_SHAPE = "base64 rank"


def read_ranks(data: bytes, recipe: Recipe | None, limits: Limits) -> Spec:
    """The tokenizer that gives tiktoken's ids, with all special tokens allowed."""
    ranks: dict[str, int] = {}
    for number, piece, columns in piece_list.records(data, limits, _SHAPE):
        if len(columns) != 1 or not (columns[0].isdecimal() and len(columns[0]) < 20):
            raise piece_list.bad_line(number, f"is not `{_SHAPE}`")
        if (token := to_alphabet(piece)) in ranks:
            raise piece_list.bad_line(number, f"repeats the token of rank {ranks[token]}")
        ranks[token] = int(columns[0])
    return ranked_spec(ranks, piece_list.required(recipe, len(ranks), "cl100k"), limits)


def ranked_spec(ranks: dict[str, int], recipe: Recipe, limits: Limits) -> Spec:
    """The Spec of ranked tokens, which are spelt in the byte alphabet."""
    if (byte := missing_byte(ranks)) is not None:
        reason = (
            f"no token is the single byte 0x{byte:02X}, so tiktoken fails on text that needs it."
        )
        raise Refusal("list-malformed", "", f"{reason} The file may be cut short.")
    spec = piece_list.frame(recipe, {"type": "BPE", "ignore_merges": True}, limits)
    assert isinstance(spec.model, BPE)
    added = piece_list.added_tokens(spec, recipe, ranks)
    vocab = piece_list.with_added(ranks, added)
    return replace(
        piece_list.byte_level(spec),
        model=replace(spec.model, vocab=vocab, merges=tuple(merges_of(ranks))),
        added_tokens=added,
        decoder=spec.decoder or ByteLevel(),
    )


def merges_of(ranks: dict[str, int]) -> list[Pair]:
    """The merge list that joins as tiktoken does."""
    return last_joins(sorted(ranks, key=ranks.__getitem__), by_product(ranks))


def missing_byte(tokens: Iterable[str]) -> int | None:
    """The first byte that text can hold and that is no token."""
    singles = {token for token in tokens if len(token) == 1}
    return next((byte for byte in UTF8_BYTES if ALPHABET[byte] not in singles), None)
