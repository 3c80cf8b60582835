"""One way of encoding: an encoder with the truncation, post-processing and padding after it."""

import os
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from lodestar.encoding import Encoding
from lodestar.finish.finisher import Finisher
from lodestar.finish.padding import pad, pad_values, target_length
from lodestar.finish.parts import Part
from lodestar.finish.sources import Source, Text, Words
from lodestar.spec import Padding
from lodestar.tokenizer.arguments import as_list, check_text, check_well_formed
from lodestar.tokens import Encoder, Span

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Flat = tuple[NDArray[np.uint32], NDArray[np.int64]]

# Below this many characters, a batch is done before threads would have started.
_THREADED_CHARACTERS = 2**15


class Origin(NamedTuple):
    """Lays out in full an encoding of which only the ids were made, padded to `target`."""

    pipeline: "Pipeline"
    target: int

    def layout(self, text: str, count: int) -> Part:
        pipeline = self.pipeline
        part = pipeline.finisher.finish([Text(pipeline.encoder, text, 0, count)])
        return pad(part, pipeline.padding, self.target) if pipeline.padding else part

    def quick_offsets(self, text: str) -> list[Span] | None:
        pipeline, frame = self.pipeline, self.pipeline.frame
        make = getattr(pipeline.encoder, "offsets", None)
        is_plain = not (pipeline.padding or pipeline.finisher.truncation)
        if not (make and is_plain and frame and frame.kernel_trims):
            return None
        offsets: list[Span] = make(text, 0, frame.trim)
        offsets[:0] = [(0, 0)] * len(frame.before)
        offsets += [(0, 0)] * len(frame.after)
        return offsets


class Pipeline:
    """`draw` gives each text its seed where the model has dropout, and is None elsewhere."""

    def __init__(
        self,
        encoder: Encoder,
        finisher: Finisher,
        padding: Padding | None,
        draw: Callable[[], int] | None,
    ) -> None:
        self.encoder = encoder
        self.finisher = finisher
        self.padding = padding
        self._draw = draw
        # With a frame, the ids of a single text are made directly, and its layout on demand.
        self.frame = None if draw else finisher.frame

    def encode(self, text: Any, pair: Any, is_pretokenized: bool) -> Encoding:
        """One text or pair, as a batch of one."""
        if self.frame and pair is None and not is_pretokenized:
            return self._framed([text], [self._ids(text, "the text")])[0]
        return self._padded([self._part(text, pair, is_pretokenized, "the text")])[0]

    def encode_batch(self, inputs: list[Any], is_pretokenized: bool) -> list[Encoding]:
        """Texts, pairs or both, padded together."""
        if self.frame and not is_pretokenized and _are_texts(inputs):
            return self._framed(inputs, self._rows(inputs))
        parts = []
        for at, item in enumerate(inputs):
            text, pair = _sides(item, is_pretokenized, at)
            parts.append(self._part(text, pair, is_pretokenized, f"text {at}"))
        return self._padded(parts)

    def model_inputs(self, inputs: list[Any]) -> tuple[list[list[int]], list[list[int]]]:
        """The ids and the attention masks of `encode_batch`."""
        if not (self.frame and _are_texts(inputs)):
            encodings = self.encode_batch(inputs, False)
            return [one.ids for one in encodings], [one.attention_mask for one in encodings]
        rows = list(map(self.finisher.finish_ids, self._rows(inputs)))
        masks = [[1] * len(row) for row in rows]
        if padding := self.padding:
            target = target_length(padding, map(len, rows))
            rows = [pad_values(row, padding.pad_id, padding, target) for row in rows]
            masks = [pad_values(mask, 0, padding, target) for mask in masks]
        return rows, masks

    def count(self, text: str) -> int:
        """The length of a text's encoding, in a pipeline that does not truncate."""
        if not (frame := self.frame):
            return len(self._part(text, None, False, "the text"))
        try:
            return len(frame.before) + self.encoder.count(check_text(text), 0) + len(frame.after)
        except UnicodeEncodeError:
            check_well_formed(text)
            raise

    def flat(self, texts: list[str], threads: int | None) -> "Flat":
        """All the ids in one array, and each text's bounds, where nothing truncates."""
        import numpy as np

        if self.frame and hasattr(self.encoder, "flat"):
            return self._kernel_flat(texts, self.frame.before, self.frame.after, threads)
        rows = [
            self._part(text, None, False, f"text {at}").column("ids")
            for at, text in enumerate(texts)
        ]
        bounds = np.fromiter(accumulate(map(len, rows), initial=0), np.int64)
        return np.fromiter(chain.from_iterable(rows), np.uint32), bounds

    def _kernel_flat(
        self, texts: list[str], before: list[int], after: list[int], threads: int | None
    ) -> "Flat":
        encoder: Any = self.encoder
        try:
            flat: Flat = encoder.flat(texts, before, after, threads or cores())
        except (TypeError, UnicodeEncodeError):
            _name_the_fault(texts)
            raise
        return flat

    def _rows(self, texts: list[str]) -> list[list[int]]:
        """Each text's ids as the encoder gives them."""
        if (
            len(texts) > 1
            and hasattr(self.encoder, "flat")
            and sum(map(len, texts)) >= _THREADED_CHARACTERS
            and cores() > 1
        ):
            ids, bounds = self._kernel_flat(texts, [], [], None)
            view = ids.data
            return [view[start:stop].tolist() for start, stop in pairwise(bounds.tolist())]
        try:
            return list(map(self.encoder.ids, texts))
        except UnicodeEncodeError:
            _name_the_fault(texts)
            raise

    def _ids(self, text: Any, name: str, seed: int = 0) -> list[int]:
        try:
            return self.encoder.ids(check_text(text, name), seed)
        except UnicodeEncodeError:
            check_well_formed(text, name)
            raise

    def _framed(self, texts: list[str], rows: list[list[int]]) -> list[Encoding]:
        finished = list(map(self.finisher.finish_ids, rows))
        target = 0
        if padding := self.padding:
            target = target_length(padding, map(len, finished))
            finished = [pad_values(ids, padding.pad_id, padding, target) for ids in finished]
        origins = [Origin(self, target)] * len(texts)
        return list(map(Encoding, finished, origins, texts, map(len, rows)))

    def _padded(self, parts: list[Part]) -> list[Encoding]:
        if self.padding:
            target = target_length(self.padding, map(len, parts))
            parts = [pad(part, self.padding, target) for part in parts]
        return [part.encoding() for part in parts]

    def _part(self, text: Any, pair: Any, is_pretokenized: bool, name: str) -> Part:
        read: Callable[[Any, str], Source] = self._words if is_pretokenized else self._text
        sources = [read(text, name)]
        if pair is not None:
            sources.append(read(pair, f"the pair of {name}"))
        return self.finisher.finish(sources)

    def _text(self, text: Any, name: str) -> Text:
        seed = self._draw() if self._draw else 0
        ids = self._ids(text, name, seed)
        return Text(self.encoder, text, seed, len(ids), ids)

    def _words(self, words: Any, name: str) -> Words:
        words = as_list(words, f"with is_pretokenized, {name}", "words")
        return Words([self._text(word, f"word {at} of {name}") for at, word in enumerate(words)])


def _are_texts(inputs: list[Any]) -> bool:
    return set(map(type, inputs)) <= {str}


def _sides(item: Any, is_pretokenized: bool, at: int) -> Sequence[Any]:
    """An item of a batch as its text and its pair, which may be None."""
    if not isinstance(item, list | tuple):
        return item, None
    if is_pretokenized and all(isinstance(word, str) for word in item):
        return item, None
    if len(item) == 2 and item[1] is not None:
        return item
    wanted = "a list of words" if is_pretokenized else "a str"
    raise TypeError(f"text {at} must be {wanted} or a pair of them")


def _name_the_fault(texts: list[str]) -> None:
    for at, text in enumerate(texts):
        check_well_formed(check_text(text, f"text {at}"), f"text {at}")


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
