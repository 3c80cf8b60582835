"""Steps that add special tokens and set type ids."""

from collections.abc import Callable, Iterable
from typing import Literal

from lodestar._util.frozen import Frozen, replace
from lodestar.spec.steps import ByteLevel, opened


class BertProcessing(Frozen):
    """`cls A sep`, or `cls A sep B sep`. Each is a token and its id."""

    sep: tuple[str, int]
    cls: tuple[str, int]


class RobertaProcessing(Frozen):
    """`cls A sep`, or `cls A sep sep B sep`, with ByteLevel's trimming of offsets."""

    sep: tuple[str, int]
    cls: tuple[str, int]
    trim_offsets: bool
    add_prefix_space: bool


class SequenceItem(Frozen):
    """The place of the first or the second text in a template."""

    id: Literal["A", "B"]
    type_id: int = 0


class SpecialItem(Frozen):
    """The place of an entry of `special_tokens` in a template."""

    id: str
    type_id: int = 0


class SpecialToken(Frozen):
    """What a template inserts. Items refer to `key`; the oracle keeps `id` and never uses it."""

    key: str
    id: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]


class TemplateProcessing(Frozen):
    """A layout for one text and a layout for two."""

    single: tuple[SequenceItem | SpecialItem, ...]
    pair: tuple[SequenceItem | SpecialItem, ...]
    special_tokens: tuple[SpecialToken, ...]


class Sequence(Frozen):
    """Post-processors applied in order."""

    processors: tuple["Processor", ...]


Step = BertProcessing | RobertaProcessing | ByteLevel | TemplateProcessing
Processor = Step | Sequence
# From a stored token and its id to the id to store.
Restamp = Callable[[str, int], int]


def steps(processor: Processor | None) -> dict[str, Step]:
    """The steps in the order they run, by JSON pointer, with Sequences opened."""
    return opened(processor, "/post_processor", Sequence)


def added_count(steps: Iterable[Step], is_pair: bool) -> int:
    """How many tokens the steps say they insert, which is what truncation leaves room for."""
    count = 0
    for step in steps:
        match step:
            case BertProcessing():
                count += 3 if is_pair else 2
            case RobertaProcessing():
                count += 4 if is_pair else 2
            case TemplateProcessing():
                sizes = {token.key: len(token.ids) for token in step.special_tokens}
                items = step.pair if is_pair else step.single
                count += sum(sizes.get(i.id, 0) for i in items if isinstance(i, SpecialItem))
    return count


def restamped(step: Processor, restamp: Restamp) -> Processor:
    """The processor with other ids for the tokens that it inserts."""
    match step:
        case Sequence(members):
            return Sequence(tuple(restamped(member, restamp) for member in members))
        case BertProcessing(sep, cls) | RobertaProcessing(sep, cls):
            return replace(step, sep=(sep[0], restamp(*sep)), cls=(cls[0], restamp(*cls)))
        case TemplateProcessing(special_tokens=entries):
            changed = (replace(e, ids=tuple(map(restamp, e.tokens, e.ids))) for e in entries)
            return replace(step, special_tokens=tuple(changed))
    return step
