"""From two outcomes that disagree to a `Difference`."""

from collections.abc import Sequence

from lodestar.parity.cases import Case, Outcome
from lodestar.parity.reports import Difference
from lodestar.tokenizer import Tokenizer


def difference(
    case: Case,
    outcomes: tuple[Outcome, Outcome],
    field: str,
    stage: str,
    names: Sequence[Tokenizer],
) -> Difference:
    """`names` are the tokenizers that name each side's ids, where the side has not."""
    ours, theirs = (outcome.get(field) for outcome in outcomes)
    at = first_mismatch(ours or (), theirs or ())
    first, second = (
        None if field.startswith("decoded") else _token(outcome, at, tokenizer)
        for outcome, tokenizer in zip(outcomes, names, strict=True)
    )
    error = outcomes[0].get("error") or outcomes[1].get("error")
    special = case.add_special_tokens
    return Difference(
        case.text, ours, theirs, stage, field, special, case.pair, at, (first, second), error
    )


def first_mismatch(ours: Sequence[object], theirs: Sequence[object]) -> int:
    """The first index at which two sequences differ, or at which one has ended."""
    unequal = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(unequal, min(len(ours), len(theirs)))


def _token(outcome: Outcome, at: int, tokenizer: Tokenizer) -> str | None:
    ids, tokens = outcome.get("ids", ()), outcome.get("tokens", ())
    if at < len(tokens):
        return str(tokens[at])
    return tokenizer.id_to_token(ids[at]) if at < len(ids) and 0 <= ids[at] < 2**32 else None
