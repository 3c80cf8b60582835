"""How a template opens and ends an assistant's turn, read from the text that it writes itself."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

from lodestar.chat.budget import ChatError, OverBudget
from lodestar.chat.conversation import ASSISTANT, Conversation, Message
from lodestar.chat.template import Template

_ATOM = r"<[^<>\s]{1,64}>|\[[^\[\]\s]{1,64}\]|\w+|."
_MOST_ATOMS_MATCHED = 256
_PLACE = {"place": {"type": "string", "description": "A town"}}
_PARAMETERS = {"type": "object", "properties": _PLACE, "required": ["place"]}
SAMPLE_TOOL = {
    "type": "function",
    "function": {"name": "weather", "description": "The forecast", "parameters": _PARAMETERS},
}
_CALL_ID = "call00001"  # Some templates insist on nine letters or digits.


class Markers:
    """Cuts a template's text into atoms, so that two texts never part inside a token or a word.

    `stops` are the control tokens at which the checkpoint says that generation stops.
    """

    def __init__(self, control: Collection[str], stops: Collection[str], source: str) -> None:
        self.control = frozenset(control)
        self.stops = frozenset(stops)
        in_use = (each for each in control if each in stops or each in source)
        unusual = [each for each in in_use if not re.fullmatch(_ATOM, each)]
        choices = [*map(re.escape, sorted(unusual, key=len, reverse=True)), _ATOM]
        self.atoms = re.compile("|".join(choices), re.DOTALL).findall

    def within(self, text: str) -> list[str]:
        """The control tokens in a text."""
        return [atom for atom in self.atoms(text) if atom in self.control]

    def agree(self, first: str, second: str) -> int:
        """How long the start is that two texts share."""
        size = 0
        for ours, theirs in zip(self.atoms(first), self.atoms(second), strict=False):
            if ours != theirs:
                break
            size += len(ours)
        return size

    def end_of_likeness(self, prompt: str, gap: str) -> int:
        """Where in the gap the longest stretch ends that the prompt has too; else the gap's end."""
        wanted, atoms = (self.atoms(text)[-_MOST_ATOMS_MATCHED:] for text in (prompt, gap))
        _, start, size = SequenceMatcher(None, wanted, atoms, autojunk=False).find_longest_match()
        return len(gap) - sum(map(len, atoms[start + size :])) if size else len(gap)


@dataclass(frozen=True, slots=True)
class Habits:
    """What a template does with a plain conversation.

    `enders` end a reply, be it the last or not. If `is_open`, a reply has no end of its own, and
    the token that opens the next turn ends it. `prompt` follows a question that awaits its answer,
    and `user_opening` comes before a question. The `epilogue` follows the last turn, whoever has
    it, as a generation prompt does that is written unasked.
    """

    enders: tuple[str, ...] = ()
    is_open: bool = False
    prompt: str = ""
    user_opening: str = ""
    epilogue: str = ""

    def without_epilogue(self, text: str, prompt: bool) -> str:
        """A rendering as it would be if more turns followed, or only the generation prompt."""
        if not prompt:
            return text.removesuffix(self.epilogue)
        if not self.epilogue.rstrip().endswith(self.enders):  # It is no turn, but the prompt.
            return text
        before, _, after = text.rpartition(self.epilogue)
        return before + after


class Sampler:
    """Renders small conversations of its own with the variables of a caller's."""

    def __init__(self, template: Template, markers: Markers, like: Conversation) -> None:
        self._template = template
        self._markers = markers
        self._like = like
        self._budget = like.budget()
        self._in_parts = False
        self._frame = Habits()
        self._in_parts = self._after([self._says("user")], False) is None
        self._frame = self._with_epilogue()

    def habits(self) -> Habits:
        ask, reply = self._says("user"), self._says(ASSISTANT)
        prompt = self._after([ask], True) or ""
        closing, gap = self._after([ask, reply], False), self._after([ask, reply, ask], False, 1)
        if closing is None:
            return Habits(prompt=prompt)
        last = self._ender([ask, reply])
        found = self._markers.within(gap or "")
        earlier = [last] if last in found else found[: bool(last or not closing.strip())]
        opening = (gap or "")[self._markers.agree(closing, gap or "") :]
        if last and earlier and opening.startswith(earlier[0]):
            opening = opening.removeprefix(earlier[0]).lstrip()
        enders = tuple(dict.fromkeys(filter(None, [last, *earlier])))
        return Habits(enders, not closing.strip(), prompt, opening, self._frame.epilogue)

    def stops(self) -> list[str]:
        """The tokens with which a model ends a reply or a call of a tool."""
        ask, habits = self._says("user"), self.habits()
        found = list(habits.enders[:1])
        for arguments in ({"place": "Oslo"}, '{"place": "Oslo"}'):
            function = {"name": "weather", "arguments": arguments}
            call = {"id": _CALL_ID, "type": "function", "function": function}
            calling = self._says(ASSISTANT, "") | {"tool_calls": [call]}
            result = self._says("tool") | {"tool_call_id": _CALL_ID, "name": "weather"}
            if habits.enders and not habits.is_open:
                found += filter(None, [self._ender([ask, calling], habits.enders)])
            elif habits.is_open and (gap := self._after([ask, calling, result], False, 1)):
                closing = self._after([ask, calling], False) or ""
                found += self._markers.within(gap[self._markers.agree(closing, gap) :])[:1]
        return found

    def _ender(self, messages: list[Message], known: Sequence[str] = ()) -> str | None:
        """The token that ends the last message, when nothing follows it."""
        closing = self._after(messages, False) or ""
        prompted = self._after(messages, True)
        shared = closing if prompted is None else closing[: self._markers.agree(closing, prompted)]
        own = self._markers.within(shared)
        if sure := [each for each in own if each in self._markers.stops or each in known]:
            return sure[0]
        if len(shared) < len(closing) and (known or not own):
            return next(iter(self._markers.within(closing[len(shared) :])), None)
        return own[-1] if own else None

    def _with_epilogue(self) -> Habits:
        """An epilogue follows the end of a last question and of a last reply, but no other."""
        ask, reply = self._says("user"), self._says(ASSISTANT)
        asked, closing = self._after([ask], False) or "", self._after([ask, reply], False) or ""
        if (enders := self._markers.within(asked)[:1]) and closing.endswith(asked):
            epilogue = asked.partition(enders[0])[2].lstrip()
            gap = self._after([ask, reply, ask], False, 1) or ""
            if gap.startswith(closing.removesuffix(epilogue)) and not gap.startswith(closing):
                return Habits(tuple(enders), epilogue=epilogue)
        return Habits()

    def _says(self, role: str, text: str = "Hello") -> dict[str, Any]:
        content = [{"type": "text", "text": text}] if self._in_parts else text
        return {"role": role, "content": content}

    def _after(self, messages: list[Message], prompt: bool, index: int = -1) -> str | None:
        """The template's text after a message's, up to the next's. None if it is not rendered."""
        sample = self._like.with_messages(messages)
        try:
            text, origins, _ = sample.render(self._template, prompt, self._budget)
        except OverBudget:
            raise
        except ChatError:
            return None
        text, index = self._frame.without_epilogue(text, prompt), index % len(messages)
        runs = [(run, sample.owners[run.origin]) for run in sample.message_runs(origins)]
        limit = next((run.start for run, owner in runs if owner > index), len(text))
        own = {run.origin: run.end for run, owner in runs[::-1] if owner == index}
        return text[max(own.values()) : limit] if own else None


def end_of_turn(
    markers: Markers, habits: Habits, gap: str, closing: str, prompted: str | None, is_last: bool
) -> int:
    """Where in the gap after a reply the token ends that ends it.

    `closing` and `prompted` are what would follow the reply if the conversation stopped there,
    without the generation prompt and with it.
    """
    agreed = markers.agree(closing, gap)
    if prompted is not None:
        agreed = min(agreed, markers.agree(closing, prompted))
    atoms = markers.atoms(gap)
    ends = list(accumulate(map(len, atoms)))
    own = sum(end <= agreed for end in ends)
    first = 0 if closing == prompted else own
    while first and (atoms[first - 1] in markers.control or atoms[first - 1].isspace()):
        first -= 1
    is_whole = agreed == len(closing) and bool(closing.strip())
    if not habits.is_open or agreed < len(closing):
        for at in range(first, own if is_whole else len(atoms)):
            if atoms[at] in habits.enders:
                return ends[at]
        if is_whole:
            return len(closing.rstrip())
    following = next((at for at in range(own, len(atoms)) if not atoms[at].isspace()), None)
    # After the last reply comes the generation prompt, whose first token ends nothing.
    may_end = habits.enders if habits.is_open and is_last else markers.control
    return ends[following] if following is not None and atoms[following] in may_end else agreed
