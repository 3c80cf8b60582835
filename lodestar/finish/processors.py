"""The post-processors. Each maps a list of parts to a list of parts, joined only at the end."""

from collections.abc import Sequence
from functools import partial

from lodestar.finish.parts import Part, Run, join
from lodestar.finish.sources import Inserted
from lodestar.finish.trimming import Trim
from lodestar.spec.common import ByteLevel
from lodestar.spec.processors import (
    BertProcessing,
    RobertaProcessing,
    SequenceItem,
    Step,
    TemplateProcessing,
)


def process(steps: Sequence[Step] | None, parts: list[Part], add_special_tokens: bool) -> Part:
    """One text's part, or a pair's two, as one. `steps` is None without a post-processor."""
    if steps is None:
        return parts[0] if len(parts) == 1 else join(_numbered(parts))
    parts = [part.throughout(partial(Part.numbered, sequence=at)) for at, part in enumerate(parts)]
    for step in steps:
        match step:
            case ByteLevel():
                parts = _numbered(_trim_all(step, parts))
            case BertProcessing():
                parts = _bert(step, parts) if add_special_tokens else parts
            case RobertaProcessing():
                parts = [part.typed(0) for part in _trim_all(step, parts)]
                parts = _roberta(step, parts) if add_special_tokens else parts
            case TemplateProcessing():
                parts = _template(step, parts, add_special_tokens)
    return join(parts)


def _numbered(parts: list[Part]) -> list[Part]:
    return [part.numbered(at) for at, part in enumerate(parts)]


def _trim_all(step: ByteLevel | RobertaProcessing, parts: list[Part]) -> list[Part]:
    if not step.trim_offsets:
        return parts
    return [part.throughout(partial(_trim, step.add_prefix_space)) for part in parts]


def _trim(add_prefix_space: bool, part: Part) -> Part:
    runs = []
    opens = True
    for run in part.runs:
        runs.append(run._replace(trims=(*run.trims, Trim(add_prefix_space, opens))))
        opens = opens and run.start == run.stop
    return Part(tuple(runs), part.ranges, part.overflow)


def _bert(step: BertProcessing, parts: list[Part]) -> list[Part]:
    first = partial(_enclose, _run(step.cls, 0), _run(step.sep, 0), 0)
    later = partial(_enclose, (), _run(step.sep, 1), 1)
    return [part.throughout(later if at else first) for at, part in enumerate(parts)]


def _roberta(step: RobertaProcessing, parts: list[Part]) -> list[Part]:
    first = partial(_enclose, _run(step.cls, 0), _run(step.sep, 0), 0)
    later = partial(_enclose, _run(step.sep, 0), _run(step.sep, 0), 1)
    return [
        part.throughout(later if at else first).throughout(partial(Part.typed, type_id=0))
        for at, part in enumerate(parts)
    ]


def _run(token: tuple[str, int], type_id: int) -> tuple[Run, ...]:
    return Part.of(Inserted((token[1],), (token[0],)), type_id).runs


def _enclose(before: tuple[Run, ...], after: tuple[Run, ...], sequence: int, part: Part) -> Part:
    """Put a token at either end. What an earlier step inserted now counts as text."""
    inner = [run._replace(special=0) if run.special else run for run in part.runs]
    ranges = {sequence: range(len(before), len(before) + len(part))}
    return Part((*before, *inner, *after), ranges, part.overflow)


def _template(step: TemplateProcessing, parts: list[Part], add_special_tokens: bool) -> list[Part]:
    if len(parts) not in (1, 2):
        raise ValueError(
            f"a template of the post-processor is handed {len(parts)} parts by an earlier one, "
            "and has a layout for one or two only. Keep a single template in the Sequence."
        )
    specials = {token.key: token for token in step.special_tokens}
    placed = []
    for item in step.single if len(parts) == 1 else step.pair:
        if isinstance(item, SequenceItem):
            sequence = int(item.id == "B")
            placed.append(parts[sequence].typed(item.type_id).numbered(sequence))
        elif add_special_tokens:
            token = specials[item.id]
            placed.append(Part.of(Inserted(token.ids, token.tokens), item.type_id))
    return placed
