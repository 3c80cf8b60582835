"""`add_bos` and `add_eos`: rewriting what the post-processor puts at either end of a text."""

from dataclasses import replace
from typing import Literal

from lodestar.checkpoint.roles import token_for
from lodestar.spec import Spec
from lodestar.spec.common import ByteLevel
from lodestar.spec.processors import (
    BertProcessing,
    RobertaProcessing,
    Sequence,
    SequenceItem,
    SpecialItem,
    SpecialToken,
    TemplateProcessing,
    steps,
)

End = Literal["bos", "eos"]
Items = tuple[SequenceItem | SpecialItem, ...]

_A = SequenceItem("A")
_BARE = TemplateProcessing((_A,), (_A, SequenceItem("B", 1)), ())


def with_end(spec: Spec, end: End, wanted: bool | str) -> Spec:
    """The spec with a token at that end of each text: none, the customary one or the one named."""
    chain = list(steps(spec.post_processor).values())
    inserting = [at for at, step in enumerate(chain) if not isinstance(step, ByteLevel)]
    if len(inserting) > 1:
        raise ValueError(f"add_{end} cannot rewrite a Sequence of post-processors that each insert")
    at = inserting[0] if inserting else len(chain)
    step = chain[at] if inserting else _BARE
    assert not isinstance(step, ByteLevel)
    template = step if isinstance(step, TemplateProcessing) else _as_template(step)
    rewritten = _rewrite(spec, template, end, wanted)
    if rewritten == template:
        return spec
    chain[at : at + 1] = [rewritten]
    if isinstance(step, RobertaProcessing) and step.trim_offsets:
        chain.insert(at, ByteLevel(step.add_prefix_space, trim_offsets=True))
    return replace(spec, post_processor=chain[0] if len(chain) == 1 else Sequence(tuple(chain)))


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
    spec: Spec, template: TemplateProcessing, end: End, wanted: bool | str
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
        token = _token(spec, end, wanted)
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


def _token(spec: Spec, end: End, wanted: bool | str) -> SpecialToken:
    if isinstance(wanted, str):
        added = {token.content: token.id for token in spec.added}
        token_id = added.get(wanted, spec.model.vocab.get(wanted))
        if token_id is None:
            raise ValueError(f"add_{end} names {wanted!r}, which is not in the vocabulary")
        return _special(wanted, token_id)
    token = token_for(spec, end) or token_for(spec, "cls" if end == "bos" else "sep")
    if token is None and (eos := token_for(spec, "eos")) and eos.content == "<|endoftext|>":
        token = eos  # GPT-2 and its heirs have one token for both ends.
    if token is None:
        raise ValueError(
            f"this tokenizer has no special token with a customary name for {end}. "
            f'Name the token: add_{end}="TOKEN".'
        )
    return _special(token.content, token.id)
