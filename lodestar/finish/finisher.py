"""Truncation and post-processing as one step, with a short cut for the ids of a single text."""

from collections.abc import Sequence
from typing import NamedTuple

from lodestar.finish.parts import Part
from lodestar.finish.processors import process
from lodestar.finish.sources import Inserted, Source, Words
from lodestar.finish.truncation import cut, kept_lengths
from lodestar.spec import Truncation
from lodestar.spec.processors import Processor, added_count, steps


class Frame(NamedTuple):
    """The ids that the post-processor puts around every single text.

    Where `kernel_trims`, `trim` is what to ask the kernel for: None, or `add_prefix_space`.
    """

    before: list[int]
    after: list[int]
    kernel_trims: bool
    trim: bool | None


class Finisher:
    """`frame` is None where the post-processor does more to a single text's ids than frame them."""

    def __init__(
        self, processor: Processor | None, truncation: Truncation | None, add_special_tokens: bool
    ) -> None:
        self.truncation = truncation
        self._steps = None if processor is None else list(steps(processor).values())
        self._add_special_tokens = add_special_tokens
        inserting = self._steps if self._steps and add_special_tokens else []
        self._added = [added_count(inserting, is_pair) for is_pair in (False, True)]
        self.frame = self._find_frame()

    def finish(self, sources: Sequence[Source]) -> Part:
        """A text or a pair, truncated and post-processed."""
        parts = [Part.of(source, at) for at, source in enumerate(sources)]
        if truncation := self.truncation:
            budget = truncation.max_length - self._added[len(parts) - 1]
            kept = kept_lengths(truncation, budget, [len(source) for source in sources])
            parts = [cut(part, keep, truncation) for part, keep in zip(parts, kept, strict=True)]
        return process(self._steps, parts, self._add_special_tokens)

    def finish_ids(self, ids: list[int]) -> list[int]:
        """The ids that `finish` gives for a single text, where there is a frame."""
        assert self.frame is not None
        truncation = self.truncation
        if truncation and len(ids) > (budget := truncation.max_length - self._added[0]):
            (keep,) = kept_lengths(truncation, budget, [len(ids)])
            ids = ids[:keep] if truncation.direction == "Right" else ids[len(ids) - keep :]
        before, after, _, _ = self.frame
        return [*before, *ids, *after] if before or after else ids

    def _find_frame(self) -> Frame | None:
        try:
            runs = process(self._steps, [Part.of(Words([]), 0)], self._add_special_tokens).runs
        except ValueError:
            return None  # Encoding will raise it.
        places = [at for at, run in enumerate(runs) if not isinstance(run.source, Inserted)]
        if len(places) != 1:
            return None
        (at,) = places
        before, after = (Part(side, {}).column("ids") for side in (runs[:at], runs[at + 1 :]))
        trim = runs[at].trims[0].add_prefix_space if runs[at].trims else None
        return Frame(before, after, runs[at].kernel_trims_it(), trim)
