"""`inspect`: what a tokenizer is made of."""

from typing import Any

from lodestar.parity.descriptions import pipeline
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
        "pipeline": pipeline(spec),
        "special_tokens": {
            token.content: token.id
            for token in spec.added
            if token.content in spec.special_contents
        },
    }


def family(spec: Spec) -> str:
    """The kind of model, and how it covers rare characters."""
    name = type(spec.model).__name__
    if is_byte_level(spec):
        return f"byte-level {name}"
    return f"{name} with byte fallback" if has_byte_fallback(spec.model) else name
