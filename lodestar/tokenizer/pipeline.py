"""One way of encoding: an encoder with the truncation, post-processing and padding after it.

A call makes the ids and nothing else. `fields` makes the rest, when it is read.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any

from lodestar.reference import Span, TextEncoder
from lodestar.reference.encoder import flattened, lines_of
from lodestar.reference.finishing import padded_length
from lodestar.tokenizer.arguments import as_list, check_text, check_well_formed
from lodestar.tokenizer.encoding import Encoding, from_fields
from lodestar.tokenizer.fields import Encoded, EncodedText, EncodedWords, Finisher, LazyFields

if TYPE_CHECKING:
    from lodestar.reference.encoder import Flat

# Below this many characters, a batch is done before threads would have started.
_THREADED_CHARACTERS = 2**15


class Pipeline:
    """`draw` gives each text its seed where the model has dropout, and is None elsewhere.

    `ends` has the ids that go before and after every single text. It is None where that is not all
    there is to a text's ids: under dropout, or where a template repeats the text.
    """

    def __init__(
        self, encoder: TextEncoder, finisher: Finisher, draw: Callable[[], int] | None
    ) -> None:
        self.encoder = encoder
        self._finisher = finisher
        self._draw = draw
        self._only_frames = not (finisher.truncation or finisher.padding)
        self.ends: tuple[list[int], list[int]] | None = None
        with suppress(ValueError):  # Encoding will raise it.
            frame = finisher.single
            if len(frame.positions) == 1 and not draw:
                (at,) = frame.positions
                self.ends = frame.plain.ids[:at], frame.plain.ids[at + 1 :]

    def text_encoder(self) -> Callable[[str], Encoding]:
        """`encode` for a single text: one call into the encoder, if nothing truncates or pads."""
        if self.ends and self._only_frames:
            return self.encoder.framer(*self.ends, Encoding, self)
        return self.encode

    def encode(self, text: Any, pair: Any = None, is_pretokenized: bool = False) -> Encoding:
        """One text or pair, as a batch of one."""
        if self.ends and pair is None and not is_pretokenized:
            return self._of_texts([text], [self._ids(text, "the text")])[0]
        return self._of_inputs([self._input(text, pair, is_pretokenized, "the text")])[0]

    def encode_batch(self, inputs: list[Any], is_pretokenized: bool) -> list[Encoding]:
        """Texts, pairs or both, padded together."""
        if self.ends and not is_pretokenized and _are_texts(inputs):
            return self._of_texts(inputs, self._rows(inputs))
        encoded = []
        for at, item in enumerate(inputs):
            text, pair = _sides(item, is_pretokenized, at)
            encoded.append(self._input(text, pair, is_pretokenized, f"text {at}"))
        return self._of_inputs(encoded)

    def model_inputs(self, inputs: list[Any]) -> tuple[list[list[int]], list[list[int]]]:
        """The ids and the attention masks of `encode_batch`."""
        if not (self.ends and _are_texts(inputs)):
            encodings = self.encode_batch(inputs, False)
            return [one.ids for one in encodings], [one.attention_mask for one in encodings]
        rows = self._framed(self._rows(inputs))
        masks = [[1] * len(row) for row in rows]
        if target := self._pad(rows):
            self._finisher.pad("attention_mask", masks, target)
        return rows, masks

    def count(self, text: str) -> int:
        """The length of a text's encoding, in a pipeline that neither truncates nor pads."""
        if not (ends := self.ends):
            return len(self.encode(text))
        try:
            return len(ends[0]) + self.encoder.count(check_text(text), 0) + len(ends[1])
        except UnicodeEncodeError:
            check_well_formed(text)
            raise

    def flat(self, texts: list[str], threads: int | None, end: Sequence[int] = ()) -> "Flat":
        """All the ids in one array, each text's followed by `end`; and each text's bounds.

        For a pipeline that neither truncates nor pads.
        """
        if self.ends:
            return self._flat(texts, self.ends[0], [*self.ends[1], *end], threads)
        _name_the_fault(texts)
        return flattened([[*self.encode(text).ids, *end] for text in texts])

    def flat_lines(self, block: bytes, end: Sequence[int] = ()) -> "Flat":
        """`flat` of a block's non-empty lines, on this thread. The caller vouches for its UTF-8."""
        if self.ends:
            return self.encoder.flat_lines(block, self.ends[0], [*self.ends[1], *end])
        return self.flat(lines_of(block), 1, end)

    def fields(self, text: str, count: int, target: int) -> LazyFields:
        """As `TextPipeline` asks."""
        return self._finisher.fields([EncodedText(self.encoder, text, 0, count)], target)

    def offsets(self, text: str) -> list[Span] | None:
        """As `TextPipeline` asks."""
        finisher = self._finisher
        if not (self.ends and self._only_frames and finisher.encoder_trims):
            return None
        offsets = self.encoder.offsets(text, 0, finisher.trim)
        offsets[:0] = [(0, 0)] * len(self.ends[0])
        offsets += [(0, 0)] * len(self.ends[1])
        return offsets

    def _flat(
        self, texts: list[str], before: list[int], after: list[int], threads: int | None
    ) -> "Flat":
        try:
            return self.encoder.flat(texts, before, after, threads or cores())
        except (TypeError, UnicodeEncodeError):
            _name_the_fault(texts)
            raise

    def _rows(self, texts: list[str]) -> list[list[int]]:
        """Each text's ids as the encoder gives them."""
        is_large = len(texts) > 1 and sum(map(len, texts)) >= _THREADED_CHARACTERS
        if is_large and self.encoder.engine == "kernel" and cores() > 1:
            ids, bounds = self._flat(texts, [], [], None)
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

    def _framed(self, rows: list[list[int]]) -> list[list[int]]:
        """Single texts' ids, truncated and between the `ends`."""
        assert self.ends is not None
        before, after = self.ends
        if self._finisher.truncation:
            rows = list(map(self._finisher.truncated, rows))
        return [[*before, *row, *after] for row in rows] if before or after else rows

    def _pad(self, rows: list[list[int]]) -> int:
        """Pad the ids of a batch in place, and give the length that was aimed at."""
        if not (padding := self._finisher.padding):
            return 0
        target = padded_length(padding, map(len, rows))
        self._finisher.pad("ids", rows, target)
        return target

    def _of_texts(self, texts: list[str], rows: list[list[int]]) -> list[Encoding]:
        counts, framed = list(map(len, rows)), self._framed(rows)
        target = self._pad(framed)
        return list(map(Encoding, framed, repeat(self), texts, counts, repeat(target)))

    def _of_inputs(self, inputs: list[list[Encoded]]) -> list[Encoding]:
        laid = list(map(self._finisher.fields, inputs))
        rows = [fields.column("ids") for fields in laid]
        if target := self._pad(rows):
            for fields in laid:
                fields.target = target
        return list(map(from_fields, rows, laid))

    def _input(self, text: Any, pair: Any, is_pretokenized: bool, name: str) -> list[Encoded]:
        read: Callable[[Any, str], Encoded] = self._words if is_pretokenized else self._text
        first = read(text, name)
        return [first] if pair is None else [first, read(pair, f"the pair of {name}")]

    def _text(self, text: Any, name: str) -> EncodedText:
        seed = self._draw() if self._draw else 0
        ids = self._ids(text, name, seed)
        return EncodedText(self.encoder, text, seed, len(ids), ids)

    def _words(self, words: Any, name: str) -> EncodedWords:
        words = as_list(words, f"with is_pretokenized, {name}", "words")
        return EncodedWords([self._text(w, f"word {at} of {name}") for at, w in enumerate(words)])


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
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
