"""The rules of meaning: what a well-formed Spec must also satisfy before it may encode."""

from collections.abc import Collection, Iterator

from lodestar.errors import Refusal
from lodestar.formats.refusals import raise_unless
from lodestar.limits import Limits
from lodestar.oniguruma import shared_deadline
from lodestar.rules import added, finishing, model, steps
from lodestar.spec import Spec

__all__ = ["enforce", "violations"]


def violations(spec: Spec, limits: Limits | None = None) -> Iterator[Refusal]:
    """Every rule that the spec breaks, found as the iterator is read."""
    common = _common_violations(spec, limits or Limits())
    if spec.version != "2.0":
        return common
    from lodestar.rules import version_2

    return version_2.violations(spec, common)


def _common_violations(spec: Spec, limits: Limits) -> Iterator[Refusal]:
    yield from model.violations(spec.model, limits)
    can_normalize = True
    for refusal in steps.violations(spec, limits):
        can_run = refusal.rule in ("empty-match-edit", "pattern-unsupported")
        can_normalize &= can_run or not refusal.where.startswith("/normalizer")
        can_normalize &= refusal.rule != "too-many-patterns"
        yield refusal
    yield from added.violations(spec, limits)
    if can_normalize:
        with shared_deadline(sum(len(token.content) for token in spec.added_tokens)):
            refusals = list(added.normalized_violations(spec, limits))
        yield from refusals
    yield from finishing.violations(spec, limits)


def enforce(spec: Spec, limits: Limits | None = None, allow: Collection[str] = ()) -> None:
    """Raise the first violation that is not waived."""
    report = raise_unless(allow)
    for refusal in violations(spec, limits):
        report(refusal)
