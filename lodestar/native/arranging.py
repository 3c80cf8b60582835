"""How a chain of steps is run: alike for an encoder and for a trainer's count of words."""

from collections.abc import Iterable

from lodestar.native import _kernel
from lodestar.native.cuts import cut_rules
from lodestar.native.steps import CompiledStep

# A chunk is held to the growth limit on its own, so the steps that run on chunks must be too few
# to reach the limit of the whole text: none of a pre-tokenizer's more than quadruples a text.
_MOST_REWRITES_OF_CHUNKS = 3
# Finding safe cuts takes time, so only the last few steps are looked at.
_MOST_STEPS_ANALYZED = 12


def needs_spans(normalizing: Iterable[CompiledStep], cutting: Iterable[CompiledStep]) -> bool:
    """Whether only spans can tell which piece begins the original text.

    The kernel can tell without them as long as no step has split the text or deleted from it.
    """
    disturbed = bool(list(normalizing))
    for step in cutting:
        if step.needs_origin and disturbed:
            return True
        disturbed = disturbed or step.splits
    return False


def ends_in_bytes(cutting: list[CompiledStep]) -> bool:
    """Whether the last step only spells bytes, which may then be left to what follows."""
    return bool(cutting) and isinstance(cutting[-1].kernel, _kernel.SpellBytes)


def best_cutter(
    cutting: list[CompiledStep], vectorized: bool
) -> tuple[_kernel.PatternCutter | None, int]:
    """The safe cuts of the step that has most of them, and that step's place."""
    best, best_place, rewrites = None, 0, 0
    for place, step in reversed(list(enumerate(cutting))[-_MOST_STEPS_ANALYZED:]):
        rewrites += not step.splits
        if step.needs_origin or rewrites > _MOST_REWRITES_OF_CHUNKS:
            break
        rules = cut_rules(*step.split) if step.split else None
        # An earlier step leaves less to do outside the cache, so it wins with somewhat fewer cuts.
        if rules and (best is None or rules.density >= 0.7 * best.density):
            best, best_place = rules, place
    if best is None:
        return None, 0
    tables = best.classes, best.before, best.after, best.second, best.any_second
    return _kernel.PatternCutter(*tables, vectorized), best_place
