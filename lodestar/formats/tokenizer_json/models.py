"""Builds the model. Vocabulary and merges are checked in bulk; a fault is then looked for."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from operator import contains, itemgetter
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.entry_limits import count_faults
from lodestar.formats.refusals import appending
from lodestar.formats.tokenizer_json.components import Block, known_fields
from lodestar.formats.tokenizer_json.numbers import read_number, read_numbers
from lodestar.formats.tokenizer_json.structure import wrong_type
from lodestar.limits import Limits
from lodestar.spec.models import BPE, Model, Unigram, WordLevel, WordPiece
from lodestar.spec.vocab import Vocab

_COMMENT = "#version"
_BPE_ONLY = {"dropout", "end_of_word_suffix", "fuse_unk", "ignore_merges"}


def inferred_type(block: Block, version: str) -> str:
    """The type of a model that declares none."""
    if "merges" in block:
        return "BPE"
    if version == "2.0" and "continuing_subword_prefix" in block:
        return "WordPiece"
    if isinstance(block.get("vocab"), list):
        return "Unigram"
    if block.keys() >= {"continuing_subword_prefix", "max_input_chars_per_word"}:
        return "WordPiece"
    return "WordLevel" if "unk_token" in block and _BPE_ONLY.isdisjoint(block) else "BPE"


def comment_lines(block: Block) -> list[int]:
    """The places of the `#version` lines among merges that are written as strings."""
    merges = block["merges"] if block["type"] == "BPE" else ()
    if not merges or not _all_are(merges, str) or _COMMENT not in "".join(merges):
        return []
    return [at for at, line in enumerate(merges) if line.startswith(_COMMENT)]


def size_faults(block: Block, comments: list[int], limits: Limits) -> Iterator[Refusal]:
    """The faults in the number of a model's vocabulary entries and merges."""
    yield from count_faults("/model/vocab", len(block["vocab"]), limits)
    if block["type"] == "BPE":
        yield from count_faults("/model/merges", len(block["merges"]) - len(comments), limits)


def entry_faults(block: Block, comments: list[int]) -> Iterator[Refusal]:
    """The faults in their shape."""
    vocab = block["vocab"]
    yield from _piece_faults(vocab) if block["type"] == "Unigram" else id_faults(vocab)
    if block["type"] == "BPE":
        yield from merge_faults(block["merges"], comments)


def untyped_faults(block: Block) -> Iterator[Refusal]:
    """Why the oracle gives up on a well-shaped BPE with no type, and tries the next kinds."""
    if block["type"] != "BPE" or not isinstance(block.get("unk_token"), str):
        return
    if (dropout := block.get("dropout")) is not None and not 0 <= read_number(dropout) <= 1:
        reason = f"found {show(dropout)}, which is no probability. Correct it."
        yield Refusal("dropout-out-of-range", "/model/dropout", reason)
        return
    vocab, cut = block["vocab"], len((block.get("continuing_subword_prefix") or "").encode())
    for at, merge in enumerate(block["merges"]):
        if isinstance(merge, str) and merge.startswith(_COMMENT):
            continue
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        rest = right.encode()[cut:].decode(errors="ignore") if cut else right
        if left not in vocab or right not in vocab:
            rule, token = "merge-part-not-in-vocab", right if left in vocab else left
        elif cut and cut + len(rest.encode()) != len(right.encode()):
            return  # The oracle panics, as it does on a result that is longer than every token.
        elif (token := left + rest) in vocab:
            continue
        elif len(token.encode()) > max(map(len, map(str.encode, vocab))):
            return
        else:
            rule = "merge-result-not-in-vocab"
        reason = (
            f"the merge needs {show(token)}, which is not in the vocabulary. "
            f"To mend that, {appending('this one')}."
        )
        yield Refusal(rule, pointer("model", "merges", at), reason)
        return


def paired(merges: list[Any]) -> list[Any]:
    """Merges in both spellings, each as a list. The `#version` lines are left out."""
    lines = (merge for merge in merges if not str(merge).startswith(_COMMENT))
    return [merge.split(" ") if isinstance(merge, str) else merge for merge in lines]


def build_model(block: Block, comments: list[int]) -> Model:
    """The model of a block that has no fault. The block is used up, to free its memory early."""
    if block["type"] == "Unigram":
        return _unigram(block)
    block["vocab"] = Vocab(block["vocab"])
    if block["type"] != "BPE":
        kind = WordPiece if block["type"] == "WordPiece" else WordLevel
        return kind(**known_fields(kind, block))
    block["merges"] = _pairs(_without(block.pop("merges"), comments))
    if isinstance(block.get("dropout"), bytes | int):
        block["dropout"] = read_number(block["dropout"])
    return BPE(**known_fields(BPE, block))


def _all_are(values: Iterable[object], *kinds: type) -> bool:
    return set(kinds).issuperset(map(type, values))


def _are_pairs(entries: list[Any]) -> bool:
    return _all_are(entries, list, tuple) and {2}.issuperset(map(len, entries))


def _without(lines: list[Any], comments: list[int]) -> list[Any]:
    return [line for line in lines if not line.startswith(_COMMENT)] if comments else lines


def id_faults(vocab: Block) -> Iterator[Refusal]:
    """A refusal for each id that is no integer."""
    if not _all_are(vocab.values(), int):
        for token, token_id in vocab.items():
            if type(token_id) is not int:
                yield wrong_type(token_id, "integer", "model", "vocab", token)


def _piece_faults(entries: list[Any]) -> Iterator[Refusal]:
    if (
        _are_pairs(entries)
        and _all_are(map(itemgetter(0), entries), str)
        and _all_are(map(itemgetter(1), entries), bytes, int)
    ):
        return
    for at, entry in enumerate(entries):
        if not _are_pairs([entry]):
            yield wrong_type(entry, "a list of a piece and its score", "model", "vocab", at)
        elif type(entry[0]) is not str:
            yield wrong_type(entry[0], "string", "model", "vocab", at, 0)
        elif type(entry[1]) not in (bytes, int):
            yield wrong_type(entry[1], "number", "model", "vocab", at, 1)


def merge_faults(merges: list[Any], comments: list[int]) -> Iterator[Refusal]:
    """A refusal for each merge that has not two halves, or is not spelt as the first."""
    if _all_are(merges, str):
        lines = _without(merges, comments)
        if "".join(lines).count(" ") == len(lines) and all(map(contains, lines, repeat(" "))):
            return
    elif _are_pairs(merges) and _all_are(chain.from_iterable(merges), str):
        return
    as_strings = isinstance(merges[0], str)
    for at, merge in enumerate(merges):
        if isinstance(merge, str):
            if not as_strings or not (merge.count(" ") == 1 or merge.startswith(_COMMENT)):
                yield _malformed(merge, at)
        elif _are_pairs([merge]) and None in merge:
            yield wrong_type(None, "string", "model", "merges", at, merge.index(None))
        elif as_strings or not (_are_pairs([merge]) and _all_are(merge, str)):
            yield _malformed(merge, at)


def _malformed(merge: object, at: int) -> Refusal:
    return Refusal(
        "merge-malformed",
        pointer("model", "merges", at),
        f"found {show(merge)}, not two halves spelt like the first merge. Write every merge as a "
        "list of two strings, or every merge as one string with exactly one space.",
    )


def _pairs(merges: list[Any]) -> tuple[tuple[str, str], ...]:
    """Each batch replaces the entries that it is made from, so both are never held in full."""
    as_strings = bool(merges) and isinstance(merges[0], str)
    for start in range(0, len(merges), 4096):
        batch = slice(start, start + 4096)
        if as_strings:
            halves = iter(" ".join(merges[batch]).split(" "))
            merges[batch] = zip(halves, halves, strict=True)
        else:
            merges[batch] = map(tuple, merges[batch])
    return tuple(merges)


def _unigram(block: Block) -> Unigram:
    entries = block.pop("vocab")
    pieces, literals = tuple(map(itemgetter(0), entries)), tuple(map(itemgetter(1), entries))
    del entries
    scores = tuple(read_numbers(literals))
    if not all(map(math.isfinite, scores)):
        at = list(map(math.isfinite, scores)).index(False)
        raise wrong_type(literals[at], "numbers that fit a double", "model", "vocab", at, 1)
    return Unigram(pieces, scores, block.get("unk_id"), block.get("byte_fallback", False))
