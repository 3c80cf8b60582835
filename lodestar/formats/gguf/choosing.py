"""Which splitting a GGUF file of the model gpt2 gets: the one that it names, or the caller's."""

import warnings
from typing import Any

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.gguf.metadata import PREFIX
from lodestar.formats.gguf.splits import FAMILIES, NOT_BYTE_LEVEL, Preset
from lodestar.formats.interface import Input
from lodestar.formats.recipe import OfferedRecipe, Recipe
from lodestar.formats.refusals import Tolerated, recipe_unused
from lodestar.formats.splitting import isolating, named_steps
from lodestar.patterns import plain_name
from lodestar.spec.pre_tokenizers import Step

_PRE = f"{PREFIX}pre"


def under_stated_name(metadata: dict[str, Any], given: Input) -> tuple[dict[str, Any], Input]:
    """Where the caller's pattern is a name of llama.cpp's, the file as if it had that name."""
    recipe, found = given.recipe, metadata.get(_PRE)
    own = found.decode(errors="replace") if isinstance(found, bytes) else ""
    if recipe is None or metadata.get(f"{PREFIX}model") != b"gpt2" or own in NOT_BYTE_LEVEL:
        return metadata, given
    if isinstance(recipe, OfferedRecipe) and own in FAMILIES:
        raise recipe_unused(f"this gguf file, with the pre-tokenizer {own},")
    if recipe.pattern is None or vars(recipe) != vars(Recipe(recipe.pattern)):
        raise Refusal("recipe-mismatch", "", "a GGUF file takes a pattern alone. Give only that.")
    names = {plain_name(name): name for name in (*FAMILIES, *NOT_BYTE_LEVEL)}
    if (name := names.get(plain_name(recipe.pattern))) is None:
        return metadata, given
    if own in FAMILIES and FAMILIES[own] != FAMILIES.get(name):
        _warn_of_replacing(own)
    return metadata | {_PRE: name.encode()}, replace(given, recipe=None)


def cutting(name: str, given: Input) -> tuple[Preset, list[Step]]:
    """The defaults that come with the name, and its steps or those of the caller's pattern."""
    pattern = given.recipe.pattern if given.recipe else None
    if pattern is None and name not in FAMILIES:
        advice = (
            "State a known name that cuts alike, or the model's pattern, as in --pattern llama-bpe "
            "(recipe=Recipe('llama-bpe'))."
        )
        reason = unknown_name("pre", name, advice)
        given.report((Refusal if name else Tolerated)("unknown-pre-tokenizer", "", reason))
        name = "default"
    family = FAMILIES.get(name, Preset(()))
    own: list[Step] = list(map(isolating, family.patterns))
    if pattern is None:
        return family, own
    names = (f"or a known {_PRE}, such as llama-bpe",)
    steps = list(named_steps(pattern, given.limits, "pieces", own_names=names))
    if name in FAMILIES and steps != own:
        _warn_of_replacing(name)
    return family, steps


def unknown_name(key: str, name: str, advice: str) -> str:
    """The reason to refuse a file for the name under this key."""
    found = f"{PREFIX}{key} is {show(name) if name else 'absent'}"
    return f"{found}, so how text is cut is not known. {advice}"


def _warn_of_replacing(name: str) -> None:
    warnings.warn(
        f"the pattern replaces this GGUF file's own pre-tokenizer, {name}, so the ids may not "
        "be llama.cpp's. For those, leave the pattern out.",
        stacklevel=2,
    )
