"""Truncation, padding, dropout and the tokens at either end, as callers ask for them, in a spec."""

from collections.abc import Callable
from typing import Any, Literal

from lodestar._util.frozen import replace
from lodestar.checkpoint.roles import END_OF_TEXT, NAMES, token_for
from lodestar.checkpoint.side_files import SideFiles
from lodestar.errors import Refusal
from lodestar.limits import Limits
from lodestar.spec import Padding, Spec, Truncation
from lodestar.spec.models import BPE
from lodestar.spec.processors import (
    BertProcessing,
    RobertaProcessing,
    Sequence,
    SequenceItem,
    SpecialItem,
    SpecialToken,
    TemplateProcessing,
    added_count,
    steps,
)
from lodestar.spec.steps import ByteLevel
from lodestar.tokenizer.arguments import check_text, whole_number

_DIRECTIONS = {"right": "Right", "left": "Left"}
STRATEGIES = {
    "longest_first": "LongestFirst",
    "only_first": "OnlyFirst",
    "only_second": "OnlySecond",
}
_LONGEST = Limits().max_padding_length

End = Literal["bos", "eos"]
Items = tuple[SequenceItem | SpecialItem, ...]
_A = SequenceItem("A")
_BARE = TemplateProcessing((_A,), (_A, SequenceItem("B", 1)), ())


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
    if max_length < added or (spec.version == "1.0" and stride and stride >= max_length - added):
        raise Refusal(
            "truncation-impossible",
            "/truncation",
            f"max_length {max_length} has no room for {added} special tokens"
            + (f" and more than the stride of {stride}" if stride else "")
            + ". Raise max_length"
            + (" or lower the stride." if stride else "."),
        )
    from lodestar.formats.tokenizer_json.migration import stamped_truncation

    cut = Truncation(
        max_length,
        stride,
        _option(strategy, "strategy", STRATEGIES),
        _option(direction, "direction", _DIRECTIONS),
    )
    return stamped_truncation(cut, spec, spec.version)


def token_to_pad_with(
    spec: Spec, side_files: SideFiles, token: str | None = None, token_id: int | None = None
) -> tuple[str, int]:
    """The token to pad with and its id: the one that either names, or else the tokenizer's own."""
    if token_id is not None:
        token_id = whole_number(token_id, "pad_id")
        added = (each.content for each in spec.added if each.id == token_id)
        if (owner := next(added, spec.model.vocab.token(token_id))) is None:
            raise _no_such_pad(f"pad_id {token_id} belongs to no token", "/pad_id")
        if token is not None and _id_of(spec, check_text(token, "pad_token")) != token_id:
            raise ValueError(
                f"pad_id {token_id} is the token {owner!r}, but pad_token is {token!r}. "
                "Pass only the one that you mean."
            )
        return owner if token is None else token, token_id
    if token is not None:
        if (found := _id_of(spec, check_text(token, "pad_token"))) is None:
            raise _no_such_pad(f"pad_token {token!r} is not in the vocabulary", "/pad_token")
        return token, found
    if spec.padding:
        return spec.padding.pad_token, spec.padding.pad_id
    if own := token_for(spec, "pad", side_files):
        return own.content, own.id
    # A vocabulary may keep its pad token from being special, so that no text yields it.
    plain = next(filter(spec.model.vocab.__contains__, NAMES["pad"]), None)
    if plain and not side_files.stated("pad_token"):
        return plain, spec.model.vocab[plain]
    eos = token_for(spec, "eos", side_files)
    raise ValueError(
        "this tokenizer has no pad token. Name the token to pad with, as in "
        f"tok = tok.with_padding(pad_token={eos.content if eos else 'TOKEN'!r})"
    )


def _id_of(spec: Spec, token: str) -> int | None:
    added = (each.id for each in spec.added if each.content == token)
    return next(added, spec.model.vocab.get(token))


def _no_such_pad(fault: str, where: str) -> Refusal:
    reason = f"{fault}. Pass a token of the vocabulary to pad with."
    return Refusal("special-id-not-in-vocab", "/padding" + where, reason)


def padding(
    pad_token: str,
    pad_id: int,
    direction: str = "right",
    pad_type_id: int = 0,
    length: int | None = None,
    pad_to_multiple_of: int | None = None,
) -> Padding:
    """A padding of bounded length."""
    multiple = pad_to_multiple_of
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
        if max_length not in (None, asked):
            raise ValueError(f"truncation is {asked}, but max_length is {max_length}. Pass one.")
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


def call_padding(
    spec: Spec, side_files: SideFiles, asked: bool | int | str | None, limit: int | None
) -> Padding | None:
    """The padding of `tok(texts, padding=asked)`, where texts are truncated to `limit`."""
    if asked is False or asked is None:
        return None
    own = spec.padding or padding(*token_to_pad_with(spec, side_files))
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
    option: dict[str, Any] = {"unk_fallback": wanted}
    if not option.keys() <= spec.model.field_options.keys():
        raise ValueError(
            "unk_fallback is an option of grapheme vocabularies in akuru-token's format, not of "
            f"{type(spec.model).__name__}"
        )
    return replace(spec, model=replace(spec.model, **option))


def with_end(spec: Spec, side_files: SideFiles, end: End, wanted: bool | str) -> Spec:
    """The spec with a token at that end of each text: none, its own or the one named."""
    wanted = wanted if isinstance(wanted, str) else bool(wanted)
    chain = list(steps(spec.post_processor).values())
    inserting = [at for at, step in enumerate(chain) if not isinstance(step, ByteLevel)]
    if len(inserting) > 1:
        raise ValueError(f"add_{end} cannot rewrite a Sequence of post-processors that each insert")
    at = inserting[0] if inserting else len(chain)
    step = chain[at] if inserting else _BARE
    assert not isinstance(step, ByteLevel)
    template = step if isinstance(step, TemplateProcessing) else _as_template(step)
    rewritten = _rewrite(template, end, wanted, lambda: _token(spec, side_files, end, wanted))
    if rewritten == template:
        return spec
    chain[at : at + 1] = [rewritten]
    if isinstance(step, RobertaProcessing) and step.trim_offsets:
        chain.insert(at, ByteLevel(step.add_prefix_space, trim_offsets=True))
    spec = replace(spec, post_processor=chain[0] if len(chain) == 1 else Sequence(tuple(chain)))
    if cut := spec.truncation:  # With no room for the new token, it would stop cutting.
        cut = truncation(spec, cut.max_length, cut.stride, cut.strategy, cut.direction)
    return replace(spec, truncation=cut)


def _as_template(step: BertProcessing | RobertaProcessing) -> TemplateProcessing:
    cls, sep = SpecialItem(step.cls[0]), SpecialItem(step.sep[0])
    second: Items = (sep, SequenceItem("B"), sep)
    if isinstance(step, BertProcessing):
        second = (SequenceItem("B", 1), SpecialItem(sep.id, 1))
    tokens = tuple(_special(*token) for token in dict([step.cls, step.sep]).items())
    return TemplateProcessing((cls, _A, sep), (cls, _A, sep, *second), tokens)


def _special(content: str, token_id: int) -> SpecialToken:
    return SpecialToken(content, content, (token_id,), (content,))


def _rewrite(
    template: TemplateProcessing, end: End, wanted: bool | str, find: Callable[[], SpecialToken]
) -> TemplateProcessing:
    # Read backwards, the end of a text is its beginning.
    order = 1 if end == "bos" else -1
    single, pair = template.single[::order], template.pair[::order]
    first_text = next(at for at, item in enumerate(single) if isinstance(item, SequenceItem))
    old = [item.id for item in single[:first_text]]
    if wanted is True and old:
        return template
    tokens = {token.key: token for token in template.special_tokens}
    new = []
    if wanted is not False:
        token = find()
        tokens[token.key] = token
        new = [token.key]
    if new == old:
        return template
    single, pair = (_swap(items, old, new)[::order] for items in (single, pair))
    return TemplateProcessing(single, pair, tuple(tokens[key] for key in sorted(tokens)))


def _swap(items: Items, old: list[str], new: list[str]) -> Items:
    """The items with `new` in place of `old` ahead of each text."""
    result: list[SequenceItem | SpecialItem] = []
    for item in items:
        if isinstance(item, SequenceItem):
            ahead = [one.id for one in result[-len(old) :] if isinstance(one, SpecialItem)]
            if old and ahead == old:
                del result[-len(old) :]
            result += [SpecialItem(key, item.type_id) for key in new]
        result.append(item)
    return tuple(result)


def _token(spec: Spec, side_files: SideFiles, end: End, wanted: bool | str) -> SpecialToken:
    if isinstance(wanted, str):
        token_id = _id_of(spec, wanted)
        if token_id is None:
            raise ValueError(f"add_{end} names {wanted!r}, which is not in the vocabulary")
        return _special(wanted, token_id)
    token = token_for(spec, end, side_files) or token_for(
        spec, "cls" if end == "bos" else "sep", side_files
    )
    if token is None and (eos := token_for(spec, "eos", side_files)) and eos.content == END_OF_TEXT:
        token = eos  # GPT-2 and its heirs have one token for both ends.
    if token is None:
        raise ValueError(
            f"this tokenizer has no token that its configs or a customary name mark as {end}. "
            f'Name the token: add_{end}="TOKEN".'
        )
    return _special(token.content, token.id)
