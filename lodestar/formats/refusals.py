"""How refusals are worded, waived and passed on."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.spec import Spec
from lodestar.spec.pipeline import written_cuts
from lodestar.spec.tool_models import ToolModel

# These can be waived only in the places where a reader says so.
_SELDOM_WAIVABLE = frozenset(
    {
        "added-token-ambiguous",
        "charsmap-invalid",
        "dropout-out-of-range",
        "fixed-length-zero",
        "gguf-invalid",
        "merge-malformed",
        "merge-part-not-in-vocab",
        "merge-result-not-in-vocab",
        "missing-field",
        "negative-number",
        "not-json",
        "not-one-character",
        "pattern-malformed",
        "pattern-unsupported",
        "recipe-mismatch",
        "sentencepiece-invalid",
        "unknown-component",
        "unknown-pre-tokenizer",
        "version-2-unsupported",
        "wrong-type",
    }
)
WAIVABLE = _SELDOM_WAIVABLE | frozenset(
    {
        "added-token-empty",
        "added-token-id-conflict",
        "byte-fallback-decoder",
        "byte-fallback-incomplete",
        "duplicate-id",
        "duplicate-key",
        "duplicate-piece",
        "empty-match-edit",
        "escape-declared-twice",
        "list-malformed",
        "merge-lacks-prefix",
        "saved-dropout",
        "special-id-not-in-vocab",
        "template-chain",
        "template-sequence-misused",
        "template-token-lengths",
        "template-token-undefined",
        "truncation-impossible",
        "unk-not-in-vocab",
        "unknown-field",
    }
)
_WITHOUT_WAIVER = """
    added-token-unusable byte-level-with-prefix config-invalid config-unsupported
    escape-sequence-shape escape-with-normalized-token file-too-large
    format-unfit gzip-invalid host-state id-too-large ids-not-kept metaspace-contradiction
    metaspace-split-on nesting-too-deep no-recipe no-source not-bpe not-unigram not-utf8
    not-wordpiece padding-too-long pattern-invalid pattern-too-long
    recipe-unused template-too-long text-not-well-formed
    token-too-long too-many-added-tokens too-many-merges too-many-patterns too-many-steps
    too-many-tokens unk-id-out-of-range unknown-option unknown-version
"""
REFUSALS = WAIVABLE.union(_WITHOUT_WAIVER.split())

ABSENT_BYTE = "an absent byte"
"""The unknown token of a rank file that lacks a byte. No list holds it, so encoding it fails."""

_REMEDY = "Write a .json file, which holds any tokenizer."
_SHIFTING = "If you accept that ids can change, "

Report = Callable[[Refusal], None]


class Unwaivable(Refusal):
    """A breach of a waivable rule, at a place where the oracle would not let it pass."""


class Tolerated(Refusal):
    """A breach that the format's own tool lets pass, of a rule that it mostly does not."""


def is_waivable(refusal: Refusal) -> bool:
    """Whether naming its rule in `allow` lifts this refusal."""
    if refusal.rule in _SELDOM_WAIVABLE:
        return isinstance(refusal, Tolerated)
    return refusal.rule in WAIVABLE and not isinstance(refusal, Unwaivable)


def waivers(allow: str | Iterable[str]) -> frozenset[str]:
    """The rules that `allow` names, all of which must be waivable."""
    names = frozenset([allow] if isinstance(allow, str) else allow)
    if others := names - WAIVABLE:
        raise ValueError(
            f"cannot allow {', '.join(sorted(map(show, others)))}: the rules that can be waived "
            f"are {', '.join(sorted(WAIVABLE))}."
        )
    return names


def raise_unless(allow: Collection[str]) -> Report:
    """A report that raises each refusal that is not waived."""
    names = waivers(allow)

    def report(refusal: Refusal) -> None:
        if not is_waivable(refusal):
            raise refusal
        if refusal.rule not in names:
            reason = noted(refusal.reason, f"To load it as it is, allow {refusal.rule}.")
            raise Refusal(refusal.rule, refusal.where, reason, refusal.source)

    return report


@contextmanager
def unwaivable_first(report: Report) -> Iterator[Report]:
    """A report that holds back a refusal which can be waived, in case one follows that cannot."""
    held: list[Refusal] = []

    def patient(refusal: Refusal) -> None:
        if not is_waivable(refusal):
            report(refusal)
        elif not held:
            try:
                report(refusal)
            except Refusal as raised:
                held.append(raised)

    yield patient
    if held:
        raise held[0]


def shifting(mend: str) -> str:
    """The advice of a mend that may not keep the oracle's ids. It ends a reason."""
    return f"{_SHIFTING}{mend}."


def noted(reason: str, note: str) -> str:
    """The reason with one more sentence, which goes before any mend that shifts ids."""
    before, opening, mend = reason.rpartition(_SHIFTING)
    return f"{before}{note} {opening}{mend}" if opening else f"{reason} {note}"


def raise_always(refusal: Refusal) -> None:
    """The report of a loader that takes no waivers."""
    raise refusal


def past_limit(rule: str, where: str, found: str, name: str, limit: int) -> Refusal:
    """The refusal for something that is past the field `name` of Limits."""
    return Refusal(
        rule, where, f"{found}, past the limit of {limit:,}. If you trust the file, raise {name}."
    )


def unfit(extension: str, where: str, fault: str) -> Refusal:
    """The refusal for a tokenizer that the format has no way to state."""
    return Refusal("format-unfit", where, f"a {extension} file cannot hold {fault}. {_REMEDY}")


def ids_not_kept(extension: str, cause: str, witness: str, ours: object, theirs: object) -> Refusal:
    """The refusal for a file that would encode `witness` to other ids."""
    found = f"{witness!r} gives {ours}, and would give {theirs}"
    reason = f"a {extension} file cannot keep the ids, as {cause}: {found}. {_REMEDY}"
    return Refusal("ids-not-kept", "", reason)


def appending(what: str) -> str:
    """How to give a model more tokens. Added tokens outside it are numbered from its size."""
    return (
        "list each added token in the model's vocabulary under its id, so that it does not move, "
        f"and then add {what} after the largest id"
    )


def check_writable(spec: Spec) -> None:
    """Refuse a tokenizer that only the file it came from can hold."""
    if isinstance(spec.model, ToolModel):
        reason = f"only its own {spec.model.own_format} file keeps this model's ids. Use that file."
        raise Refusal("ids-not-kept", "/model", reason)
    if spec.version == "1.0" and (written := written_cuts(spec)):
        reason = (
            f"no tokenizer.json cuts text as tiktoken does by {show(written[0].source)} "
            "with this recipe. Use the list and its recipe."
        )
        raise Refusal("ids-not-kept", "/pattern", reason)
    for alias in spec.aliases:
        reason = (
            f"{show(alias.content)} shares the id {alias.id} with another token, and a "
            "tokenizer.json would find only one of them. Use the rank file; or leave this token "
            "out of the recipe, which changes the ids of just the texts that spell it."
        )
        raise Refusal("ids-not-kept", "/added_tokens", reason)


def recipe_unused(what: str) -> Refusal:
    """The refusal for a recipe that would have no effect."""
    advice = "Leave out --pattern and --recipe (recipe=)."
    return Refusal("recipe-unused", "", f"{what} says itself how text is cut. {advice}")
