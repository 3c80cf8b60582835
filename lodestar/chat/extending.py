"""What to append to ids that a model has sampled, so that the conversation goes on."""

from collections.abc import Container

from lodestar.chat.conversation import ASSISTANT, Conversation
from lodestar.chat.spelling import ChatSpeller, Spelling
from lodestar.chat.template import Rendering
from lodestar.chat.turns import Dialect, TurnLayout


def render_after(
    dialect: Dialect, conversation: Conversation, count: int, prompt: bool
) -> tuple[Rendering, TurnLayout]:
    """Render a conversation of which the first `count` messages have their ids already."""
    budget = conversation.budget()
    rendering = conversation.render(dialect.template, prompt, budget)
    layout = TurnLayout(dialect, conversation, rendering, False)
    if conversation.roles[count - 1] == ASSISTANT and layout.is_torn(count - 1):
        conversation.messages[count - 1]["content"] = ""  # It would come again, after the results.
        rendering = conversation.render(dialect.template, prompt, budget)
        layout = TurnLayout(dialect, conversation, rendering, False)
    return rendering, layout


class Sequel:
    """The ids of a rendering that follow the text of its first `count` messages."""

    def __init__(
        self, speller: ChatSpeller, text: str, spelling: Spelling, layout: TurnLayout, count: int
    ) -> None:
        start, end, _, _ = layout.seams(count)[-1]
        spans = [(start, end), (0, layout.next_text(count))]
        (first, closed), (_, bridged) = spelling.overlapping(spans)
        self._speller = speller
        self._ids: list[int] = spelling.ids[first:].tolist()
        self._closing = closed - first if start < end else 0  # So many end the turn,
        self._bridge = bridged - first  # and so many come before any new text.
        is_shared = self._ids and spelling.starts[first] < start
        self._shared = text[start : spelling.ends[first]] if is_shared else ""

    def after(self, sampled: list[int], stops: Container[int]) -> list[int]:
        """The ids less those that `sampled` ends with. Any of the `stops` ends the turn."""
        done = since = 0
        for size in range(1, self._bridge + 1):
            if self._ids[size - 1] in self._speller.control:
                since = size - 1
            # A model may spell in its own way what comes before its last control token.
            may_differ = not done and since < self._closing
            start = since if may_differ else 0
            if sampled[start - size :] == self._ids[start:size]:
                done = size
        if sampled[-1] in stops:
            done = max(done, self._closing)
        if self._shared and not done:  # One token joins the message's end to the template's text.
            return self._speller.continuation(self._shared) + self._ids[1:]
        return self._ids[done:]
