"""Questions about patterns that their DFAs answer for every text. In doubt, the weaker answer."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import lru_cache

from lodestar.oniguruma import Dfa
from lodestar.parity.pipeline_probes import automaton, examples, tree
from lodestar.spec.steps import Pattern
from lodestar.unicode import CharSet

_MOST_STATE_PAIRS = 20_000


class Matcher:
    """A pattern's DFA, read for what its matches, and the gaps between them, can hold."""

    def __init__(self, dfa: Dfa) -> None:
        self.dfa = dfa
        self._bounds, self._numbers = dfa.classes[::2], dfa.classes[1::2]
        width = dfa.class_count + 1
        table = dfa.transitions
        self.rows = [table[at : at + width] for at in range(0, len(table), width)]
        self._sure = sure = self._sure_states()
        # The classes at which a match that is not empty begins, whatever stands around them.
        self._starters = {
            number
            for number in set(self._numbers)
            if all(self.rows[start][number] in sure for start in dfa.starts)
        }

    def class_of(self, code: int) -> int:
        """The class of a code point."""
        return self._numbers[bisect_right(self._bounds, code) - 1]

    @property
    def leaves_no_gaps(self) -> bool:
        """Whether every character of every text is in some match."""
        return self._starters.issuperset(map(self.class_of, _scalar_starts(self.dfa)))

    @property
    def gaps_are_single(self) -> bool:
        """Whether of any two neighbouring characters, one at least is in a match."""
        doubtful = set(self._numbers) - self._starters
        states = (
            self.rows[self.rows[start][first]][second]
            for start in set(self.dfa.starts)
            for first in doubtful
            for second in doubtful
        )
        return all(self.dfa.accepting[state] or state in self._sure for state in states)

    def may_hold(self, text: str, *, scattered: bool = False) -> bool:
        """Whether one match or gap might contain the text; if `scattered`, with more between."""
        return self._may_hold([self.class_of(ord(char)) for char in text], scattered)

    def may_hold_more(self, text: str) -> bool:
        """Whether one match, or one gap, might contain the text and something besides."""
        symbols = [self.class_of(ord(char)) for char in text]
        return any(
            self._may_hold([extra, *symbols]) or self._may_hold([*symbols, extra])
            for extra in range(self.dfa.class_count)
        )

    def _may_hold(self, symbols: list[int], scattered: bool = False) -> bool:
        if self._starters.isdisjoint(symbols):
            return True
        states = set(range(1, len(self.rows)))
        for symbol in symbols:
            states = {self.rows[state][symbol] for state in states} - {0}
            if scattered:
                states = self._onward(states)
        return any(any(self.rows[state]) for state in states)

    def _onward(self, states: set[int]) -> set[int]:
        """These states, and all that further characters lead to."""
        found, pending = set(states), list(states)
        while pending:
            fresh = set(self.rows[pending.pop()]) - found - {0}
            found |= fresh
            pending += fresh
        return found

    def _sure_states(self) -> set[int]:
        """The states from which every continuation of the text ends a match."""
        accepting, sure = self.dfa.accepting, set(range(1, len(self.rows)))
        while lost := {
            state
            for state in sure
            if not accepting[self.rows[state][-1]]
            or not all(accepting[after] or after in sure for after in self.rows[state][:-1])
        }:
            sure -= lost
        return sure


@lru_cache(maxsize=32)
def matcher(pattern: Pattern) -> Matcher | None:
    """The pattern's matcher, if it has a DFA."""
    dfa = automaton(pattern)
    return Matcher(dfa) if dfa else None


def same_matches(a: Pattern, b: Pattern) -> bool:
    """Whether two patterns are sure to find the same matches in every text."""
    return a == b or tree(a) == tree(b) or next(divergences(a, b), None) is None


def divergences(a: Pattern, b: Pattern) -> Iterator[str]:
    """Texts, shortest first, in which a match of one ends where none of the other does.

    Where that cannot be worked out, the last is the empty text.
    """
    first, second = matcher(a), matcher(b)
    if not first or not second:
        yield ""
        return
    symbols = _common_classes(first, second)
    symbols[first.dfa.class_count, second.dfa.class_count] = ""
    seen: dict[tuple[int, int], str] = {}
    for (x, y), before in reversed(symbols.items()):
        seen.setdefault((first.dfa.starts[x], second.dfa.starts[y]), before)
    pending = deque(seen)
    while pending and len(seen) <= _MOST_STATE_PAIRS:
        left, right = states = pending.popleft()
        for (x, y), char in symbols.items():
            after = first.rows[left][x], second.rows[right][y]
            if first.dfa.accepting[after[0]] != second.dfa.accepting[after[1]]:
                yield seen[states] + char
            if char and after not in seen:
                seen[after] = seen[states] + char
                pending.append(after)
    if pending:
        yield ""


def _common_classes(a: Matcher, b: Matcher) -> dict[tuple[int, int], str]:
    """A character for each way to be in a class of both."""
    starts = sorted({*_scalar_starts(a.dfa), *_scalar_starts(b.dfa)})
    runs: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for start, stop in zip(starts, [*starts[1:], 0x110000], strict=True):
        runs.setdefault((a.class_of(start), b.class_of(start)), []).append((start, stop))
    return {both: examples(CharSet.from_ranges(each), 1)[0] for both, each in runs.items()}


def _scalar_starts(dfa: Dfa) -> list[int]:
    return [code for code in (*dfa.classes[::2], 0xE000) if not 0xD800 <= code < 0xE000]
