"""The fields of an encoding, each made only when it is read.

The reference post-processes stand-ins, one token for each run of text, and that gives a frame. A
field is the frame's own, with each run's values in its stand-in's place.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain
from math import factorial, prod
from operator import is_not, or_
from typing import Any, NamedTuple

from lodestar._util.lazy import lazy
from lodestar.reference import Span, TextEncoder, Tokens, finishing
from lodestar.reference.finishing import PlainEncoding
from lodestar.reference.piece import trimmed
from lodestar.spec import Padding, Truncation, processors
from lodestar.spec.common import ByteLevel
from lodestar.spec.processors import BertProcessing, Processor, RobertaProcessing

# A pair's windows are a product, and a stride close to the length multiplies the tokens.
MAX_OVERFLOW_WINDOWS = 2**20
MAX_OVERFLOW_TOKENS = 2**27
# Windows that combine two texts, or two places of one, grow as a power of the text's length.
MAX_COMBINED_WINDOWS = 2**16
# A window costs by its frame, so a template that is several times this long gets fewer.
_USUAL_FRAME = 4

# The fields that have one value for a whole run.
_UNIFORM = frozenset({"type_ids", "special_tokens_mask", "attention_mask"})


class EncodedText:
    """A text that gave `count` tokens. It is encoded again, in full, when more is wanted."""

    __slots__ = ("_encoder", "_read", "_seed", "_text", "count")

    def __init__(
        self, encoder: TextEncoder, text: str, seed: int, count: int, ids: list[int] | None = None
    ) -> None:
        self._encoder, self._text, self._seed, self.count = encoder, text, seed, count
        self._read: dict[object, list[Any]] = {} if ids is None else {"ids": ids}

    def field(self, name: str) -> list[Any]:
        """One of the fields of `Tokens`. The list is shared, and nothing may write to it."""
        if name not in self._read:
            if name == "ids":
                self._read[name] = self._encoder.ids(self._text, self._seed)
            else:
                tokens = self._encoder.tokens(self._text, self._seed)
                self._read.update(zip(Tokens._fields, tokens, strict=True))
        return self._read[name]

    def offsets(self, start: int, stop: int, trim: bool | None) -> list[Span]:
        """A new list of some tokens' offsets, trimmed as `TextEncoder.offsets` does."""
        key = "offsets" if trim is None else trim
        if key not in self._read:
            offsets = self._encoder.offsets(self._text, self._seed, trim)
            if stop - start == self.count:
                return offsets  # No other window will ask, so it need not be kept and copied.
            self._read[key] = offsets
        return self._read[key][start:stop]


class EncodedWords:
    """Pre-tokenized input: each word is a text of its own, and its place is its word id."""

    def __init__(self, words: Sequence[EncodedText]) -> None:
        self._words = words
        self._read: dict[str, list[Any]] = {}
        self.count = sum([word.count for word in words])

    def field(self, name: str) -> list[Any]:
        """As `EncodedText.field`."""
        if name not in self._read:
            by_word = (self._of_word(name, at, word) for at, word in enumerate(self._words))
            self._read[name] = list(chain.from_iterable(by_word))
        return self._read[name]

    def _of_word(self, name: str, at: int, word: EncodedText) -> list[Any]:
        if name == "word_ids":
            return [at] * word.count
        return word.offsets(0, word.count, None) if name == "offsets" else word.field(name)


Encoded = EncodedText | EncodedWords
TokenRun = tuple[Encoded, int, int]  # A text, and the first and past the last of some tokens.


class Frame:
    """Post-processed stand-ins: negative ids, each of which keeps the place of a run of tokens.

    For each place there is its position, its text, and whether it is a window that overflowed.
    """

    __slots__ = ("are_windows", "plain", "positions", "texts")

    def __init__(self, plain: PlainEncoding) -> None:
        self.plain = plain
        self.positions = [at for at, token_id in enumerate(plain.ids) if token_id < 0]
        self.texts = [~plain.ids[at] // 2 for at in self.positions]
        self.are_windows = tuple(~plain.ids[at] % 2 == 1 for at in self.positions)


def _stand_in(text: int, is_window: bool) -> PlainEncoding:
    return finishing.of_text(Tokens([~(2 * text + is_window)], [""], [(0, 0)], [0]), text)


class Trim(NamedTuple):
    """A step that trims offsets. `opens` says that no earlier step put a token before the text."""

    add_prefix_space: bool
    opens: bool


class Finisher:
    """Truncation, post-processing and padding, worked out for runs of tokens."""

    def __init__(
        self,
        processor: Processor | None,
        add_special_tokens: bool,
        truncation: Truncation | None,
        padding: Padding | None,
    ) -> None:
        self.truncation, self.padding = truncation, padding
        self.pads_left = padding is not None and padding.direction == "Left"
        self._filler = padding and finishing.filler(padding, 1)
        self._processor, self._add_special_tokens = processor, add_special_tokens
        steps = processors.steps(processor).values()
        inserting = steps if add_special_tokens else ()
        self._added = [processors.added_count(inserting, is_pair) for is_pair in (False, True)]
        self.trims: list[Trim] = []
        opens = True
        for step in steps:
            if isinstance(step, ByteLevel | RobertaProcessing) and step.trim_offsets:
                self.trims.append(Trim(step.add_prefix_space, opens))
            if isinstance(step, BertProcessing | RobertaProcessing) and add_special_tokens:
                opens = False
        # An encoder trims at most once, and takes the text's first token to open the encoding.
        self.trim = self.trims[0].add_prefix_space if self.trims else None
        self.encoder_trims = len(self.trims) < 2 and (not self.trim or self.trims[0].opens)
        self._window_frames: dict[tuple[bool, ...], dict[tuple[bool, ...], Frame]] = {}

    @lazy
    def single(self) -> Frame:
        return Frame(self._post_processed([False]))

    @lazy
    def pair(self) -> Frame:
        return Frame(self._post_processed([False, False]))

    def fields(self, texts: Sequence[Encoded], target: int = 0) -> "LazyFields":
        """One text or two, truncated and post-processed."""
        cut, added = self.truncation, self._added[len(texts) - 1]
        lengths = [text.count for text in texts]
        if cut is None or sum(lengths) + added <= cut.max_length:
            runs = [(text, 0, text.count) for text in texts]
        else:
            kept = zip(texts, finishing.kept_lengths(cut, added, lengths), strict=True)
            runs = [(text, *finishing.window(text.count, keep, cut)) for text, keep in kept]
        frame = self.pair if len(texts) == 2 else self.single
        return LazyFields(self, frame, [runs[at] for at in frame.texts], target)

    def truncated(self, ids: list[int]) -> list[int]:
        """The ids that stay of a single text."""
        cut, added = self.truncation, self._added[0]
        if cut is None or len(ids) + added <= cut.max_length:
            return ids
        (keep,) = finishing.kept_lengths(cut, added, [len(ids)])
        start, stop = finishing.window(len(ids), keep, cut)
        return ids[start:stop]

    def pad(self, name: str, rows: Iterable[list[Any]], target: int) -> None:
        """Fill one field of some encodings up to `target`, in place."""
        filler = getattr(self._filler, name)
        for row in rows:
            at = 0 if self.pads_left else len(row)
            row[at:at] = filler * (target - len(row))

    def windows(
        self, frame: Frame, runs: Sequence[TokenRun], size: int
    ) -> list[tuple[Frame, Sequence[TokenRun]]]:
        """What overflows from runs that fill a frame to `size` tokens, in the reference's order."""
        if (cut := self.truncation) is None:
            return []
        counts = [
            1 if is_window else finishing.window_count(text.count, stop - start, cut)
            for (text, start, stop), is_window in zip(runs, frame.are_windows, strict=True)
        ]
        _check_overflow([count for count in counts if count > 1], frame, size)
        choices: list[tuple[TokenRun, ...]] = []
        for at, (text, start, stop) in enumerate(runs):
            numbers = range(1, counts[at])
            later = [(text, *finishing.window(text.count, stop - start, cut, n)) for n in numbers]
            choices = [(*choice, run) for choice in choices for run in (runs[at], *later)]
            choices += [(*runs[:at], run) for run in later]
        if not choices:
            return []
        overflows = [False] * (max(frame.texts) + 1)
        for sequence, count, is_window in zip(frame.texts, counts, frame.are_windows, strict=True):
            overflows[sequence] |= is_window or count > 1
        frames = self._frames_of_windows(tuple(overflows))
        return [
            (frames[tuple(map(or_, frame.are_windows, map(is_not, choice, runs)))], choice)
            for choice in choices
        ]

    def _frames_of_windows(self, overflows: tuple[bool, ...]) -> dict[tuple[bool, ...], Frame]:
        """A frame for each choice of places that are windows, where these texts overflow."""
        if overflows not in self._window_frames:
            frames = map(Frame, self._post_processed(overflows).overflowing)
            self._window_frames[overflows] = {frame.are_windows: frame for frame in frames}
        return self._window_frames[overflows]

    def _post_processed(self, overflows: Sequence[bool]) -> PlainEncoding:
        parts = [
            _stand_in(text, False)._replace(overflowing=[_stand_in(text, True)] * has_window)
            for text, has_window in enumerate(overflows)
        ]
        return finishing.post_process(self._processor, parts, self._add_special_tokens)


def _check_overflow(counts: list[int], frame: Frame, size: int) -> None:
    """`counts` has the number of windows for each place of the frame that overflows."""
    windows, combined = prod(counts) - 1, len(counts)
    # The reference makes the frames of such windows in every order of their places.
    most = MAX_OVERFLOW_WINDOWS if combined < 2 else 2 * MAX_COMBINED_WINDOWS // factorial(combined)
    most //= max(frame.plain.size // _USUAL_FRAME, 1)
    if windows > most or windows * size > MAX_OVERFLOW_TOKENS:
        raise ValueError(
            f"the overflowing windows, of {size:,} tokens each, are past the limit of "
            f"{most:,} windows or {MAX_OVERFLOW_TOKENS:,} tokens in all. "
            "Lower the stride, raise max_length or encode shorter texts."
        )


class LazyFields:
    """A frame with a run for each of its places, padded to `target`: an `encoding.Fields`."""

    __slots__ = ("_finisher", "_frame", "_runs", "target")

    def __init__(
        self, finisher: Finisher, frame: Frame, runs: Sequence[TokenRun], target: int
    ) -> None:
        self._finisher, self._frame, self._runs, self.target = finisher, frame, runs, target

    def column(self, name: str) -> list[Any]:
        own, done = getattr(self._frame.plain, name), 0
        values: list[Any] = []
        for place, at in enumerate(self._frame.positions):
            text, start, stop = self._runs[place]
            if name in _UNIFORM:
                made = own[at : at + 1] * (stop - start)
            elif name == "offsets":
                made = self._offsets(text, start, stop)
            else:
                made = text.field(name)[start:stop]
            made[:0] = values + own[done:at]  # This way round, a long text is not copied again.
            values, done = made, at + 1
        values += own[done:]
        if self.target:
            self._finisher.pad(name, [values], self.target)
        return values

    def size(self) -> int:
        return max(self._position(self._frame.plain.size), self.target)

    def ranges(self) -> dict[int, range]:
        frame = self._frame.plain
        shift = self.size() - self._position(frame.size) if self._finisher.pads_left else 0
        return {
            sequence: range(shift + self._position(span.start), shift + self._position(span.stop))
            for sequence, span in frame.ranges.items()
        }

    def windows(self) -> list["LazyFields"]:
        windows = self._finisher.windows(self._frame, self._runs, self.size())
        return [LazyFields(self._finisher, frame, runs, self.target) for frame, runs in windows]

    def _position(self, position: int) -> int:
        """Where a position of the frame comes to lie, before any padding."""
        earlier = self._runs[: bisect_left(self._frame.positions, position)]
        return position + sum([stop - start - 1 for _, start, stop in earlier])

    def _offsets(self, text: Encoded, start: int, stop: int) -> list[Span]:
        finisher = self._finisher
        if (
            isinstance(text, EncodedText)
            and finisher.encoder_trims
            and not (start and finisher.trim)
        ):
            return text.offsets(start, stop, finisher.trim)
        offsets = text.field("offsets")[start:stop]
        for trim in finisher.trims:
            offsets = trimmed(offsets, text.field("tokens")[start:stop], *trim)
        return offsets
