"""Reads vocab.json with merges.txt as a tokenizer: GPT-2's, unless a recipe says otherwise."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats import piece_list
from lodestar.formats.counts import PARSED_FIRST, check_count, count_faults
from lodestar.formats.inputs import File, Input, naming
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.recipe import Recipe
from lodestar.formats.tokenizer_json.models import id_faults
from lodestar.formats.tokenizer_json.structure import duplicate_keys, wrong_type
from lodestar.limits import Limits
from lodestar.spec import Spec
from lodestar.spec.common import ByteLevel
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE
from lodestar.unicode.byte_alphabet import ALPHABET, from_alphabet

# Words may have been added to a vocabulary. So many, and so large a share, point to lost merges.
_MANY_UNMADE, _LARGE_SHARE = 100, 0.5
_LONGEST_TRIED = 32


def read(given: Input) -> Spec:
    """The two files name no special tokens, so there are none but the recipe's."""
    assert given.partner is not None, "the other half has been fetched"
    recipe, limits = given.recipe or Recipe(), given.limits
    halves = sorted([given.file, given.partner], key=lambda f: f.file_name[-5:].lower() != ".json")
    ignore_merges = bool((recipe.model or {}).get("ignore_merges"))
    vocab, lines = read_halves(halves[0], halves[1], limits, ignore_merges=ignore_merges)
    check_count("/model/vocab", len(vocab), limits)
    check_count("/model/merges", len(lines), limits)
    merges = merge_pairs(lines)
    is_bytes = _is_byte_level(vocab, merges)
    has_suffix = any(right.endswith("</w>") for _, right in merges)
    if is_bytes and not has_suffix and recipe.pattern is None:
        recipe = replace(recipe, pattern="gpt2")
    recipe = piece_list.required(recipe, len(vocab), "whitespace")
    options = {"type": "BPE", "end_of_word_suffix": "</w>" if has_suffix else None}
    spec = piece_list.frame(recipe, options, limits)
    assert isinstance(spec.model, BPE)
    added = piece_list.added_tokens(spec, recipe, vocab)
    model = replace(spec.model, vocab=piece_list.with_added(vocab, added), merges=merges)
    spec = replace(spec, model=model, added_tokens=added)
    if is_bytes:
        return replace(piece_list.byte_level(spec), decoder=spec.decoder or ByteLevel())
    return spec


def _merge(number: int, line: str) -> Pair:
    left, _, right = line.partition(" ")
    if not left or not right or " " in right:
        found = f"line {number} of the merges is {show(line)}"
        raise Refusal("merge-malformed", "", f"{found}. Write two tokens with one space between.")
    return left, right


def _is_byte_level(vocab: dict[str, int], merges: tuple[Pair, ...]) -> bool:
    spelling = from_alphabet("".join(map("".join, merges)))
    return spelling is not None and " " not in vocab and ALPHABET[ord(" ")] in vocab


def read_halves(
    vocab_json: File, merges_txt: File, limits: Limits, *, ignore_merges: bool = False
) -> tuple[dict[str, int], dict[int, str]]:
    """The vocabulary, and the merges by line number. A refusal names the file that is at fault."""
    with naming(vocab_json.name):
        vocab = _read_vocab(vocab_json, limits)
    with naming(merges_txt.name):
        lines = merge_lines(merges_txt.data, limits)
        if not ignore_merges:
            check_whole(merges_txt.data, len(lines), vocab)
    return vocab, lines


def merge_pairs(lines: Mapping[int, str]) -> tuple[Pair, ...]:
    """The two tokens on each line."""
    return tuple(_merge(number, line) for number, line in lines.items())


def _read_vocab(file: File, limits: Limits) -> dict[str, Any]:
    """The entries of a vocab.json, with refusals placed as they would be in a tokenizer.json."""
    vocab, repeats = file.json(limits)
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
