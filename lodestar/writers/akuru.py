"""Writes akuru-token's JSON, the one format that keeps the ids of a `GraphemeBPE`."""

import json
from dataclasses import fields
from typing import Any

from lodestar.errors import Refusal
from lodestar.readers.akuru import ATTRIBUTES, NAMES, OPTIONS, VERSION, akuru_spec
from lodestar.spec import Spec
from lodestar.spec.graphemes import BOS, EOS, GraphemeBPE
from lodestar.spec.models import has_dropout
from lodestar.spec.processors import SpecialItem, TemplateProcessing
from lodestar.unicode.syllables import UNICODE_VERSION


def to_akuru(spec: Spec, pretty: bool = False) -> str:
    """The file's text. It has our additions only where akuru's defaults do not hold."""
    model = spec.model
    if not isinstance(model, GraphemeBPE):
        remedy = "Train with `lodestar train grapheme --akuru`."
        reason = f"akuru-token starts from syllables and would give other ids. {remedy}"
        raise Refusal("format-unfit", "/model", reason)
    normalize, inserted = spec.normalizer is not None, _layout(spec)[0]
    add_bos, add_eos = SpecialItem(BOS) in inserted, SpecialItem(EOS) in inserted
    _check_holds(spec, akuru_spec(model, normalize, add_bos, add_eos))
    joins = {"touching_letters": model.touching_letters, "tamil_conjuncts": model.tamil_conjuncts}
    options = {"unk_fallback": model.unk_fallback, "add_bos": add_bos, "add_eos": add_eos}
    attributes = {name: on for name, on in joins.items() if on != ATTRIBUTES[name]}
    document: dict[str, Any] = {
        "pretokenizer": {
            "name": next(name for name, kind in NAMES.items() if kind == model.splitting),
            "attributes": {"normalize": normalize, **attributes},
        }
    }
    if attributes or options != OPTIONS:
        document["lodestar"] = {"version": VERSION, "unicode": UNICODE_VERSION, **options}
    document |= {"vocab": dict(model.vocab.items()), "merges": list(model.merges)}
    return json.dumps(document, ensure_ascii=False, indent=2 if pretty else None)


def _layout(spec: Spec) -> tuple[tuple[object, ...], ...]:
    """The post-processor's templates; empty ones if it inserts nothing."""
    step = spec.post_processor
    if not isinstance(step, TemplateProcessing):
        return ((), ()) if step is None else ((step,), ())
    return (step.single, step.pair) if len(step.single) > 1 else ((), ())


def _check_holds(spec: Spec, read_back: Spec) -> None:
    lost = [
        field.name
        for field in fields(Spec)
        if field.name != "post_processor"
        and getattr(spec, field.name) != getattr(read_back, field.name)
    ]
    lost += ["post_processor"] * (_layout(spec) != _layout(read_back))
    lost += ["dropout"] * has_dropout(spec.model)
    if lost:
        reason = (
            f"akuru-token's format, the only one that keeps these ids, has no place for this "
            f"{lost[0]}. Save the tokenizer without it, and set it after loading."
        )
        raise Refusal("format-unfit", "", reason)
