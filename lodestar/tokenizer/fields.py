"""The fields of an encoding, each made only when it is read.

The reference post-processes stand-ins, one token for each run of text, and that gives a frame. A
field is the frame's own, with each run's values in its stand-in's place.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import factorial, prod
from typing import Any, NamedTuple

from lodestar.reference import Span, TextEncoder, Tokens, finishing
from lodestar.reference.finishing import PlainEncoding
from lodestar.reference.piece import trimmed
from lodestar.spec import Padding, Truncation, processors
from lodestar.spec.common import ByteLevel
from lodestar.spec.lazy import lazy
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
    """Post-processed stand-ins. That of run `n` has the id `~n`. A place is a position and `n`."""

    __slots__ = ("places", "plain")

    def __init__(self, plain: PlainEncoding) -> None:
        self.plain = plain
        self.places = [(at, ~token_id) for at, token_id in enumerate(plain.ids) if token_id < 0]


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
        self._window_frames: dict[tuple[int, int], Frame] = {}

    @lazy
    def single(self) -> Frame:
        return self._frame([[0]])

    @lazy
    def pair(self) -> Frame:
        return self._frame([[0], [1]])

    def kept(self, texts: Sequence[Encoded]) -> list[TokenRun]:
        """The tokens that stay, of one text or two."""
        cut, added = self.truncation, self._added[len(texts) - 1]
        lengths = [text.count for text in texts]
        if cut is None or sum(lengths) + added <= cut.max_length:
            return [(text, 0, text.count) for text in texts]
        kept = zip(texts, finishing.kept_lengths(cut, added, lengths), strict=True)
        return [(text, *finishing.window(text.count, keep, cut)) for text, keep in kept]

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
        self, kept: Sequence[TokenRun], frame: Frame, size: int
    ) -> list[tuple[Frame, Sequence[TokenRun]]]:
        """What overflows from the runs that stay, which fill `frame` to `size` tokens."""
        cut = self.truncation
        if cut is None:
            return []
        lengths = [(text, text.count, stop - start) for text, start, stop in kept]
        counts = [finishing.window_count(length, keep, cut) for _, length, keep in lengths]
        overflowing = [run for _, run in frame.places if counts[run] > 1]
        _check_overflow([counts[run] for run in overflowing], frame, size)
        runs, numbers = [*kept], []
        for at, (text, length, keep) in enumerate(lengths):
            numbers.append([at, *range(len(runs), len(runs) + counts[at] - 1)])
            runs += [(text, *finishing.window(length, keep, cut, n)) for n in range(1, counts[at])]
        if len(overflowing) != 1:
            return [(Frame(window), runs) for window in self._frame(numbers).plain.overflowing]
        (at,) = overflowing
        shared = self._window_frame(len(kept), at)
        return [(shared, [*kept[:at], runs[n], *kept[at + 1 :]]) for n in numbers[at][1:]]

    def _window_frame(self, texts: int, which: int) -> Frame:
        """The one frame that all windows have, where a single place of a single text overflows."""
        if (texts, which) not in self._window_frames:
            numbers = [[at, at] if at == which else [at] for at in range(texts)]
            self._window_frames[texts, which] = Frame(self._frame(numbers).plain.overflowing[0])
        return self._window_frames[texts, which]

    def _frame(self, texts: Sequence[Sequence[int]]) -> Frame:
        """The frame for texts with these runs, of which the first stays and the rest overflow."""
        parts = []
        for sequence, runs in enumerate(texts):
            stand_ins = (Tokens([~run], [""], [(0, 0)], [0]) for run in runs)
            first, *rest = (finishing.of_text(one, sequence) for one in stand_ins)
            parts.append(first._replace(overflowing=rest))
        return Frame(finishing.post_process(self._processor, parts, self._add_special_tokens))


def _check_overflow(counts: list[int], frame: Frame, size: int) -> None:
    """`counts` has the number of windows for each place of the frame that overflows."""
    windows, combined = prod(counts) - 1, len(counts)
    # A window that combines places overflows in its turn, in every order of those places.
    most = MAX_OVERFLOW_WINDOWS if combined < 2 else 2 * MAX_COMBINED_WINDOWS // factorial(combined)
    most //= max(frame.plain.size // _USUAL_FRAME, 1)
    if windows > most or windows * size > MAX_OVERFLOW_TOKENS:
        raise ValueError(
            f"the overflowing windows, of {size:,} tokens each, are past the limit of "
            f"{most:,} windows or {MAX_OVERFLOW_TOKENS:,} tokens in all. "
            "Lower the stride, raise max_length or encode shorter texts."
        )


class LazyFields:
    """Some runs in their frame, padded to `target`: an `encoding.Fields`."""

    __slots__ = ("_finisher", "_frame", "_is_window", "_runs", "target")

    def __init__(
        self,
        finisher: Finisher,
        frame: Frame,
        runs: Sequence[TokenRun],
        target: int,
        is_window: bool = False,
    ) -> None:
        self._finisher, self._frame, self._runs = finisher, frame, runs
        self.target, self._is_window = target, is_window

    def column(self, name: str) -> list[Any]:
        own, done = getattr(self._frame.plain, name), 0
        values: list[Any] = []
        for at, run in self._frame.places:
            text, start, stop = self._runs[run]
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
        finisher, runs = self._finisher, self._runs
        windows: list[tuple[Frame, Sequence[TokenRun]]]
        if self._is_window:
            windows = [(Frame(window), runs) for window in self._frame.plain.overflowing]
        else:
            windows = finisher.windows(runs, self._frame, self.size())
        return [LazyFields(finisher, *window, self.target, is_window=True) for window in windows]

    def _position(self, place: int) -> int:
        """Where a place of the frame comes to lie, before any padding."""
        position = place
        for at, run in self._frame.places:
            if at < place:
                _, start, stop = self._runs[run]
                position += stop - start - 1
        return position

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
