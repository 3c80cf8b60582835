"""The bounds on an id and on a token, wherever they stand."""

from collections.abc import Container, Iterator

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.faults import past_limit
from lodestar.limits import Limits
from lodestar.spec.models import Model, Unigram


def id_violations(token_id: int, where: str, limits: Limits) -> Iterator[Refusal]:
    """The refusal, if one is due, for an id past the limit."""
    if token_id > limits.max_id:
        yield past_limit(
            "id-too-large", where, f"the id is {show(token_id)}", "max_id", limits.max_id
        )


def length_violations(token: str, where: str, limits: Limits) -> Iterator[Refusal]:
    """The refusal, if one is due, for a token past the limit."""
    if (size := len(token.encode())) > limits.max_token_length:
        found = f"the token {show(token)} has {size:,} bytes"
        yield past_limit(
            "token-too-long", where, found, "max_token_length", limits.max_token_length
        )


def model_ids(model: Model) -> Container[int]:
    """The ids of a model's own tokens."""
    if isinstance(model, Unigram):
        return range(len(model.pieces))
    ids = model.vocab.values()
    return range(len(ids)) if max(ids, default=-1) < len(ids) else set(ids)
