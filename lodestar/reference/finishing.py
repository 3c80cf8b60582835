"""What follows the model: truncation, post-processing and padding, with every field written out."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import chain, groupby
from typing import Any, NamedTuple

from lodestar.oniguruma import Span
from lodestar.reference.interface import Tokens
from lodestar.reference.piece import trimmed
from lodestar.releases import Version
from lodestar.spec import Padding, Truncation, processors
from lodestar.spec.processors import (
    BertProcessing,
    Processor,
    RobertaProcessing,
    SequenceItem,
    TemplateProcessing,
)
from lodestar.spec.steps import ByteLevel


class PlainEncoding(NamedTuple):
    """Parallel lists; the positions of each text's tokens; the windows that truncation cut off."""

    ids: list[int]
    tokens: list[str]
    offsets: list[Span]
    word_ids: list[int | None]
    type_ids: list[int]
    special_tokens_mask: list[int]
    attention_mask: list[int]
    ranges: dict[int, range]
    overflowing: list["PlainEncoding"]

    @property
    def size(self) -> int:
        return len(self.ids)

    @property
    def columns(self) -> tuple[list[Any], ...]:
        return self[:-2]


COLUMNS = PlainEncoding._fields[:-2]


def of_text(text: Tokens, sequence: int) -> PlainEncoding:
    """The tokens of the first or the second text."""
    size = len(text.ids)
    masks = [sequence] * size, [0] * size, [1] * size
    return PlainEncoding(text.ids, text.tokens, text.offsets, [*text.word_ids], *masks, {}, [])


def _inserted(
    ids: Sequence[int], tokens: Sequence[str], type_id: int, attended: int = 1
) -> PlainEncoding:
    size = len(ids)
    masks = [type_id] * size, [1] * size, [attended] * size
    strings = [*tokens, *[""] * size][:size]  # A waived template may have too few, or too many.
    return PlainEncoding([*ids], strings, [(0, 0)] * size, [None] * size, *masks, {}, [])


def finish(
    texts: Sequence[Tokens],
    processor: Processor | None,
    truncation: Truncation | None,
    add_special_tokens: bool,
) -> PlainEncoding:
    """A text or a pair, truncated and post-processed."""
    parts = [of_text(text, at) for at, text in enumerate(texts)]
    if truncation:
        steps = processors.steps(processor).values() if add_special_tokens else ()
        added = processors.added_count(steps, is_pair=len(parts) == 2)
        kept = kept_lengths(truncation, added, [part.size for part in parts])
        parts = [_cut(part, keep, truncation) for part, keep in zip(parts, kept, strict=True)]
    return post_process(processor, parts, add_special_tokens, "1.0")


def kept_lengths(truncation: Truncation, added: int, lengths: Sequence[int]) -> Sequence[int]:
    """How many tokens each text keeps beside `added` special ones.

    If those do not fit, version 1.0 keeps all and version 2.0 none.
    """
    budget = truncation.max_length - added
    excess = sum(lengths) - budget
    if (budget < 0 and truncation.version == "1.0") or excess <= 0:
        return lengths
    if budget <= 0:
        return [0] * len(lengths)
    if truncation.strategy != "LongestFirst":
        kept = _take_from(int(truncation.strategy == "OnlySecond"), excess, lengths)
    else:
        kept = [budget] if len(lengths) == 1 else _share(budget, *lengths)
    for keep, length in zip(kept, lengths, strict=True):
        if 0 < keep < length and keep <= _stride(keep, truncation):
            raise ValueError(
                f"truncation leaves a text {keep} tokens, which is no more than the stride of "
                f"{truncation.stride}. Lower the stride or raise max_length."
            )
    return kept


def _stride(keep: int, truncation: Truncation) -> int:
    """Version 2.0 has no windows, and so no stride at which it fails."""
    is_ignored = truncation.version == "2.0" and keep <= truncation.stride
    return 0 if is_ignored else truncation.stride


def _take_from(which: int, excess: int, lengths: Sequence[int]) -> list[int]:
    if which == len(lengths):
        raise ValueError(
            "the text is too long, and truncation may cut only the second text of a pair. "
            "Pass a pair, or use the strategy 'longest_first'."
        )
    if lengths[which] <= excess:
        raise ValueError(
            f"truncation must cut {excess} tokens from the {('first', 'second')[which]} text, "
            f"which has {lengths[which]}. Raise max_length, or use the strategy 'longest_first'."
        )
    return [length - excess if at == which else length for at, length in enumerate(lengths)]


def _share(budget: int, first: int, second: int) -> list[int]:
    """The shorter text gets up to half. An odd token goes to the longer, or to the second."""
    shorter = min(first, second, budget // 2)
    return [budget - shorter, shorter] if first > second else [shorter, budget - shorter]


def window(length: int, keep: int, truncation: Truncation, number: int = 0) -> Span:
    """The tokens in one window of a text that keeps `keep` of `length`. Number 0 stays."""
    if keep == 0:
        return 0, length if number else 0
    start = number * (keep - _stride(keep, truncation))
    stop = min(start + keep, length)
    return (start, stop) if truncation.direction == "Right" else (length - stop, length - start)


def window_count(length: int, keep: int, truncation: Truncation) -> int:
    """How many windows the text makes, the one that stays included."""
    if keep in (0, length):
        return 1 if keep == length else 2
    stride = _stride(keep, truncation)
    return len(range(0, length - stride, keep - stride))


def _cut(part: PlainEncoding, keep: int, truncation: Truncation) -> PlainEncoding:
    windows = []
    for number in range(window_count(part.size, keep, truncation)):
        start, stop = window(part.size, keep, truncation, number)
        windows.append(_encoding([column[start:stop] for column in part.columns], {}))
    return windows[0]._replace(overflowing=windows[1:])


def post_process(
    processor: Processor | None,
    parts: list[PlainEncoding],
    add_special_tokens: bool,
    version: Version,
) -> PlainEncoding:
    """One text or two as one encoding. Each step maps parts to parts, joined only at the end.

    In version 1.0, windows miss a template's type ids, and with no processor their text's number.
    """
    if processor is None and version == "1.0":
        return parts[0] if len(parts) == 1 else _join(_each_numbered(parts))
    parts = [_throughout(part, partial(_numbered, at)) for at, part in enumerate(parts)]
    for step in processors.steps(processor).values():
        if isinstance(step, ByteLevel | RobertaProcessing) and step.trim_offsets:
            parts = [_throughout(part, partial(_trim, step.add_prefix_space)) for part in parts]
        match step:
            case ByteLevel():
                parts = _each_numbered(parts)
            case TemplateProcessing():
                parts = _template(step, parts, add_special_tokens, version)
            case _ if add_special_tokens:
                parts = [_throughout(p, partial(_enclose, step, at)) for at, p in enumerate(parts)]
            case RobertaProcessing():
                parts = [_typed(0, part) for part in parts]
    return _join(parts)


def _trim(add_prefix_space: bool, part: PlainEncoding) -> PlainEncoding:
    return part._replace(offsets=trimmed(part.offsets, part.tokens, add_prefix_space))


def _enclose(
    step: BertProcessing | RobertaProcessing, place: int, part: PlainEncoding
) -> PlainEncoding:
    """Put a token at either end. What an earlier step inserted now counts as text."""
    sequence, is_bert = min(place, 1), isinstance(step, BertProcessing)
    cls, sep = (
        _inserted([token_id], [token], sequence) for token, token_id in (step.cls, step.sep)
    )
    before = [cls] if sequence == 0 else [] if is_bert else [sep]
    inner = part._replace(special_tokens_mask=[0] * part.size)
    ranges = {sequence: range(len(before), len(before) + part.size)}
    whole = _end_to_end([*before, inner, sep])._replace(ranges=ranges)
    return whole if is_bert else _typed(0, whole)


def _template(
    step: TemplateProcessing, parts: list[PlainEncoding], add_special_tokens: bool, version: Version
) -> list[PlainEncoding]:
    if len(parts) not in (1, 2):
        raise ValueError(
            f"a template of the post-processor is handed {len(parts)} parts by an earlier one, "
            "and has a layout for one or two only. Keep a single template in the Sequence."
        )
    specials = {token.key: token for token in step.special_tokens}
    placed = []
    for item in step.single if len(parts) == 1 else step.pair:
        if item.id == "B" and len(parts) == 1 and isinstance(item, SequenceItem):
            raise ValueError("the template for one text asks for a second: encode a pair")
        if isinstance(item, SequenceItem):
            sequence = int(item.id == "B")
            part, typed = parts[sequence], partial(_typed, item.type_id)
            part = typed(part) if version == "1.0" else _throughout(part, typed)
            placed.append(_numbered(sequence, part))
        elif add_special_tokens and item.id not in specials:
            raise ValueError(
                f"the template inserts {item.id!r}, which its special_tokens do not define. "
                "Define it there, or encode without special tokens."
            )
        elif add_special_tokens:
            placed.append(_inserted(specials[item.id].ids, specials[item.id].tokens, item.type_id))
    return placed


def padded_length(padding: Padding, lengths: Iterable[int]) -> int:
    """The length that a batch with these lengths is padded to."""
    target = max(lengths, default=0) if padding.length is None else padding.length
    return target + -target % (padding.pad_to_multiple_of or 1)


def pad(batch: Sequence[PlainEncoding], padding: Padding) -> list[PlainEncoding]:
    """The encodings and their windows, filled up to one length."""
    target = padded_length(padding, [part.size for part in batch])

    def fill(part: PlainEncoding) -> PlainEncoding:
        both = [part, filler(padding, target - part.size)]
        return _end_to_end(both if padding.direction == "Right" else both[::-1])

    return [_throughout(part, fill) for part in batch]


def filler(padding: Padding, size: int) -> PlainEncoding:
    """That many tokens of padding."""
    ids, tokens = [padding.pad_id] * size, [padding.pad_token] * size
    return _inserted(ids, tokens, padding.pad_type_id, attended=0)


def _typed(type_id: int, part: PlainEncoding) -> PlainEncoding:
    return part._replace(type_ids=[type_id] * part.size)


def _numbered(sequence: int, part: PlainEncoding) -> PlainEncoding:
    """Marked as text number `sequence`, on top of any earlier mark."""
    return part._replace(ranges=part.ranges | {sequence: range(part.size)})


def _each_numbered(parts: list[PlainEncoding]) -> list[PlainEncoding]:
    return [_numbered(at, part) for at, part in enumerate(parts)]


def _throughout(
    part: PlainEncoding, edit: Callable[[PlainEncoding], PlainEncoding]
) -> PlainEncoding:
    """With an edit made to the part and to each of its windows. Other edits miss the windows."""
    return edit(part)._replace(overflowing=[_throughout(one, edit) for one in part.overflowing])


def _join(parts: Iterable[PlainEncoding]) -> PlainEncoding:
    """The parts end to end. Those with no windows join first, so a long template stays linear."""
    groups: list[PlainEncoding] = []
    for overflows, group in groupby(parts, lambda part: bool(part.overflowing)):
        members = list(group)
        groups += members if overflows else [_end_to_end(members)]
    return reduce(_merge, groups) if groups else _inserted([], [], 0)


def _merge(left: PlainEncoding, right: PlainEncoding) -> PlainEncoding:
    """The windows are every other choice of one window from each side."""
    choices = [(one, other) for one in left.overflowing for other in (right, *right.overflowing)]
    choices += [(left, other) for other in right.overflowing]
    merged = _end_to_end([left, right])
    merged.overflowing.extend(_merge(*choice) for choice in choices)
    return merged


def _end_to_end(parts: Sequence[PlainEncoding]) -> PlainEncoding:
    ranges, size = {}, 0
    for part in parts:
        for sequence, span in part.ranges.items():
            ranges[sequence] = range(span.start + size, span.stop + size)
        size += part.size
    columns = zip(*[part.columns for part in parts], strict=True)
    return _encoding([[*chain(*column)] for column in columns], ranges)


def _encoding(columns: list[list[Any]], ranges: dict[int, range]) -> PlainEncoding:
    return PlainEncoding._make([*columns, ranges, []])
