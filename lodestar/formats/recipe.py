"""A recipe: all that a list of pieces leaves unsaid, and its file."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from lodestar._util.frozen import Frozen
from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.json_text import parse_json
from lodestar.formats.tokenizer_json.components import Block, field_names
from lodestar.formats.tokenizer_json.structure import wrong_type
from lodestar.limits import Limits
from lodestar.spec import AddedToken, Spec
from lodestar.spec.spelling import space_mark

VERSION = 1
SUFFIX = ".recipe.json"

_TYPES: dict[str, tuple[Any, str]] = {
    "pattern": (str, "a string"),
    "special_tokens": (list | tuple | Mapping, "a list, or an object from token to id"),
    "special_ids": (Mapping, "an object from token to id"),
    "pre_tokenizer": (str | dict, "a name or an object"),
    "word_marker": (str, "a string"),
    "model": (dict, "an object"),
    "size": (int, "an integer"),
    "scores": (list | tuple, "a list of numbers"),
}


class Recipe(Frozen):
    """How a piece list (a rank file, vocab.txt, a text .spm) cuts text, and its special tokens.

    `pattern` is a name such as `llama3`, or a regular expression in tiktoken's dialect.
    `special_tokens` maps each to its id; in a plain list, each keeps its id in the piece list or
    takes the lowest free one. `pre_tokenizer`, a name or an object, stands in the place of
    `pattern`. It and the fields from `normalizer` to `model` are written as in tokenizer.json.
    `size` is the number of pieces to expect, and `scores` a Unigram's scores in full precision.
    """

    pattern: str | None = None
    special_tokens: Mapping[str, int] | Sequence[str] = ()
    pre_tokenizer: str | Block | None = None
    word_marker: str | None = None
    normalizer: Block | None = None
    post_processor: Block | None = None
    decoder: Block | None = None
    added_tokens: list[Block] | None = None
    truncation: Block | None = None
    padding: Block | None = None
    model: Block | None = None
    size: int | None = None
    scores: Sequence[float] | None = None

    def __post_init__(self) -> None:
        _check_types(vars(self))
        tokens = self.special_tokens
        for at, token in enumerate(tokens):
            if not isinstance(token, str):
                raise wrong_type(token, "string", "special_tokens", at)
            if isinstance(tokens, Mapping) and type(tokens[token]) is not int:
                raise wrong_type(tokens[token], "integer", "special_tokens", token)
        for at, score in enumerate(self.scores or ()):
            if not isinstance(score, int | float):
                raise wrong_type(score, "number", "scores", at)


class OfferedRecipe(Recipe):
    """A recipe for several files, which one that names its own splitting declines."""


class StoredPattern(str):
    """A pattern from a recipe's file, where it drops what it does not match from any list."""


def parse_recipe(data: bytes, limits: Limits) -> Recipe:
    """The recipe in a file of ours, or of splintr's, which has no version."""
    fields, repeats = parse_json(data, limits)
    if not isinstance(fields, dict):
        raise wrong_type(fields, "object")
    if repeats:
        raise Refusal("duplicate-key", "", "an object has a key twice. Keep the one that you mean.")
    if (version := fields.pop("version", VERSION)) != VERSION:
        reason = f"found {show(version)}, and this lodestar reads recipes of version {VERSION}."
        raise Refusal("unknown-version", "/version", f"{reason} Upgrade lodestar.")
    known = [*field_names(Recipe), "special_ids"]
    if unknown := [name for name in fields if name not in known]:
        reason = f"a recipe has no such field. Its fields are version, {', '.join(known)}."
        raise Refusal("unknown-field", pointer(unknown[0]), reason)
    _check_types(fields)
    if fields.get("pre_tokenizer", "") is None and fields.get("pattern") is None:
        fields["pre_tokenizer"] = "none"
    for name in ("pattern", "pre_tokenizer"):
        if isinstance(fields.get(name), str):
            fields[name] = StoredPattern(fields[name])
    if ids := fields.pop("special_ids", None):
        fields["special_tokens"] = _with_ids(fields.get("special_tokens") or (), ids)
    if scores := fields.get("scores"):
        fields["scores"] = [float(item) if isinstance(item, bytes) else item for item in scores]
    return Recipe(**{name: value for name, value in fields.items() if value is not None})


def _check_types(fields: Mapping[str, object]) -> None:
    for name, (kinds, expected) in _TYPES.items():
        if fields.get(name) is not None and not isinstance(fields[name], kinds):
            reason = f"found {show(fields[name])} where {expected} belongs."
            raise Refusal("wrong-type", pointer(name), reason)


def _with_ids(tokens: Sequence[object], ids: dict[str, int]) -> dict[str, int]:
    for token in tokens:
        if not isinstance(token, str) or token not in ids:
            reason = f"the special token {show(token)} has no id here. Add it."
            raise Refusal("missing-field", "/special_ids", reason)
    return ids


def recipe_json(
    spec: Spec, size: int, *, pattern: str | None = None, scores: Sequence[float] | None = None
) -> bytes:
    """All of the spec but its `size` pieces. `pattern` states the split for tiktoken."""
    from lodestar.formats.tokenizer_json.writer import model_options, pipeline_blocks

    mark = space_mark(spec)
    ids = {token.content: token.id for token in spec.added}
    plain = [AddedToken(ids[text], text, special=True) for text in sorted(ids, key=ids.__getitem__)]
    blocks = pipeline_blocks(spec)
    if list(spec.added_tokens) == plain:
        blocks["added_tokens"] = None
    fields = {
        "version": VERSION,
        "pre_tokenizer": blocks.pop("pre_tokenizer"),
        "pattern": pattern,
        "word_marker": mark.text if mark and mark.metaspace else None,
        "special_tokens": [text for text in ids if text in spec.special_contents],
        "special_ids": ids,
        **{name: block for name, block in blocks.items() if name != "version"},
        "model": model_options(spec.model),
        "size": size,
        "scores": scores,
    }
    return (json.dumps(fields, ensure_ascii=False, allow_nan=False, indent=2) + "\n").encode()
