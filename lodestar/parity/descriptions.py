"""A tokenizer's components in a line each, and how those of two tokenizers differ."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from lodestar._util.printable import quoted
from lodestar.parity.merges import MergeChanges
from lodestar.spec import AddedToken, Spec, decoders, normalizers, pre_tokenizers, processors
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE, TABLES, Unigram
from lodestar.spec.steps import Pattern, Written

_LISTED = 5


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
        case Pattern(written=Written(text)):
            return f"/{text}/"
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
    """A component's fields, without vocabulary and merges, or the version that the spec has."""
    names = [field.name for field in dataclasses.fields(component)]
    return {name: getattr(component, name) for name in names if name not in (*TABLES, "version")}


def changes(a: Spec, b: Spec) -> list[str]:
    """A line per change from `a` to `b`, each beginning with its stage."""
    found = [f"version: {a.version} becomes {b.version}"] * (a.version != b.version)
    if a.roles != b.roles:
        found.append(f"role_to_token: {dict(a.roles)} becomes {dict(b.roles)}")
    found += [f"added_tokens: {line}" for line in _added_changes(a, b)]
    steps_a, steps_b = pipeline(a), pipeline(b)
    for stage in steps_a:
        if stage == "model":
            found += [f"model: {line}" for line in _model_changes(a, b)]
        elif steps_a[stage] != steps_b[stage]:
            found.append(f"{stage}: {_step_change(steps_a[stage], steps_b[stage])}")
        elif a.version == b.version and getattr(a, stage) != getattr(b, stage):
            found.append(f"{stage}: the same steps, written in another way")
    return found


def _step_change(before: list[str], after: list[str]) -> str:
    gone = [step for step in before if step not in after]
    new = [step for step in after if step not in before]
    if gone and new:
        return f"{', '.join(gone)} becomes {', '.join(new)}"
    if gone or new:
        verb = "is" if len(gone or new) == 1 else "are"
        return f"{', '.join(gone or new)} {verb} {'removed' if gone else 'added'}"
    return f"{', '.join(before)} becomes {', '.join(after)}"


def _counted(noun: str, verb: str, items: Sequence[Any], show: Any) -> Iterator[str]:
    if items:
        more = f", and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
        counted = f"{len(items):,} {noun}{'s' * (len(items) > 1)}"
        yield f"{counted} {verb}: {', '.join(map(show, items[:_LISTED]))}{more}"


def _field_changes(a: object, b: object) -> Iterator[str]:
    after = options(b)
    for name, value in options(a).items():
        if value != after[name]:
            yield f"{name} {describe(value)} becomes {describe(after[name])}"


def _added_changes(a: Spec, b: Spec) -> Iterator[str]:
    before, after = ({token.content: token for token in spec.added} for spec in (a, b))

    def named(token: AddedToken) -> str:
        return f"{quoted(token.content, 40)} ({token.id})"

    def altered(token: AddedToken) -> str:
        flags = " and ".join(_field_changes(token, after[token.content]))
        return f"{quoted(token.content, 40)} {flags}"

    yield from _counted("token", "removed", [t for t in a.added if t.content not in after], named)
    yield from _counted("token", "added", [t for t in b.added if t.content not in before], named)
    kept = [token for token in a.added if after.get(token.content, token) != token]
    yield from _counted("token", "changed", kept, altered)
    if before == after and a.added_tokens != b.added_tokens:
        yield "the same tokens, listed in another way"


def _model_changes(first: Spec, second: Spec) -> Iterator[str]:
    a, b = first.model, second.model
    if type(a) is not type(b):
        yield f"{type(a).__name__} becomes {type(b).__name__}"
    else:
        yield from _field_changes(a, b)
    if a.vocab != b.vocab:
        before, after = dict(a.vocab.items()), dict(b.vocab.items())
        for verb, own, other in (("removed", before, after), ("added", after, before)):
            only = [item for item in own.items() if item[0] not in other]
            yield from _counted("token", verb, only, lambda t: f"{quoted(t[0], 40)} ({t[1]})")
        renumbered = [token for token, old in before.items() if after.get(token, old) != old]
        yield from _counted(
            "id", "changed", renumbered, lambda t: f"{quoted(t, 40)} {before[t]} becomes {after[t]}"
        )
    if isinstance(a, Unigram) and isinstance(b, Unigram):
        yield from _counted("score", "changed", rescored(a, b), quoted)
    if isinstance(a, BPE) and isinstance(b, BPE) and a.merges != b.merges:
        yield from _merge_changes(a, b)


def rescored(a: Unigram, b: Unigram) -> list[str]:
    """The pieces that both have, with different scores."""
    after = dict(zip(b.pieces, b.scores, strict=True))
    scored = zip(a.pieces, a.scores, strict=True)
    return [piece for piece, score in scored if after.get(piece, score) != score]


def _merge_changes(a: BPE, b: BPE) -> Iterator[str]:
    before, after = (dict(zip(m.merges, range(len(m.merges)), strict=True)) for m in (a, b))
    found = MergeChanges(before, after)

    def named(pair: Pair) -> str:
        ranks = " becomes ".join(str(side[pair]) for side in (before, after) if pair in side)
        return f"{quoted(pair[0], 40)} + {quoted(pair[1], 40)} (rank {ranks})"

    yield from _counted("merge", "removed", found.removed, named)
    yield from _counted("merge", "added", found.added, named)
    yield from _counted("merge", "moved", found.moved, named)
    if not (found.removed or found.added or found.moved):
        yield "the same merges, repeated in another way"
