"""Encodings without the kernel: a plan's frames, filled in as each field is read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from lodestar._util.frozen import Frozen
from lodestar._util.lazy import lazy
from lodestar.reference import TextEncoder, Tokens, finishing
from lodestar.reference.frames import FinishingPlan, Frame, Runs
from lodestar.reference.piece import trimmed
from lodestar.tokenizer.encoding import Encoding


class ReferenceFinisher:
    """The `pipeline.Finishes` that needs no kernel. Its inputs have been checked."""

    def __init__(
        self, encoder: TextEncoder, plan: FinishingPlan, draw: Callable[[], int] | None
    ) -> None:
        self._encoder, self._plan, self._draw = encoder, plan, draw

    def encode_text(self, text: str, /) -> Encoding:
        return self.encode(text, None, False)

    def encode(self, text: Any, pair: Any, is_split: bool, /) -> Encoding:
        item = text if pair is None else (text, pair)
        return self.encode_batch([item], is_split, (), False, True)[0][0]

    def encode_batch(
        self,
        inputs: list[Any],
        is_split: bool,
        names: tuple[str, ...],
        as_arrays: bool,
        with_encodings: bool,
        /,
    ) -> tuple[list[Encoding], dict[str, Any]]:
        sides = [item if isinstance(item, tuple) else (item,) for item in inputs]
        read = [[self._read(side, is_split) for side in both] for both in sides]
        batch = list(map(self._laid_out, read))
        if padding := self._plan.padding:
            target = finishing.padded_length(padding, [fields.size() for fields in batch])
            batch = [replace(fields, target=target) for fields in batch]
        columns = {name: _rows(batch, name, as_arrays) for name in names}
        return [Encoding(one.column("ids"), one) for one in batch if with_encodings], columns

    def _read(self, side: Any, is_split: bool) -> "_Passage":
        texts = side if is_split else [side]
        seeded = [(text, self._draw() if self._draw else 0) for text in texts]
        return _Passage(self._encoder, seeded, is_split)

    def _laid_out(self, passages: list["_Passage"]) -> "_FilledFrame":
        kept = self._plan.kept([len(passage.ids) for passage in passages])
        frame = self._plan.pair if len(passages) == 2 else self._plan.single
        return _FilledFrame(self._plan, passages, frame, [kept[text] for text in frame.texts])


def _rows(batch: list["_FilledFrame"], name: str, as_array: bool) -> Any:
    rows = [fields.column(name) for fields in batch]
    widths = set(map(len, rows))
    if not as_array or name in ("tokens", "word_ids") or len(widths) > 1:
        return rows
    import numpy as np

    shape = [len(rows), max(widths, default=0)] + [2] * (name == "offsets")
    return np.array(rows, np.int64).reshape(shape)


class _Passage:
    """A text, or words that are each a text of their own, with their seeds."""

    def __init__(self, encoder: TextEncoder, texts: list[tuple[str, int]], is_split: bool) -> None:
        self._encoder, self._texts, self._is_split = encoder, texts, is_split
        self.ids = [token_id for text in texts for token_id in encoder.ids(*text)]

    @lazy
    def placed(self) -> Tokens:
        parts = [self._encoder.tokens(*text) for text in self._texts]
        if not self._is_split:
            return parts[0]
        parts = [part._replace(word_ids=[at] * len(part.ids)) for at, part in enumerate(parts)]
        return Tokens._make([*chain(*column)] for column in zip(((),) * 4, *parts, strict=True))


class _FilledFrame(Frozen):
    """An `encoding.Fields`."""

    plan: FinishingPlan
    passages: Sequence[_Passage]
    frame: Frame
    runs: Runs
    target: int = 0

    def column(self, name: str) -> list[Any]:
        own, done = getattr(self.frame.plain, name), 0
        values: list[Any] = []
        places = self.frame.positions, self.frame.texts, self.frame.trimmings, self.runs
        for at, text, trimmings, run in zip(*places, strict=True):
            values += own[done:at]
            if name in Tokens._fields:
                values += self._of_text(name, self.passages[text], slice(*run), trimmings)
            else:
                values += [own[at]] * (run[1] - run[0])
            done = at + 1
        values += own[done:]
        if padding := self.plan.padding:
            filler = getattr(finishing.filler(padding, 1), name) * (self.target - len(values))
            values = filler + values if self.plan.pads_left else values + filler
        return values

    def size(self) -> int:
        return max(self.frame.filled(self.frame.plain.size, self.runs), self.target)

    def sequences(self) -> int:
        return self.frame.sequences

    def ranges(self) -> dict[int, range]:
        return self.plan.ranges(self.frame, self.runs, self.target)

    def windows(self) -> list["_FilledFrame"]:
        lengths = [len(passage.ids) for passage in self.passages]
        windows = self.plan.windows(self.frame, self.runs, lengths, self.size())
        return [replace(self, frame=frame, runs=runs) for frame, runs in windows]

    def _of_text(self, name: str, passage: _Passage, run: slice, trimmings: int) -> list[Any]:
        values: list[Any] = getattr(passage if name == "ids" else passage.placed, name)[run]
        # The steps that spare the first token's space come before any token is put in front of it.
        sparing = len(self.plan.trims) - trimmings
        for add_prefix_space in self.plan.trims if name == "offsets" else ():
            values = trimmed(values, passage.placed.tokens[run], add_prefix_space, sparing > 0)
            sparing -= add_prefix_space
        return values
