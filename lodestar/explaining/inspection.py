"""`inspect`: what a tokenizer is made of."""

from typing import Any

from lodestar.formats.tokenizer_json.v2_json import piece_block
from lodestar.formats.tokenizer_json.v2_layout import unfolded
from lodestar.parity.descriptions import describe, pipeline
from lodestar.spec import Spec
from lodestar.spec.models import BPE, has_byte_fallback
from lodestar.spec.pipeline import is_byte_level
from lodestar.tokenizer import Tokenizer


def facts(tokenizer: Tokenizer) -> dict[str, Any]:
    """The family, version, engine, sizes, steps and special tokens, as `--json` prints them."""
    spec = tokenizer.spec
    return {
        "family": family(spec),
        "version": spec.version,
        "engine": tokenizer.engine,
        "vocab_size": tokenizer.vocab_size,
        "merges": len(spec.model.merges) if isinstance(spec.model, BPE) else 0,
        "added_tokens": len(spec.added),
        "pipeline": _steps(spec),
        "special_tokens": {
            token.content: token.id
            for token in spec.added
            if token.content in spec.special_contents
        },
    }


def _steps(spec: Spec) -> dict[str, list[str]]:
    """Each stage's steps, as the spec's version lays them out."""
    stages = pipeline(spec)
    if spec.version == "1.0":
        return stages
    slots, pieces = unfolded(spec), []
    if block := piece_block(slots.piece):
        name = block.pop("type")
        listed = ", ".join(f"{key}={describe(value)}" for key, value in block.items())
        pieces.append(f"{name}({listed})" if listed else name)
    first = {"normalizer": stages["normalizer"], "piece_normalizer": pieces}
    return first | stages | {"pre_tokenizer": list(map(describe, slots.cuts))}


def family(spec: Spec) -> str:
    """The kind of model, and how it covers rare characters."""
    name = type(spec.model).__name__
    if is_byte_level(spec):
        return f"byte-level {name}"
    return f"{name} with byte fallback" if has_byte_fallback(spec.model) else name
