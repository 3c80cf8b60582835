"""A tokenizer's components in a line each, for `inspect` and `diff`."""

import dataclasses
import hashlib
from typing import Any

from lodestar._util.printable import quoted
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers, processors
from lodestar.spec.common import Pattern
from lodestar.spec.models import TABLES
from lodestar.spec.views import is_byte_level


def family(spec: Spec) -> str:
    """The kind of model, and how it covers rare characters."""
    name = type(spec.model).__name__
    if is_byte_level(spec):
        return f"byte-level {name}"
    return f"{name} with byte fallback" if getattr(spec.model, "byte_fallback", False) else name


def pipeline(spec: Spec) -> dict[str, list[str]]:
    """Each stage's steps, in the order they run."""
    stages: dict[str, Any] = {
        "normalizer": normalizers.steps(spec.normalizer).values(),
        "pre_tokenizer": pre_tokenizers.steps(spec.pre_tokenizer).values(),
        "model": [spec.model],
        "truncation": [spec.truncation] if spec.truncation else [],
        "post_processor": processors.steps(spec.post_processor).values(),
        "padding": [spec.padding] if spec.padding else [],
        "decoder": decoders.steps(spec.decoder).values(),
    }
    return {stage: list(map(describe, steps)) for stage, steps in stages.items()}


def describe(value: Any) -> str:
    """A component, or the value of one of its fields, without vocabulary and merges."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            return quoted(value)
        case bytes():
            return f"{len(value):,} bytes, sha256 {hashlib.sha256(value).hexdigest()[:12]}"
        case tuple():
            return f"[{' '.join(map(describe, value))}]"
        case Pattern(text, is_regex):
            return f"/{text}/" if is_regex else quoted(text)
        case normalizers.NormalForm(form):
            return form
        case processors.SequenceItem(name, type_id):
            return f"${name}:{type_id}" if type_id else f"${name}"
        case processors.SpecialItem(name, type_id):
            return f"{name}:{type_id}" if type_id else name
        case processors.SpecialToken(key=key, ids=ids):
            return f"{key}={','.join(map(str, ids))}"
    if not dataclasses.is_dataclass(value):
        return str(value)
    listed = ", ".join(f"{name}={describe(each)}" for name, each in options(value).items())
    return type(value).__name__ + (f"({listed})" if listed else "")


def options(component: Any) -> dict[str, Any]:
    """A component's fields, without vocabulary and merges."""
    names = [field.name for field in dataclasses.fields(component)]
    return {name: getattr(component, name) for name in names if name not in TABLES}
