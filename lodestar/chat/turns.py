"""Where each message lies in a rendered chat, and what of it a model would have to write.

The caller's text is placed by its origins. What remains is to share out the template's text in the
gap between two messages. For that the conversation is rendered as if it stopped there, and only
what follows the last message's text is compared with the gap, so it does not matter how a template
rewrites what came before. Gaps repeat, within a conversation and from one to the next, so each
kind is worked out once. Gaps before replies are of one kind only if all is the same that the
generation prompt can depend on.
"""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from lodestar._util.lazy import lazy
from lodestar.chat.budget import Budget, ChatError, OverBudget
from lodestar.chat.conversation import ASSISTANT, NO_MESSAGE, SYSTEM_ROLES, Conversation
from lodestar.chat.endings import Habits, Markers, Sampler, end_of_turn
from lodestar.chat.template import Rendering, Template
from lodestar.chat.traced import OWN, OriginRun

_CHARACTERS_REMEMBERED = 2**22
_MOST_RUNS_BACK = 3
_OPENING_MESSAGES = 16  # So far into a conversation, all roles before a gap tell its kind.
_RECENT_MESSAGES = 3


class Seam(NamedTuple):
    """Places in the text between two messages.

    The first one's text ends at `text_end` and, if it is a reply, its turn at `turn_end`. The
    second begins at `cut` and, if it is a reply, the model begins to write at `turn_start`.
    """

    text_end: int
    turn_end: int
    cut: int
    turn_start: int


Stretch = tuple[int, int, int]  # A start, an end, and a value for the text between them.


class _Known(NamedTuple):
    """A seam that holds for every gap of its kind.

    `turn_start` counts from the last run before the seam, and the other places from the run that
    is `back` runs earlier. A reply's own text may begin with the `rest` of the generation prompt.
    """

    back: int
    seam: Seam
    rest: str


class Dialect:
    """A template, and what has been learnt about it. Forgetting costs only time."""

    def __init__(self, template: Template, markers: Markers, bos: str) -> None:
        self.template = template
        self.markers = markers
        self.bos = bos
        self.seams: dict[object, _Known] = {}
        self._habits: dict[object, Habits] = {}
        self._size = 0

    def habits(self, conversation: Conversation, settings: object) -> Habits:
        habits = self._habits.get(settings)
        if habits is None:
            habits = Sampler(self.template, self.markers, conversation).habits()
            self._make_room(settings)
            self._habits[settings] = habits
        return habits

    def remember(self, kind: object, known: _Known) -> None:
        self._make_room(kind)
        self.seams[kind] = known

    def _make_room(self, key: object) -> None:
        self._size += len(repr(key))
        if self._size > _CHARACTERS_REMEMBERED:
            self.seams, self._habits, self._size = {}, {}, 0


class TurnLayout:
    """The turns of one rendering. If it is `unfinished`, its last message runs to its end."""

    def __init__(
        self, dialect: Dialect, conversation: Conversation, rendering: Rendering, unfinished: bool
    ) -> None:
        self._dialect = dialect
        self._conversation = conversation
        self._text = rendering.text
        self._marked = rendering.marked
        self._unfinished = unfinished
        inputs = dialect.template.prompt_inputs
        seen = [inputs.seen(v, name) for name, v in conversation.variables.items()]
        self._settings = (*conversation.settings, *seen)
        self._histories = inputs.histories(conversation.messages)
        self.habits = dialect.habits(conversation, self._settings)
        self._all_runs = conversation.message_runs(rendering.origins)
        self._runs = [OriginRun(0, 0, OWN), *_in_order(self._all_runs, conversation)]
        self._owners = [conversation.owners.get(run.origin, NO_MESSAGE) for run in self._runs]
        starts = [*[run.start for run in self._runs[1:]], len(self._text)]
        self._gaps = tuple([self._text[r.end : s] for r, s in zip(self._runs, starts, strict=True)])
        self._first_runs = {run.origin: run for run in reversed(self._all_runs)}

    @lazy
    def _budget(self) -> Budget:
        return self._conversation.budget()

    def stretches(self) -> tuple[list[Stretch], list[Stretch]]:
        """The text's message indices, and its mask. Where stretches overlap, the later holds."""
        roles = self._conversation.roles
        seams = self.seams(len(roles))
        messages = [(seams[at].cut, seams[at + 1].cut, at) for at in range(len(roles))]
        strays = self._strays(messages)
        if self._marked is not None:
            return messages + strays, [(start, end, 1) for start, end, _ in self._marked]
        mask = [
            (seams[at].turn_start, seams[at + 1].turn_end, 1)
            for at, role in enumerate(roles)
            if role == ASSISTANT
        ]
        for start, end, owner in strays:
            if is_reply := roles[owner] == ASSISTANT:
                end = self._end_of_late(end, owner)
            messages.append((start, end, owner))
            mask.append((start, end, int(is_reply)))
        return messages, mask

    def seams(self, count: int) -> list[Seam]:
        """The seam before the first message, and the one after each of the first `count`."""
        seams = [self._opening()]
        for index in range(1, count + 1):
            seams.append(self._seam(index, seams[-1]))
        return seams

    def next_text(self, index: int) -> int:
        """Where the caller's text of this message, or of a later one, begins."""
        at = bisect_left(self._owners, index)
        return self._runs[at].start if at < len(self._runs) else len(self._text)

    def is_torn(self, index: int) -> bool:
        """Whether the template puts some of a message's text after that of a later one."""
        in_order = {run.origin for run in self._runs}
        owners = self._conversation.owners
        return any(owners[leaf] == index for leaf in self._first_runs.keys() - in_order)

    def _seam(self, index: int, before: Seam) -> Seam:
        """The seam between a message and the one before it, which begins at the seam `before`."""
        text, runs = self._text, self._runs
        if self._unfinished and index == len(self._conversation.roles):
            return Seam(*[len(text)] * 4)
        last = first = bisect_left(self._owners, index) - 1
        # Text that a template repeats, such as a tool's name, may lie in the next turn already.
        while first and (index == 1 or self._first_runs[runs[first].origin] is not runs[first]):
            if last - first == _MOST_RUNS_BACK:
                break
            first -= 1
        known = self._dialect.seams.get(kind := self._kind(index, first, last))
        if known is None:
            known = self._work_out(index, last, before)
            if known.back <= last - first:
                self._dialect.remember(kind, known)
        back, (text_end, end, cut, start), rest = known
        anchor = runs[last - back].end
        start += runs[last].end
        if rest and text.startswith(rest[0], start):
            start += self._dialect.markers.agree(rest, text[start : start + len(rest) + 1])
        cut = anchor + cut if anchor + cut > before.cut else before.cut
        return Seam(anchor + text_end, anchor + end, cut, start if start > cut else cut)

    def _kind(self, index: int, first: int, last: int) -> object:
        """All that a template is taken to go by when it ends one message and opens the next."""
        conversation = self._conversation
        since = 0 if index <= _OPENING_MESSAGES else index - _RECENT_MESSAGES
        message = conversation.messages[index - 1]
        unseen = index - 1 - self._owners[last]  # Text that is dropped here may show at the end.
        return (
            self._settings,
            conversation.roles[since : index + 1],
            index == len(conversation.roles),
            (unseen, repr(message)) if unseen else tuple(message),
            self._histories[index - 1] if self._histories else None,
            self._gaps[first : last + 1],
        )

    def _work_out(self, index: int, last: int, before: Seam) -> _Known:
        markers, roles = self._dialect.markers, self._conversation.roles
        ends_reply = roles[index - 1] == ASSISTANT
        opens_reply = index < len(roles) and roles[index] == ASSISTANT
        anchor, closing = self._tail(index, last, False)
        prompt_anchor, prompt = (
            self._tail(index, last, True) if ends_reply or opens_reply else (0, None)
        )
        if ends_reply and closing and (later := self._later_end(anchor, last, closing)):
            anchor, closing = later, None
        gap, base = self._gaps[anchor], self._runs[anchor].end
        habits = self.habits
        if closing is None:  # How the template would stop here is no help: take a turn's first end.
            found = (gap.find(each) + len(each) for each in habits.enders if each in gap)
            after = gap[min(found, default=0) :]
            closing = "" if after == gap else gap.removesuffix(after.lstrip())
            habits = replace(habits, is_open=False) if closing else habits
        text_end, end = 0, markers.agree(closing, gap)
        cut, start, rest = end, 0, ""
        if ends_reply:
            text_end = max(before.turn_start - base, 0)  # A reply without text: pass its opening.
            prompted = prompt[text_end:] if prompt is not None and prompt_anchor == anchor else None
            rests = gap[text_end:], closing[text_end:], prompted
            end = text_end + end_of_turn(markers, habits, *rests, index == len(roles))
            cut = end if habits.is_open else len(gap) - len(gap[end:].lstrip())
        if opens_reply:
            start, rest = self._turn_start(self._gaps[last], prompt, closing, prompt_anchor == last)
            if anchor == last:
                cut = min(cut, max(start, end if ends_reply else 0))
        return _Known(last - anchor, Seam(text_end, end, cut, start), rest)

    def _later_end(self, anchor: int, last: int, closing: str) -> int | None:
        """The run that a reply ends with, if it has more text here than it would as the last."""
        if self._gaps[anchor].startswith(closing.rstrip()):
            return None
        gaps = enumerate(self._gaps[anchor : last + 1], anchor)
        found = next((at for at, gap in gaps if any(e in gap for e in self.habits.enders)), None)
        return None if found == anchor else found

    def _turn_start(
        self, gap: str, prompt: str | None, closing: str, is_aligned: bool
    ) -> tuple[int, str]:
        """Where the generation prompt ends in the gap, or the two part; and what is left of it."""
        markers = self._dialect.markers
        if prompt is not None and is_aligned:
            shared = markers.agree(prompt, gap)
            lead = markers.agree(prompt, closing)
            if shared == len(prompt) or shared > lead or shared == lead == len(closing) > 0:
                return shared, prompt[shared:] if shared == len(gap) else ""
        return markers.end_of_likeness(self.habits.prompt if prompt is None else prompt, gap), ""

    def _tail(self, count: int, last: int, prompt: bool) -> tuple[int, str | None]:
        """Render the first messages: which run their text ends with, and what follows it there."""
        conversation = self._conversation
        try:
            text, origins, _ = conversation.render(
                self._dialect.template, prompt, self._budget, count
            )
        except OverBudget:
            raise
        except ChatError:
            return last, None
        text = self.habits.without_epilogue(text, prompt)
        theirs = _in_order(conversation.message_runs(origins), conversation)
        leaves = {run.origin for run in self._runs[: last + 1]}
        final = next((run for run in reversed(theirs) if run.origin in leaves), None)
        if final is None:
            return 0, text
        said = text[final.start : final.end]
        times = sum(
            run.origin == final.origin and text[run.start : run.end] == said for run in theirs
        )
        ours = [at for at in range(last + 1) if self._runs[at].origin == final.origin]
        alike = [at for at in ours if self._text[self._runs[at].start : self._runs[at].end] == said]
        return (alike[:times] or ours)[-1], text[final.end :]

    def _opening(self) -> Seam:
        """The seam before the first message, ahead of which is only what the template adds."""
        dialect, role = self._dialect, self._conversation.roles[0]
        gap = self._gaps[0]
        cut = start = len(dialect.bos) if gap.startswith(dialect.bos) else 0
        if role == "user" and self.habits.user_opening and self._owners[1:2] == [0]:
            cut = start = max(gap.rfind(self.habits.user_opening), cut)
        elif role == ASSISTANT:
            start = max(dialect.markers.end_of_likeness(self.habits.prompt, gap), cut)
        return Seam(0, 0, cut, start)

    def _strays(self, messages: list[Stretch]) -> list[Stretch]:
        """The caller's text that the template moves into the turn of another message."""
        owners, strays = self._conversation.owners, []
        for run in self._all_runs:
            start, end, owner = messages[owners[run.origin]]
            if not start <= run.start < end:
                first = self._first_runs[run.origin]
                if not start <= first.start < end:
                    strays.append((run.start, run.end, owner))
        return strays

    def _end_of_late(self, end: int, index: int) -> int:
        """For part of a reply that comes after a tool's result: its end, or the turn's after it."""
        if index not in self._owners:
            raise ChatError(
                f"the template takes message {index} out of its order, so what the model would "
                "write of it is not known. Mark that with {% generation %}"
            )
        enders = (each for each in self.habits.enders if self._text.startswith(each, end))
        return end + len(next(enders, ""))


def _in_order(runs: list[OriginRun], conversation: Conversation) -> list[OriginRun]:
    """The runs but for those that come after a later message's, and moved system prompts."""
    owners = [conversation.owners[run.origin] for run in runs]
    if owners == sorted(owners):
        return runs
    ahead, highest = [], 0
    for run, owner in zip(runs, owners, strict=True):
        if owner >= highest:
            ahead.append((run, owner))
            highest = highest if conversation.roles[owner] in SYSTEM_ROLES else owner
    kept, lowest = [], len(conversation.roles)
    for run, owner in reversed(ahead):
        if owner <= lowest:
            kept.append(run)
            lowest = owner
    return kept[::-1]
