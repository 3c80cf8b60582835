"""Rules about added tokens."""

from collections.abc import Iterator

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.entry_limits import count_faults
from lodestar.formats.refusals import Tolerated, Unwaivable, past_limit, shifting
from lodestar.limits import Limits
from lodestar.reference.normalizers import compile_normalizer, run_normalizer
from lodestar.reference.piece import Overgrown
from lodestar.rules.model import id_violations, length_violations, model_ids
from lodestar.spec import Spec
from lodestar.spec.pipeline import Alias

_STEPS_PER_TOKEN = 8
# In version 1.0, and in version 2.0.
_EFFECTS = {
    "added-token-empty": ("which makes tokenizers panic", "so it never matches"),
    "added-token-ambiguous": (
        "so which of them matches would vary",
        "so only the lower id matches",
    ),
}


def violations(spec: Spec, limits: Limits) -> Iterator[Refusal]:
    """Every rule that the added tokens break as they are written."""
    if not spec.added_tokens:
        return
    yield from count_faults("/added_tokens", len(spec.added_tokens), limits)
    given = {token.content: token.id for token in spec.added}
    taken = model_ids(spec.model)
    for at, token in enumerate(spec.added_tokens):
        where = f"/added_tokens/{at}"
        if not token.content:
            reason = "it is empty, and tokenizers would silently drop it. Remove the entry."
            yield Refusal("added-token-empty", f"{where}/content", reason)
            continue
        real_id, is_alias = given[token.content], isinstance(token, Alias)
        yield from length_violations(token.content, f"{where}/content", limits)
        yield from id_violations(max(token.id, real_id), f"{where}/id", limits)
        if token.id != real_id:
            fault = f"is written with id {show(token.id)}, but tokenizers would give it {real_id}"
            fault += ". Writing that id keeps the ids."
            yield _conflict(where, token.content, fault, "make the written ones count:")
        elif real_id in taken and token.content not in spec.model.vocab and not is_alias:
            fault = f"has id {real_id}, as does {show(spec.model.vocab.token(real_id))}"
            yield _conflict(where, token.content, f"{fault}.", "give it an id of its own, and")


def _conflict(where: str, content: str, fault: str, mend: str) -> Refusal:
    advice = shifting(f"{mend} list every added token in the model's vocabulary")
    reason = f"{show(content)} {fault} {advice}"
    return Refusal("added-token-id-conflict", f"{where}/id", reason)


def normalized_violations(spec: Spec, limits: Limits) -> Iterator[Refusal]:
    """Every rule that the added tokens break once a sound normalizer has run on them."""
    places = {token.content: at for at, token in enumerate(spec.added_tokens) if token.normalized}
    if not places or spec.normalizer is None:
        return
    steps = compile_normalizer(spec.normalizer)
    entries = [token.content for token in spec.added_tokens if token.normalized]
    if (work := len(steps) * len(entries)) > (most := _STEPS_PER_TOKEN * limits.max_added_tokens):
        found = f"normalizing the added tokens would take {work:,} steps"
        yield past_limit("too-many-steps", "/normalizer", found, "max_added_tokens", most)
        return
    whole = len("".join(entries).encode())
    owners: dict[str, str] = {}
    in_force = {token.content for token in spec.added if token.normalized}
    for content, at in places.items():
        where = f"/added_tokens/{at}/content"
        try:
            text = run_normalizer(steps, content, whole, spec.max_growth)
        except ValueError as error:
            reason = f"{show(content)} cannot be normalized: {error}."
            reason += " If you trust the file, raise max_growth." * isinstance(error, Overgrown)
            yield Refusal("added-token-unusable", where, reason)
            continue
        if content not in in_force:
            continue
        if not text:
            yield _unsought(
                "added-token-empty", where, f"{show(content)} normalizes to nothing", spec
            )
        elif too_long := next(length_violations(text, where, limits), None):
            yield too_long
        elif (owner := owners.setdefault(text, content)) != content:
            fault = f"{show(content)} normalizes as {show(owner)} does"
            yield _unsought("added-token-ambiguous", where, fault, spec)


def _unsought(rule: str, where: str, fault: str, spec: Spec) -> Refusal:
    old, new = _EFFECTS[rule]
    if spec.version == "2.0":
        return Tolerated(rule, where, f"{fault}, {new}.")
    return Unwaivable(rule, where, f"{fault}, {old}. {shifting('set normalized to false')}")
