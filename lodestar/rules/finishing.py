"""Rules about post-processors, truncation and padding."""

from collections.abc import Iterator

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.refusals import past_limit, shifting
from lodestar.limits import Limits
from lodestar.rules.model import id_violations, model_ids
from lodestar.spec import Padding, Spec, Truncation
from lodestar.spec.pipeline import stored_ids
from lodestar.spec.processors import (
    SequenceItem,
    SpecialItem,
    Step,
    TemplateProcessing,
    added_count,
    steps,
)

_ALWAYS_ALLOWED = 4_096  # Inserted tokens, for those who set max_padding_length to forbid padding.


def violations(spec: Spec, limits: Limits) -> Iterator[Refusal]:
    """Every rule that the steps after the model break."""
    processors = steps(spec.post_processor)
    for where, step in processors.items():
        if isinstance(step, TemplateProcessing):
            yield from _template(step, where)
    yield from _chain(processors)
    yield from _output_size(processors, limits)
    yield from _special_ids(spec, limits)
    if spec.truncation:
        yield from _truncation(spec.truncation, added_count(processors.values(), is_pair=False))
    if spec.padding:
        yield from _padding(spec.padding, limits)


def _template(step: TemplateProcessing, where: str) -> Iterator[Refusal]:
    keys = {token.key for token in step.special_tokens}
    for name, items, texts in (("single", step.single, ["A"]), ("pair", step.pair, ["A", "B"])):
        for at, item in enumerate(items):
            if isinstance(item, SpecialItem) and item.id not in keys:
                yield Refusal(
                    "template-token-undefined",
                    f"{where}/{name}/{at}/SpecialToken/id",
                    f"{show(item.id)} is not in special_tokens, and tokenizers panics on it. "
                    "Define it there.",
                )
        named = sorted({item.id for item in items if isinstance(item, SequenceItem)})
        if named != texts:
            yield Refusal(
                "template-sequence-misused",
                f"{where}/{name}",
                f"the template names {' and '.join(named) or 'no text'}, so it would drop a text "
                f"or ask for one that is not there. {shifting('name ' + ' and '.join(texts))}",
            )
    for token in step.special_tokens:
        if len(token.ids) != len(token.tokens):
            yield Refusal(
                "template-token-lengths",
                where + pointer("special_tokens", token.key),
                f"there are {len(token.ids)} ids and {len(token.tokens)} tokens, so an encoding's "
                "lists would differ in length. List one token for each id, which keeps the ids.",
            )


def _chain(processors: dict[str, Step]) -> Iterator[Refusal]:
    """A template hands on one part per item, and takes one part or two."""
    parts = 1
    for where, step in processors.items():
        if not isinstance(step, TemplateProcessing):
            continue
        if parts > 2:
            yield Refusal(
                "template-chain",
                where,
                f"an earlier template hands this one {parts} parts for a single text, and "
                f"tokenizers panics on more than two. {shifting('write the two templates as one')}",
            )
            return
        parts = len(step.single if parts == 1 else step.pair)


def _output_size(processors: dict[str, Step], limits: Limits) -> Iterator[Refusal]:
    """Each place of a text copies it, and each place of a special token copies all its ids."""
    inserted, limit, most = 0, limits.max_padding_length, limits.max_growth
    for where, step in processors.items():
        if not isinstance(step, TemplateProcessing):
            continue
        sizes = {token.key: len(token.ids) for token in step.special_tokens}
        for name, items in (("single", step.single), ("pair", step.pair)):
            if (places := sum(isinstance(item, SequenceItem) for item in items)) > most:
                found = f"it has {places:,} places for a text"
                yield past_limit("template-too-long", f"{where}/{name}", found, "max_growth", most)
            size = sum(sizes.get(item.id, 0) for item in items if isinstance(item, SpecialItem))
            if (inserted := inserted + size) > max(limit, _ALWAYS_ALLOWED):
                found = f"the templates insert {inserted:,} tokens"
                yield past_limit("template-too-long", where, found, "max_padding_length", limit)
                return


def _special_ids(spec: Spec, limits: Limits) -> Iterator[Refusal]:
    inserted = {where: token_id for where, _, token_id in stored_ids(spec)}
    added = {token.id for token in spec.added}
    own = () if added.issuperset(inserted.values()) else model_ids(spec.model)
    for where, token_id in inserted.items():
        if token_id > limits.max_id:
            yield from id_violations(token_id, where, limits)
        elif token_id not in added and token_id not in own:
            yield Refusal(
                "special-id-not-in-vocab",
                where,
                f"no token has the id {token_id}, so it would be emitted and decode to nothing. "
                + shifting("write the id that the token has, or add the token"),
            )


def _truncation(truncation: Truncation, inserted: int) -> Iterator[Refusal]:
    room = truncation.max_length - inserted
    if room < 0:
        kept = "no text would be kept" if truncation.version == "2.0" else "nothing would be cut"
        fault = f"so {kept}. {shifting('raise max_length')}"
    elif truncation.version == "1.0" and truncation.stride >= max(room, 1):
        fault = f"so a stride of {truncation.stride} could never advance. "
        fault += f"Keep it below {max(room, 1)}, which keeps the ids."
    else:
        return
    yield Refusal(
        "truncation-impossible",
        "/truncation",
        f"max_length is {truncation.max_length} and special tokens take {inserted}, {fault}",
    )


def _padding(padding: Padding, limits: Limits) -> Iterator[Refusal]:
    limit = limits.max_padding_length
    lengths = {"strategy/Fixed": padding.length, "pad_to_multiple_of": padding.pad_to_multiple_of}
    for name, length in lengths.items():
        if length and length > limit:
            where, found = f"/padding/{name}", f"the length is {show(length)}"
            yield past_limit("padding-too-long", where, found, "max_padding_length", limit)
