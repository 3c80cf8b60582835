"""The backtracking machine at work on one text: its state, and each kind of step.

Open choices, calls and captures are all kept in lists and dicts, so Python never recurses.
"""

from array import array
from collections.abc import Callable, Container, Hashable, Sequence
from itertools import accumulate
from re import Match
from time import thread_time
from typing import Any

from lodestar.oniguruma.nodes import Action, Backreference, Captured, Folding, Repeat
from lodestar.unicode import string_map

# A step is (method of `Run`, operand, next step), and the method gives the step to take.
Step = tuple[Callable[..., int], Any, int]
Table = dict[Hashable, Any]
# Its start, its end, and the start that a repeat sees: that of the last capture within it, if any.
_Capture = tuple[int, int, int]
Matcher = Callable[..., Match[str] | None]

FAIL, MATCH = -1, -2
# The machine is slow, so it earns time as it moves through the text, but cannot save it up.
SECONDS_PER_PLACE = 1e-3
_GIVE_BACK, _DEFERRED = 0, 1
_STEPS_BETWEEN_CHECKS = 2_000
_MOST_ENTRIES, _MOST_ENTRIES_PER_CHARACTER = 2**20, 32


class CannotMatch(Exception):
    """The search cannot go on. The message completes "the pattern ..."."""


class Run:
    """The state of the searches in one text.

    `frame` has the registers of one call, and `shared` those of the match, such as its captures.
    Backtracking restores these and `at`. It does not restore `limit`, where the text seems to end.
    """

    def __init__(self, steps: list[Step], text: str, symbols: str, deadline: float) -> None:
        self.text, self._symbols = text, symbols
        self.offsets: Sequence[int] = range(len(text) + 1)
        """The number of bytes before each place."""
        if not text.isascii():
            self.offsets = array("I", accumulate(map(len, map(str.encode, text)), initial=0))
        self._steps, self._deadline, self._fuel = steps, deadline, 0
        self._seconds, self._paid_to = deadline - thread_time(), 0
        self.origin = self.skip_to = self.start = self.at = self.limit = 0
        self.counters: Table = {}
        self.frame: Table = {}
        self.shared: Table = {}
        # An open choice is (step, at, frame, length of the trail, a note for that step).
        self.stack: list[tuple[int, int, Table, int, Any]] = []
        self._trail: list[tuple[Table, Hashable, Any]] = []
        self._note: Any = None
        self._defers = False

    def attempt(self, step: int, start: int) -> bool:
        """Look for a match from `start`. Once one is found, it ends at `at`."""
        self.start = self.at = start
        self.limit = len(self.text)
        self.frame, self.shared, self.stack, self._trail = {"depth": 0}, {}, [], []
        return self.resume(step)

    def resume(self, step: int = FAIL) -> bool:
        """Look for the next way to match."""
        steps, stack, trail = self._steps, self.stack, self._trail
        while step != MATCH:
            if step == FAIL:
                if not stack:
                    return False
                step, self.at, self.frame, length, self._note = stack.pop()
                while len(trail) > length:
                    table, key, value = trail.pop()
                    table[key] = value
            else:
                self._fuel -= 1
                if self._fuel < 0:
                    self._check_limits()
                method, operand, then = steps[step]
                step = method(self, operand, then)
        return True

    def _check_limits(self) -> None:
        self._fuel = _STEPS_BETWEEN_CHECKS
        now, places = thread_time(), max(self.start - self._paid_to, 0)
        self._deadline = min(self._deadline + SECONDS_PER_PLACE * places, now + self._seconds)
        self._paid_to += places
        if now > self._deadline:
            raise TimeoutError
        most = _MOST_ENTRIES + _MOST_ENTRIES_PER_CHARACTER * len(self.text)
        if len(self.stack) + len(self._trail) > most:
            raise CannotMatch("backtracks too much: it passed the limit of open choices")

    def write(self, table: Table, key: Hashable, value: object) -> None:
        """Set a register of `frame` or `shared`, until the machine backtracks past this place."""
        self._trail.append((table, key, table.get(key)))
        table[key] = value

    def defer(self, undo: Callable[["Run"], object]) -> None:
        """Call this on backtracking past this place, even if a cut comes between."""
        self._defers = True
        self._push(_DEFERRED, undo)

    def cut(self, height: int) -> None:
        """Give up the choices above this height of the stack."""
        stack = self.stack
        stack[height:] = [e for e in stack[height:] if e[0] == _DEFERRED] if self._defers else []

    def _push(self, step: int, note: object = None) -> None:
        self.stack.append((step, self.at, self.frame, len(self._trail), note))

    def _retreat(self, floor: int, then: int, barriers: Container[str] = ()) -> int:
        """Go on from here and, failing that, from each place back to `floor` or a barrier."""
        if self.at > floor and self._symbols[self.at - 1] not in barriers:
            self._push(_GIVE_BACK, (floor, then, barriers))
        return then

    def _give_back(self, _: None, then: int) -> int:
        self.at -= 1
        return self._retreat(*self._note)

    def _undo(self, _: None, then: int) -> int:
        self._note(self)
        return FAIL

    def read(self, symbols: frozenset[str], then: int) -> int:
        """Consume one character."""
        if self.at < self.limit and self._symbols[self.at] in symbols:
            self.at += 1
            return then
        return FAIL

    def read_many(self, operand: tuple[Matcher, int, int], then: int) -> int:
        """Repeat one class greedily, with one open choice for all its rounds."""
        (matcher, low, high), start = operand, self.at
        if run := matcher(self._symbols, start, min(self.limit, start + high)):
            self.at = run.end()
            self._fuel -= (self.at - start) >> 4
        return self._retreat(start + low, then) if self.at >= start + low else FAIL

    def fork(self, first: int, then: int) -> int:
        """Try the operand's step, and failing that the next."""
        self.stack.append((then, self.at, self.frame, len(self._trail), None))
        return first

    def anchor(self, matcher: Matcher, then: int) -> int:
        """Test an anchor, which sees past `limit`."""
        return then if matcher(self._symbols, self.at) else FAIL

    def boundary(self, matcher: Matcher, then: int) -> int:
        """Test a word boundary. At the very start, the oracle's does not see past `limit`."""
        return then if matcher(self._symbols if self.at or self.limit else "", self.at) else FAIL

    def act(self, action: Action, then: int) -> int:
        """Perform an action."""
        return then if action.perform(self) else FAIL

    def at_origin(self, _: None, then: int) -> int:
        """Test that the search began here."""
        return then if self.at == self.origin else FAIL

    def keep(self, _: None, then: int) -> int:
        """Let the match start here."""
        self.write(self.shared, "start", self.at)
        return then

    def mark(self, operand: tuple[int, list[int]], then: int) -> int:
        """Note the state before a body that may be cut."""
        slot, loops = operand
        rounds = [(loop, self.shared.get(loop)) for loop in loops]
        self.write(self.frame, slot, (len(self.stack), self.at, self.limit, rounds))
        return then

    def commit(self, slot: int, then: int) -> int:
        """Give up the choices since the mark, and the rounds that were left open."""
        height, _, _, rounds = self.frame[slot]
        self.cut(height)
        for loop, value in rounds:
            self.write(self.shared, loop, value)
        return then

    def refute(self, slot: int, then: int) -> int:
        """Fail, past all choices since the mark."""
        del self.stack[self.frame[slot][0] :]
        return FAIL

    def rewind(self, slot: int, then: int) -> int:
        """Go back to the place of the mark."""
        self.at = self.frame[slot][1]
        return then

    def step_back(self, operand: tuple[int, int, frozenset[str]], then: int) -> int:
        """Go to each place where a look-behind may begin, the nearest first.

        It cannot begin before one of the `barriers`.
        """
        (least, most, barriers), start = operand, self.at
        if least != most:
            self.limit = start
        self.at, floor = start - least, max(start - most, 0)
        return self._retreat(floor, then, barriers) if self.at >= 0 else FAIL

    def at_limit(self, _: None, then: int) -> int:
        """Test that a look-behind has come to its end."""
        return then if self.at == self.limit else FAIL

    def lift_limit(self, slot: int, then: int) -> int:
        """Restore the limit of the mark."""
        self.limit = self.frame[slot][2]
        return then

    def enter(self, slot: int, then: int) -> int:
        """Begin to count rounds."""
        self.write(self.frame, slot, 0)
        return then

    def loop(self, operand: tuple[int, Repeat, int], then: int) -> int:
        """Choose between one more round and what follows."""
        slot, node, again = operand
        if (count := self.frame[slot]) < node.low:
            return again
        if count == node.high:
            return then
        return self.fork(then, again) if node.lazy else self.fork(again, then)

    def begin_round(self, operand: tuple[int, Repeat], then: int) -> int:
        """Count a round, and note what it must change."""
        slot, node = operand
        self.write(self.frame, slot, count := self.frame[slot] + 1)
        if count > node.free_rounds:
            held = [self.shared.get(index) for index in node.watched]
            self.write(self.shared, slot, (self.at, held, self.shared.get(slot)))
        return then

    def end_round(self, operand: tuple[int, Repeat, int], then: int) -> int:
        """Leave the repeat after an empty round.

        As in the oracle, that round stays open, and one that recursed into it takes it for its own.
        """
        slot, node, loop = operand
        if self.frame[slot] > node.free_rounds:
            began, held, outer = self.shared[slot]
            if began == self.at and all(map(_is_alike, held, map(self.shared.get, node.watched))):
                return then
            self.write(self.shared, slot, outer)
        return loop

    def call(self, target: tuple[dict[int, int], int, int], then: int) -> int:
        """Match a group, with registers of its own."""
        entries, index, most = target
        if self.frame["depth"] == most:
            return FAIL
        self.frame = {"depth": self.frame["depth"] + 1, "caller": (self.frame, then)}
        self._trail.append((self.frame, None, None))  # so that the limit of memory counts it
        return entries[index]

    def back(self, _: None, then: int) -> int:
        """Return from a call."""
        self.frame, then = self.frame["caller"]
        return int(then)

    def open(self, index: int, then: int) -> int:
        """Begin a capture. Until it ends, the group holds nothing."""
        self.write(self.frame, index, self.at)
        self.write(self.shared, index, None)
        return then

    def close(self, index: int, then: int) -> int:
        """End a capture."""
        start, inner = self.frame[index], self.shared[index]
        self.write(self.shared, index, (start, self.at, inner[0] if inner else start))
        return then

    def record(self, event: tuple[int, bool], then: int) -> int:
        """Add the start or end of a group to the history, which references with a level read."""
        entry = (*event, self.at, self.frame["depth"], self.shared.get("history"))
        self.write(self.shared, "history", entry)
        return then

    def captured(self, node: Captured, then: int) -> int:
        """Test that a group holds something."""
        return then if self._captures(node) else FAIL

    def refer(self, node: Backreference, then: int) -> int:
        """Consume what a group holds."""
        limit = self.limit if node.level is None else len(self.text)
        for start, end, _ in self._captures(node):
            wanted = self.text[start:end]
            if node.folding:
                size = len(wanted.encode())
                length = _caseless_length(
                    wanted, self.text[self.at : min(limit, self.at + size)], node.folding
                )
            else:
                length = len(wanted) if self.text.startswith(wanted, self.at, limit) else None
            self._fuel -= len(wanted) >> 4
            if length is not None or not wanted:
                self.at += length or 0
                return then
        return FAIL

    def _captures(self, node: Backreference | Captured) -> list[_Capture]:
        if node.level is None:
            return list(filter(None, map(self.shared.get, reversed(node.indices))))
        entry, end = self.shared.get("history"), None
        while entry:
            index, is_end, at, depth, entry = entry
            self._fuel -= 1
            if index in node.indices and depth == self.frame["depth"] + node.level:
                if is_end:
                    end = at
                elif end is not None:
                    return [(at, end, at)]
        return []


FIRST_STEPS: list[Step] = [(Run._give_back, None, FAIL), (Run._undo, None, FAIL)]


def _is_alike(old: _Capture | None, new: _Capture | None) -> bool:
    if old is new or not (old and new):
        return old is new
    return (old[0], old[1]) == (new[2], new[1]) or (old[0] == old[1] and new[2] == new[1])


def _caseless_length(wanted: str, text: str, folding: Folding) -> int | None:
    """The oracle compares character by character, but in as many bytes as were captured."""
    left, folds = len(wanted.encode()), string_map("case_fold")
    if len(text) < len(wanted) or len(text.encode()) < left:
        return None

    def fold(char: str, seen: str) -> str:
        return folds.get(seen, char) if folding == "unicode" or char.isascii() else char

    for char, other in zip(wanted, text, strict=False):
        data = other.encode()
        if left <= 0 or fold(char, char) != fold(
            other, _misread(data[:left]) if data[left:] else other
        ):
            return None
        left -= len(data)
    return len(wanted)


def _misread(data: bytes) -> str:
    """The character that the oracle takes the first bytes of a longer one for."""
    code = data[0] & (0x7F >> len(data) if data[1:] else 0xFF)
    for byte in data[1:]:
        code = code << 6 | byte & 0x3F
    return chr(code)
