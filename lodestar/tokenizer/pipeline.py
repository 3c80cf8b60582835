"""One way of encoding: an encoder with the truncation, post-processing and padding after it."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from lodestar import native
from lodestar._util.joined import TextBlock, texts_in
from lodestar.reference import TextEncoder
from lodestar.reference.frames import FinishingPlan
from lodestar.reference.interface import flattened
from lodestar.tokenizer.arguments import (
    check_text,
    check_texts,
    check_well_formed,
    checked_batch,
    checked_input,
)
from lodestar.tokenizer.encoding import Encoding

if TYPE_CHECKING:
    from lodestar.reference.interface import Flat

Columns = tuple[list[Encoding], dict[str, Any]]


class Finishes(Protocol):
    """Takes inputs to their encodings. A text is a str, and words and pairs are lists or tuples."""

    def encode_text(self, text: str, /) -> Encoding: ...

    def encode(self, text: Any, pair: Any, is_split: bool, /) -> Encoding: ...

    def encode_batch(
        self,
        inputs: list[Any],
        is_split: bool,
        names: tuple[str, ...],
        as_arrays: bool,
        with_encodings: bool,
        /,
    ) -> Columns: ...


class EncodingPipeline:
    """`draw` gives each text its seed where the model has dropout, and is None elsewhere.

    `ends` has the ids that go before and after every single text. It is None where that is not all
    there is to a text's ids: under dropout, or where a template repeats the text.

    The kernel is handed inputs as they come. They are checked only if it declines them, to convert
    them or to name the fault.
    """

    def __init__(
        self, encoder: TextEncoder, plan: FinishingPlan, draw: Callable[[], int] | None
    ) -> None:
        self.encoder = encoder
        self.ends = None if draw else plan.ends
        self._finisher: Finishes
        self._in_kernel = False
        if native.available and isinstance(encoder, native.NativeEncoder):
            self._finisher = native.compile_finisher(encoder, plan, draw, Encoding, cores)
            self._in_kernel = True
        else:
            from lodestar.tokenizer.fields import ReferenceFinisher

            self._finisher = ReferenceFinisher(encoder, plan, draw)
        self.encode_text = self._finisher.encode_text

    def encode(self, text: Any, pair: Any = None, is_pretokenized: bool = False) -> Encoding:
        """One text or pair, as a batch of one."""
        is_split = bool(is_pretokenized)
        if self._in_kernel:
            try:
                return self._finisher.encode(text, pair, is_split)
            except TypeError:
                pass
            except ValueError:
                checked_input(text, pair, is_split, "the text")
                raise
        text, pair = checked_input(text, pair, is_split, "the text")
        return self._finisher.encode(text, pair, is_split)

    def encode_batch(self, inputs: list[Any], is_pretokenized: bool) -> list[Encoding]:
        """Texts, pairs or both, padded together."""
        return self.columns(inputs, is_pretokenized, ())[0]

    def columns(
        self,
        inputs: list[Any],
        is_pretokenized: bool,
        names: tuple[str, ...],
        arrays: bool = False,
        with_encodings: bool = True,
    ) -> Columns:
        """`encode_batch`, and for each named field a new list with a new row for each input.

        With `arrays`, equally long rows come as one array of int64, except tokens and word ids.
        """
        is_split, encode = bool(is_pretokenized), self._finisher.encode_batch
        if self._in_kernel:
            try:
                return encode(inputs, is_split, names, arrays, with_encodings)
            except TypeError:
                pass
            except ValueError:
                checked_batch(inputs, is_split)
                raise
        return encode(checked_batch(inputs, is_split), is_split, names, arrays, with_encodings)

    def count(self, text: str) -> int:
        """The length of a text's encoding, in a pipeline that neither truncates nor pads."""
        if not (ends := self.ends):
            return len(self.encode(text))
        try:
            return len(ends[0]) + self.encoder.count(check_text(text), 0) + len(ends[1])
        except UnicodeEncodeError:
            check_well_formed(text)
            raise

    def flat(self, texts: Sequence[str], threads: int | None, end: Sequence[int] = ()) -> "Flat":
        """All the ids in one array, each text's followed by `end`; and each text's bounds.

        For a pipeline that neither truncates nor pads.
        """
        if not self.ends:
            check_texts(list(texts))
            return flattened([[*self.encode(text).ids, *end] for text in texts])
        try:
            return self.encoder.flat(texts, self.ends[0], [*self.ends[1], *end], threads or cores())
        except (TypeError, UnicodeEncodeError):
            check_texts(list(texts))
            raise

    def flat_block(self, block: TextBlock, end: Sequence[int], narrow: bool) -> "Flat":
        """`flat` on this thread. With `narrow`, the ids fit uint16, and may come as that."""
        if self.ends:
            return self.encoder.flat_block(block, self.ends[0], [*self.ends[1], *end], narrow)
        return self.flat(texts_in(block), 1, end)


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
