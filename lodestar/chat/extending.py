"""What to append to ids that a model has sampled, so that the conversation goes on."""

from collections.abc import Container
from typing import NamedTuple

from lodestar.chat.conversation import ASSISTANT, Conversation
from lodestar.chat.spelling import ChatSpeller, Spelling
from lodestar.chat.template import Rendering
from lodestar.chat.turns import Dialect, TurnLayout


class Sequel(NamedTuple):
    """The ids after a message's text.

    The first `closing` of them end its turn, and the first `bridge` come before any new text.
    """

    ids: list[int]
    closing: int
    bridge: int

    def after(
        self, sampled: list[int], control: Container[int], stops: Container[int]
    ) -> list[int]:
        """The ids less those that `sampled` ends with. Any of the `stops` ends the turn."""
        done = since = 0
        for size in range(1, self.bridge + 1):
            if self.ids[size - 1] in control:
                since = size - 1
            # A model may spell in its own way what comes before its last control token.
            is_like = (
                not done
                and since < self.closing
                and sampled[since - size :] == self.ids[since:size]
            )
            if is_like or sampled[-size:] == self.ids[:size]:
                done = size
        return self.ids[max(done, self.closing) if sampled[-1] in stops else done :]


def render_after(
    dialect: Dialect, conversation: Conversation, count: int, prompt: bool
) -> tuple[Rendering, TurnLayout]:
    """Render a conversation of which the first `count` messages have their ids already."""
    budget = conversation.budget(dialect.template)
    rendering = conversation.render(dialect.template, prompt, budget)
    layout = TurnLayout(dialect, conversation, rendering, False)
    if conversation.roles[count - 1] == ASSISTANT and layout.is_torn(count - 1):
        conversation.messages[count - 1]["content"] = ""  # It would come again, after the results.
        rendering = conversation.render(dialect.template, prompt, budget)
        layout = TurnLayout(dialect, conversation, rendering, False)
    return rendering, layout


def sequel_of(
    speller: ChatSpeller, text: str, spelling: Spelling, layout: TurnLayout, count: int
) -> Sequel:
    """What follows the text of the first `count` messages."""
    start, end, _, _ = layout.seams(count)[-1]
    (first, closed), (_, bridged) = spelling.overlapping(
        [(start, end), (0, layout.next_text(count))]
    )
    ids: list[int] = spelling.ids[first:].tolist()
    if ids and spelling.starts[first] < start:  # One token joins the message's end to what follows.
        ids[:1] = speller.continuation(text[start : spelling.ends[first]])
    shift = len(ids) - len(spelling.ids)
    return Sequel(ids, max(closed + shift, 0) if start < end else 0, bridged + shift)
