"""Writes the recipe that goes beside a piece list."""

import json
from collections.abc import Sequence

from lodestar.readers.recipe import VERSION
from lodestar.spec import AddedToken, Spec, pre_tokenizers
from lodestar.spec.common import Metaspace
from lodestar.writers.tokenizer_json import model_options, pipeline_blocks


def recipe_json(
    spec: Spec, size: int, *, pattern: str | None = None, scores: Sequence[float] | None = None
) -> bytes:
    """All of the spec but its `size` pieces. `pattern` states the split for tiktoken."""
    steps = pre_tokenizers.steps(spec.pre_tokenizer).values()
    markers = [step.replacement for step in steps if isinstance(step, Metaspace)]
    ids = {token.content: token.id for token in spec.added}
    plain = [AddedToken(ids[text], text, special=True) for text in sorted(ids, key=ids.__getitem__)]
    blocks = pipeline_blocks(spec)
    if list(spec.added_tokens) == plain:
        blocks["added_tokens"] = None
    fields = {
        "version": VERSION,
        "pre_tokenizer": blocks.pop("pre_tokenizer"),
        "pattern": pattern,
        "word_marker": next(iter(markers), None),
        "special_tokens": [text for text in ids if text in spec.special_contents],
        "special_ids": ids,
        **{name: block for name, block in blocks.items() if name != "version"},
        "model": model_options(spec.model),
        "size": size,
        "scores": scores,
    }
    return (json.dumps(fields, ensure_ascii=False, allow_nan=False, indent=2) + "\n").encode()
