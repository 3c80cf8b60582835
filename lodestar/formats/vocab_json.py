"""Reads vocab.json with merges.txt as a tokenizer: GPT-2's, unless a recipe says otherwise."""

from dataclasses import replace

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats import piece_list
from lodestar.formats.counts import check_count
from lodestar.formats.recipe import Recipe
from lodestar.limits import Limits
from lodestar.spec import Spec
from lodestar.spec.common import ByteLevel
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE
from lodestar.unicode.byte_alphabet import ALPHABET, from_alphabet


def read_vocab_json(
    vocab: dict[str, int], lines: dict[int, str], recipe: Recipe, limits: Limits
) -> Spec:
    """The two files name no special tokens, so there are none but the recipe's."""
    check_count("/model/vocab", len(vocab), limits)
    check_count("/model/merges", len(lines), limits)
    merges = tuple(_merge(number, line) for number, line in lines.items())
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
