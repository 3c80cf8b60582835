"""`ChatEncoding`: a conversation's ids, and what follows from the origins of its text."""

from collections.abc import Callable, Sequence
from typing import Any

from lodestar._util.lazy import lazy
from lodestar.chat.conversation import NO_MESSAGE
from lodestar.chat.spelling import Spelling
from lodestar.chat.template import Rendering
from lodestar.chat.traced import runs_of
from lodestar.chat.turns import Stretch, TurnLayout
from lodestar.reference import Span

IGNORED_LABEL = -100
_COMPARED = ("text", "ids", "assistant_mask", "message_indices")


class ChatEncoding:
    """The rendered `text` and its `ids`. Every list has an entry per token.

    The turns are worked out when they are first asked for, so a prompt does not pay for them.
    """

    def __init__(
        self, rendering: Rendering, spelling: Spelling, layout: Callable[[], TurnLayout]
    ) -> None:
        self.text = rendering.text
        self.ids: list[int] = spelling.ids.tolist()
        self._spelling = spelling
        self._origins = rendering.origins
        self._layout = layout

    @lazy
    def offsets(self) -> list[Span]:
        """Each token's start and end in the text."""
        return list(zip(self._spelling.starts.tolist(), self._spelling.ends.tolist(), strict=True))

    @lazy
    def assistant_mask(self) -> list[int]:
        """1 for each token that the model would have to generate, and 0 for the others."""
        return self._painted(0, self._stretches[1])

    @lazy
    def message_indices(self) -> list[int]:
        """The index of each token's message; -1 for what the template puts before or after all."""
        return self._painted(NO_MESSAGE, self._stretches[0])

    @property
    def labels(self) -> list[int]:
        """The ids, with -100 outside the mask."""
        pairs = zip(self.ids, self.assistant_mask, strict=True)
        return [token_id if is_masked else IGNORED_LABEL for token_id, is_masked in pairs]

    @property
    def caller_mask(self) -> list[int]:
        """1 for each token that holds text of the caller's, and 0 for the template's own."""
        return self._painted(0, [(start, end, 1) for start, end, _ in runs_of(self._origins)])

    @lazy
    def _stretches(self) -> tuple[list[Stretch], list[Stretch]]:
        return self._layout().stretches()

    def _painted(self, ground: int, stretches: Sequence[Stretch]) -> list[int]:
        """For each token, the value of the last stretch that it overlaps."""
        values = [ground] * len(self._spelling.ids)
        ranges = self._spelling.overlapping(stretches)
        for (start, end, value), (first, stop) in zip(stretches, ranges, strict=True):
            if start < end:
                values[first:stop] = [value] * (stop - first)
        return values

    def __len__(self) -> int:
        return len(self.ids)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ChatEncoding):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in _COMPARED)

    def __repr__(self) -> str:
        return f"<ChatEncoding: {len(self):,} tokens>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stretches": self._stretches, "_layout": None}
