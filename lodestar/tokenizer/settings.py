"""Truncation, padding and dropout as callers ask for them, checked and turned into a spec."""

from dataclasses import replace
from typing import Any

from lodestar.checkpoint.roles import token_for
from lodestar.errors import Refusal
from lodestar.limits import Limits
from lodestar.spec import Padding, Spec, Truncation
from lodestar.spec.graphemes import GraphemeBPE
from lodestar.spec.models import BPE
from lodestar.spec.processors import added_count, steps
from lodestar.tokenizer.arguments import check_text, check_well_formed, whole_number

_DIRECTIONS = {"right": "Right", "left": "Left"}
STRATEGIES = {
    "longest_first": "LongestFirst",
    "only_first": "OnlyFirst",
    "only_second": "OnlySecond",
}
_LONGEST = Limits().max_padding_length


def _option(value: object, name: str, options: dict[str, str]) -> Any:
    """The file's spelling of an option, given that or the spelling of the oracle's Python API."""
    for spellings in options.items():
        if value in spellings:
            return spellings[1]
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def truncation(
    spec: Spec,
    max_length: int,
    stride: int,
    strategy: str,
    direction: str,
    add_special_tokens: bool = True,
) -> Truncation:
    """A truncation that can be carried out on a single text."""
    max_length, stride = whole_number(max_length, "max_length"), whole_number(stride, "stride")
    inserting = list(steps(spec.post_processor).values()) if add_special_tokens else []
    added = added_count(inserting, is_pair=False)
    if max_length < added or (stride and stride >= max_length - added):
        raise Refusal(
            "truncation-impossible",
            "/truncation",
            f"max_length {max_length} has no room for {added} special tokens"
            + (f" and more than the stride of {stride}" if stride else "")
            + ". Raise max_length"
            + (" or lower the stride." if stride else "."),
        )
    return Truncation(
        max_length,
        stride,
        _option(strategy, "strategy", STRATEGIES),
        _option(direction, "direction", _DIRECTIONS),
    )


def padding(
    spec: Spec,
    direction: str,
    pad_id: int,
    pad_type_id: int,
    pad_token: str,
    length: int | None,
    multiple: int | None,
) -> Padding:
    """A padding of bounded length, with an id of the vocabulary."""
    pad_id = whole_number(pad_id, "pad_id")
    if pad_id not in spec.model.vocab.values() and all(pad_id != one.id for one in spec.added):
        raise Refusal(
            "special-id-not-in-vocab",
            "/padding/pad_id",
            f"pad_id {pad_id} belongs to no token. Pass the id of a token to pad with.",
        )
    check_well_formed(check_text(pad_token, "pad_token"), "pad_token")
    return Padding(
        None if length is None else _padding_length(length, "length", "/strategy/Fixed"),
        _option(direction, "direction", _DIRECTIONS),
        None
        if multiple is None
        else _padding_length(multiple, "pad_to_multiple_of", "/pad_to_multiple_of"),
        pad_id,
        whole_number(pad_type_id, "pad_type_id", most=2**32 - 1),
        pad_token,
    )


def _padding_length(value: object, name: str, where: str) -> int:
    length = whole_number(value, name)
    if length > _LONGEST:
        reason = f"{name} is {length:,}, past the limit of {_LONGEST:,}. Pad to less."
        raise Refusal("padding-too-long", "/padding" + where, reason)
    return length


def call_truncation(
    spec: Spec, asked: bool | int | str | None, max_length: int | None, add_special_tokens: bool
) -> Truncation | None:
    """The truncation of `tok(texts, truncation=asked, max_length=...)`."""
    if asked is False:
        return None
    if not (asked is None or asked is True or isinstance(asked, str)):
        max_length = asked
    if max_length is None:
        if asked is None:
            return spec.truncation
        if spec.truncation is None:
            raise ValueError("this tokenizer has no length to truncate to: pass truncation=LENGTH")
        max_length = spec.truncation.max_length
    own = spec.truncation or Truncation(0)
    strategy = asked if isinstance(asked, str) else own.strategy
    return truncation(spec, max_length, 0, strategy, own.direction, add_special_tokens)


def call_padding(spec: Spec, asked: bool | int | str | None, limit: int | None) -> Padding | None:
    """The padding of `tok(texts, padding=asked)`, where texts are truncated to `limit`."""
    if asked is False or asked is None:
        return None
    own = spec.padding
    if own is None:
        token = token_for(spec, "pad") or token_for(spec, "eos")
        own = Padding(pad_id=token.id, pad_token=token.content) if token else Padding()
    if asked is True or asked == "longest":
        return replace(own, length=None)
    length: object = asked
    if asked == "max_length":
        length = own.length if limit is None else limit
        if length is None:
            raise ValueError("this tokenizer has no length to pad to: pass padding=LENGTH")
    elif isinstance(asked, str):
        raise ValueError(f"padding must be a bool, a length, 'longest' or 'max_length': {asked!r}")
    return replace(own, length=_padding_length(length, "padding", "/strategy/Fixed"))


def with_dropout(spec: Spec, p: float | None) -> Spec:
    """The spec with BPE dropout set; 0 and None switch it off."""
    if not isinstance(spec.model, BPE):
        raise ValueError(f"dropout skips merges, and a {type(spec.model).__name__} model has none")
    if p is not None and not 0 <= p <= 1:
        reason = f"dropout is {p}, which is not a probability. Pass a number from 0 to 1."
        raise Refusal("dropout-out-of-range", "/model/dropout", reason)
    if (p or None) == (spec.model.dropout or None):
        return spec
    return replace(spec, model=replace(spec.model, dropout=float(p) if p else None))


def with_unk_fallback(spec: Spec, wanted: bool) -> Spec:
    """The spec that spells an unseen syllable in code points, or makes it one unknown token."""
    if not isinstance(spec.model, GraphemeBPE):
        raise ValueError(
            "unk_fallback is an option of grapheme vocabularies in akuru-token's format, not of "
            f"{type(spec.model).__name__}"
        )
    return replace(spec, model=replace(spec.model, unk_fallback=wanted))
