"""What follows the model, worked out for runs of tokens, which both engines then fill in.

`finishing` post-processes stand-ins, one token for each run of text, and that gives a frame. A
field of an encoding is the frame's own, with each run's values in its stand-in's place.
"""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from math import factorial, prod
from operator import is_not, or_

from lodestar._util.lazy import lazy
from lodestar.oniguruma import Span
from lodestar.reference import finishing
from lodestar.reference.finishing import PlainEncoding
from lodestar.reference.interface import Tokens
from lodestar.releases import Version
from lodestar.spec import Padding, Truncation, processors
from lodestar.spec.processors import Processor, RobertaProcessing
from lodestar.spec.steps import ByteLevel

# A pair's windows are a product, and a stride close to the length multiplies the tokens.
MAX_OVERFLOW_WINDOWS = 2**20
MAX_OVERFLOW_TOKENS = 2**27
# Windows that combine two texts, or two places of one, grow as a power of the text's length.
MAX_COMBINED_WINDOWS = 2**16
# A window costs by its frame, so a template that is several times this long gets fewer.
_USUAL_FRAME = 4

# For each place of a frame: the first of its text's tokens that go there, and past the last.
Runs = Sequence[Span]


class Frame:
    """Post-processed stand-ins: negative ids, each of which keeps the place of a run of tokens.

    For each place there is its position, its text, whether it is a window that overflowed, and
    how many steps trim a space from the start of its run's first token.
    """

    __slots__ = ("are_windows", "plain", "positions", "sequences", "texts", "trimmings")

    def __init__(self, plain: PlainEncoding) -> None:
        self.plain = plain
        self.sequences = len(plain.ranges) or 1
        self.positions = [at for at, token_id in enumerate(plain.ids) if token_id < 0]
        self.texts = [~plain.ids[at] // 2 for at in self.positions]
        self.are_windows = tuple(~plain.ids[at] % 2 == 1 for at in self.positions)
        self.trimmings = [plain.offsets[at][0] - 1 for at in self.positions]

    def filled(self, position: int, runs: Runs) -> int:
        """Where a position comes to lie once the runs are in, before any padding."""
        for start, stop in runs[: bisect_left(self.positions, position)]:
            position += stop - start - 1
        return position


def _stand_in(text: int, is_window: bool) -> PlainEncoding:
    """It opens with a space, past the text's start, so its offsets count what trims that."""
    return finishing.of_text(Tokens([~(2 * text + is_window)], [" x"], [(1, 2**32)], [0]), text)


class FinishingPlan:
    """One choice of truncation, post-processing and padding.

    `added` has the number of tokens that are inserted into a single text, and into a pair.
    `trims` has the `add_prefix_space` of each step that trims offsets.
    """

    def __init__(
        self,
        processor: Processor | None,
        add_special_tokens: bool,
        truncation: Truncation | None,
        padding: Padding | None,
        version: Version,
    ) -> None:
        self.truncation, self.padding = truncation, padding
        self.pads_left = padding is not None and padding.direction == "Left"
        self._processor, self._add_special_tokens = processor, add_special_tokens
        self._version = version
        steps = processors.steps(processor).values()
        inserting = steps if add_special_tokens else ()
        self.added = [processors.added_count(inserting, is_pair) for is_pair in (False, True)]
        trimming = (step for step in steps if isinstance(step, ByteLevel | RobertaProcessing))
        self.trims = [step.add_prefix_space for step in trimming if step.trim_offsets]
        self._window_frames: dict[tuple[bool, ...], dict[tuple[bool, ...], Frame]] = {}

    @lazy
    def single(self) -> Frame:
        return Frame(self._post_processed([False]))

    @lazy
    def pair(self) -> Frame:
        return Frame(self._post_processed([False, False]))

    @lazy
    def ends(self) -> tuple[list[int], list[int]] | None:
        """The ids before and after a single text; None unless the frame holds that text once."""
        with suppress(ValueError):  # Encoding will raise it.
            if len(self.single.positions) == 1:
                (at,), ids = self.single.positions, self.single.plain.ids
                return ids[:at], ids[at + 1 :]
        return None

    def kept(self, lengths: Sequence[int]) -> list[Span]:
        """The tokens that stay of one text or two."""
        if (cut := self.truncation) is None:
            return [(0, length) for length in lengths]
        kept = finishing.kept_lengths(cut, self.added[len(lengths) - 1], lengths)
        return [finishing.window(*both, cut) for both in zip(lengths, kept, strict=True)]

    def ranges(self, frame: Frame, runs: Runs, target: int) -> dict[int, range]:
        """The positions of each text in a frame that is filled, and padded to `target`."""
        shift = max(target - frame.filled(frame.plain.size, runs), 0) if self.pads_left else 0
        return {
            text: range(shift + frame.filled(at.start, runs), shift + frame.filled(at.stop, runs))
            for text, at in frame.plain.ranges.items()
        }

    def windows(
        self, frame: Frame, runs: Runs, lengths: Sequence[int], size: int
    ) -> list[tuple[Frame, Runs]]:
        """What overflows from runs that fill a frame to `size` tokens, in `finishing`'s order."""
        if (cut := self.truncation) is None:
            return []
        cuts = [
            (lengths[t], stop - start) for t, (start, stop) in zip(frame.texts, runs, strict=True)
        ]
        counts = [
            1 if is_window else finishing.window_count(*both, cut)
            for both, is_window in zip(cuts, frame.are_windows, strict=True)
        ]
        _check_overflow([count for count in counts if count > 1], frame, size)
        choices: list[tuple[Span, ...]] = []
        for at, count in enumerate(counts):
            later = [finishing.window(*cuts[at], cut, number) for number in range(1, count)]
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
        return finishing.post_process(
            self._processor, parts, self._add_special_tokens, self._version
        )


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
