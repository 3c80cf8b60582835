"""The places at which the oracle tries to match.

Its optimizer picks some bytes that every match should hold, and passes over places too far from
them. That shows where it misjudges a pattern, and where a failed attempt leaves a trace, as with
`(*SKIP)`. So the choice is made here by the oracle's own scores.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

from lodestar.oniguruma.machine import Run
from lodestar.oniguruma.measures import Extent, Extents
from lodestar.oniguruma.nodes import (
    ANY,
    ASCII,
    ENDLESS,
    Anchor,
    Atomic,
    Backreference,
    Call,
    Chars,
    Choice,
    Concatenation,
    Conditional,
    Cursor,
    Group,
    Look,
    Node,
    Repeat,
    is_greedy_dots,
    referenced,
    text_of,
)

_LONGEST_TEXT = 24
_MOST_VISITS = 5
_DOTS = frozenset({".*", r"\O*"})
# How common the oracle takes each byte to be. Any other scores 4.
_COMMONNESS = {
    **dict.fromkeys([*range(32), 127], 1),
    **dict.fromkeys(b"\0)*+,-./:;<=>?@[]^_`{|}~", 5),
    **dict.fromkeys([*b"0123456789\\", *range(65, 91), *range(97, 123)], 6),
    **dict.fromkeys(b'"Ee', 7),
    **dict.fromkeys(b"\t\n\r", 10),
    ord(" "): 12,
}


class _Clue(NamedTuple):
    """A text, or a choice of bytes, at some distance from the start of a match.

    `is_open`: the text runs to the end of its node, so that the next node's may join it.
    """

    data: bytes = b""
    distance: Extent = Extent()
    is_open: bool = False
    opens_line: bool = False

    def commonness(self) -> int:
        return sum(_COMMONNESS.get(byte, 4) for byte in self.data)

    def joined(self, other: "_Clue") -> "_Clue":
        whole = self.data + other.data
        data = _whole_characters(whole, _LONGEST_TEXT)
        return self._replace(data=data, is_open=other.is_open and data == whole)

    def loses(self, score: int, other: "_Clue", other_score: int) -> bool:
        """Whether the other is the better clue. A distance that varies counts against each."""

        def rank(clue: _Clue, score: int) -> tuple[int, int]:
            least, most, _ = clue.distance
            spread = most - least + 1
            weight = int(1000 / spread + 0.5) if 0 < spread <= 100 else 1
            return score * weight * (most < ENDLESS), -least

        return other_score > 0 and (score <= 0 or rank(other, other_score) > rank(self, score))


def _whole_characters(data: bytes, most: int) -> bytes:
    while most < len(data) and data[most] >> 6 == 2:
        most -= 1
    return data[:most]


def _better_text(old: _Clue, new: _Clue) -> _Clue:
    scores = [len(old.data), len(new.data)]
    if 0 < min(scores) <= max(scores) <= 2:
        scores = [
            _COMMONNESS.get(rival.data[0], 4) + 5 * (len(clue.data) > 1)
            for clue, rival in ((old, new), (new, old))
        ]
    return new if old.loses(scores[0], new, scores[1]) else old


def _better_bytes(old: _Clue, new: _Clue) -> _Clue:
    scores = [2**15 // clue.commonness() if clue.data else 0 for clue in (old, new)]
    return new if old.loses(scores[0], new, scores[1]) else old


def _shared_text(one: _Clue, other: _Clue) -> _Clue:
    if one.distance[:2] != other.distance[:2]:
        return _Clue()
    same = takewhile(lambda pair: pair[0] == pair[1], zip(one.data, other.data, strict=False))
    data = _whole_characters(one.data, len(list(same)))
    is_open = one.is_open and other.is_open and one.data == other.data != b""
    return _Clue(data, one.distance, is_open, one.opens_line and other.opens_line)


class _Clues(NamedTuple):
    """What is known of a node's matches: their anchors, and the best clue of each kind."""

    extent: Extent = Extent()
    left: frozenset[str] = frozenset()
    right: frozenset[str] = frozenset()
    opening: _Clue = _Clue()
    inner: _Clue = _Clue()
    ahead: _Clue = _Clue()
    bytes: _Clue = _Clue()

    def then(self, other: "_Clues") -> "_Clues":
        is_first, consumes = self.extent.most == 0, other.extent.most > 0
        left = self.left | other.left if is_first else self.left
        right = other.right | (self.right & {"(?!"} if consumes else self.right)
        text, choice = other.opening, other.bytes
        if is_first and "^" in left:
            text = text._replace(opens_line=True)
            choice = choice._replace(opens_line=choice.opens_line or choice.distance.most == 0)
        opening, inner = self.opening, self.inner
        if inner.is_open and text.data:
            inner = inner.joined(text)
        else:
            inner = _better_text(inner._replace(is_open=inner.is_open and not consumes), text)
        inner = _better_text(inner, other.inner)
        if consumes and self.ahead.distance.most == 0:
            opening = _better_text(opening, self.ahead)
        elif consumes:
            inner = _better_text(inner, self.ahead)
        ahead = self.ahead if self.ahead.data else other.ahead
        choice = _better_bytes(self.bytes, choice)
        return _Clues(self.extent.then(other.extent), left, right, opening, inner, ahead, choice)

    def either(self, other: "_Clues") -> "_Clues":
        mine, theirs, choice = self.bytes, other.bytes, _Clue()
        if mine.data and theirs.data and mine.distance.most >= theirs.distance.least:
            data, distance = (
                bytes({*mine.data, *theirs.data}),
                mine.distance.either(theirs.distance),
            )
            choice = _Clue(data, distance, opens_line=mine.opens_line and theirs.opens_line)
        return _Clues(
            self.extent.either(other.extent),
            self.left & other.left,
            self.right & other.right,
            _shared_text(self.opening, other.opening),
            _shared_text(self.inner, other.inner),
            _shared_text(self.ahead, other.ahead),
            choice,
        )


class _Optimizer:
    def __init__(self, root: Node) -> None:
        self._extents = Extents(root, in_bytes=True)
        self._referenced = set(referenced(root))
        self._visits: Counter[int] = Counter()

    def clues(self, node: Node, before: Extent) -> _Clues:
        """`before` is the extent of all that precedes the node."""
        if text := (text_of(node) or "").encode(errors="surrogatepass"):
            whole = _Clue(distance=before).joined(_Clue(text, is_open=True))
            return _Clues(
                Extent(len(text), len(text)), opening=whole, bytes=_Clue(text[:1], before)
            )
        match node:
            case Chars(members, form) if form == "text" or (
                form == "class" and not members - ASCII
            ):
                firsts = bytes({char.encode()[0] for char in members.chars()})
                extent = self._extents.of(node) if form == "text" else Extent(1, 1)
                return _Clues(extent, bytes=_Clue(firsts, before))
            case Chars() | Backreference():
                return _Clues(self._extents.of(node))
            case Concatenation((body,), "flags") | Atomic(body):
                return self.clues(body, before)
            case Concatenation(items):
                clues = _Clues()
                for item in items:
                    clues = clues.then(self.clues(item, before.then(clues.extent)))
                return clues
            case Choice(branches):
                return reduce(_Clues.either, [self.clues(branch, before) for branch in branches])
            case Conditional(test, then, otherwise) if otherwise:
                return self.clues(Choice((Concatenation((test, then)), otherwise)), before)
            case Repeat() if node.high != 0:
                return self._repeat(node, before)
            case Call() if self._extents.is_recursive(node):
                return _Clues(Extent(0, ENDLESS))
            case Group(_, index) | Call(index):
                return self._group(index, before)
            case Look(body, behind=False, negated=False):
                clues = self.clues(body, before)
                ahead = clues.opening if clues.opening.data else clues.inner
                return _Clues(ahead=ahead._replace(is_open=False), bytes=clues.bytes)
            case Look(behind=False):
                return _Clues(right=frozenset({"(?!"}))
            case Look(negated=False):
                return _Clues(left=frozenset({"(?<="}))
            case Anchor(name) | Cursor(name):
                return _Clues(left=frozenset({name}), right=frozenset({name}))
        return _Clues()

    def _group(self, index: int, before: Extent) -> _Clues:
        self._visits[index] += 1
        if self._visits[index] > _MOST_VISITS:
            return _Clues(Extent(0, ENDLESS))
        clues = self.clues(self._extents.groups[index], before)
        return clues._replace(left=clues.left - _DOTS) if index in self._referenced else clues

    def _repeat(self, node: Repeat, before: Extent) -> _Clues:
        once, is_exact = self.clues(node.body, before), node.low == node.high
        clues = _Clues()
        if node.low:
            text, inner = once.opening, once.inner
            for _ in range(min(node.low - 1, _LONGEST_TEXT)):
                text = text.joined(once.opening) if text.is_open else text
            text = text._replace(is_open=text.is_open and is_exact)
            inner = inner._replace(is_open=inner.is_open and node.high == 1)
            clues = once._replace(opening=text, inner=inner)
        if before.most == 0 and is_greedy_dots(node):
            clues = clues._replace(left=clues.left | {r"\O*" if node.body == ANY else ".*"})
        return clues._replace(extent=once.extent.times(node.low, node.high))


class Starts:
    """The optimizer's plan for a pattern. All distances are in bytes."""

    def __init__(self, root: Node) -> None:
        self._clues = clues = _Optimizer(root).clues(root, Extent())
        text, choice = _better_text(clues.opening, clues.inner), clues.bytes
        score = 200 // choice.commonness() if choice.data else 0
        if choice.data and (not text.data or text.loses(60 * len(text.data), choice, score)):
            self._clue, self._size, source = choice, 1, b"[%b]" % re.escape(choice.data)
        else:
            self._clue, self._size, source = text, len(text.data), re.escape(text.data)
        self._find = re.compile(rb"(?<![^\n])" * self._clue.opens_line + source).search
        is_far = self._clue.distance.most == ENDLESS and self._size > 0
        leads = frozenset() if "(?<=" in clues.left else clues.left
        self._by_lines = ".*" in leads and is_far and "(?!" not in clues.right
        self._only_once = r"\O*" in leads
        self.skips_lines = self._by_lines or self._only_once
        """Whether a failure of a leading `.*` is taken to hold for all that it could consume."""

    def within(self, run: Run) -> Callable[[], Iterator[int]]:
        """A function that gives the places to try for the search that begins at `run.origin`."""
        data, offsets = run.text.encode(), run.offsets

        def places() -> Iterator[int]:
            if not (bounds := self._bounds(data, offsets[run.origin])):
                return
            at, stop = bisect_left(offsets, bounds[0]), bounds[1]
            near, far, _ = self._clue.distance
            end = min(stop + far + self._size - 1, len(data))
            if self._size and far < ENDLESS:
                while at < len(offsets) and (found := self._find(data, offsets[at] + near, end)):
                    at = max(at, bisect_left(offsets, found.start() - far))
                    while offsets[at] <= found.start() - near:
                        yield at
                        at = max(at + 1, run.skip_to)
                    if offsets[at] >= stop:
                        return
            elif not self._size or self._find(data, offsets[at] + near, end):
                yield from self._in_turn(run, at, stop)

        return places

    def _in_turn(self, run: Run, at: int, stop: int) -> Iterator[int]:
        offsets = run.offsets
        while offsets[at] < stop or not self._by_lines:
            yield at
            if offsets[at] >= stop:
                return
            if run.skip_to > at + 1:
                if offsets[at := run.skip_to] > stop:
                    return
            else:
                at = run.text.find("\n", at) + 1 or len(run.text) if self._by_lines else at + 1

    def _bounds(self, data: bytes, start: int) -> tuple[int, int] | None:
        """The first place that the anchors leave, and where to stop."""
        clues, end = self._clues, len(data)
        if r"\G" in clues.left:
            return start, min(start + 1, end)
        if r"\A" in clues.left:
            return None if start else (0, 1)
        if r"\z" in clues.right or r"\Z" in clues.right:
            last = end - (r"\z" not in clues.right and data.endswith(b"\n"))
            if last and start <= last:
                start = max(start, last - clues.extent.most)
                stop = min(end, end - clues.extent.least + 1)
                return (start, stop) if start <= stop and clues.extent.least <= end else None
            return start, end
        return start, min(start + 1, end) if self._only_once else end
