"""A pattern as tables that find, without backtracking, the match that a backtracker would."""

from array import array
from bisect import bisect_right
from dataclasses import dataclass

from lodestar.pattern.alphabet import Alphabet, alphabet_of
from lodestar.pattern.matching import scan
from lodestar.pattern.minimize import equivalent_states
from lodestar.pattern.nfa import CannotCompile, Nfa, spell_out_references
from lodestar.pattern.nodes import Chars, Node, walk
from lodestar.pattern.subsets import MAX_WORK, Subsets
from lodestar.tokens import Span

_MAX_SETS = 256


@dataclass(frozen=True, slots=True)
class Dfa:
    """An anchored matcher with one symbol of context on either side.

    `classes` is a step map from code point to class; the symbol `class_count` is the edge of
    the text. `starts` gives the first state by the previous symbol, and `transitions` the next
    at `state * (class_count + 1) + symbol`; state 0 is dead. Entering an `accepting` state
    means that a match ended just before the symbol read. The last such match is the one.
    """

    classes: "array[int]"
    class_count: int
    transitions: "array[int]"
    accepting: bytes
    starts: "array[int]"

    def spans(self, text: str) -> list[Span]:
        """All matches, as `finder` lists them: the plain reading of the tables, for checks."""
        bounds, numbers = self.classes[::2], self.classes[1::2]
        symbols = [numbers[bisect_right(bounds, ord(char)) - 1] for char in text]
        symbols.append(self.class_count)  # at -1 it is also the symbol before the text

        def search(at: int) -> Span | None:
            for start in range(at, len(symbols)):
                if (end := self._match_end(symbols, start)) is not None:
                    return start, end
            return None

        return scan(search, len(text))

    def can_open_empty(self) -> bool:
        """Whether the first match in some text that is not empty is the empty one at its start."""
        width = self.class_count + 1
        first = self.transitions[self.starts[-1] * width :][: self.class_count]
        pending = {state for state in first if self.accepting[state]}
        seen = set(pending)
        while pending:  # The empty match stands if the text can end with no longer one found.
            *onward, at_end = self.transitions[pending.pop() * width :][:width]
            if not self.accepting[at_end]:
                return True
            pending |= {state for state in onward if not self.accepting[state]} - seen
            seen |= pending
        return False

    def _match_end(self, symbols: list[int], start: int) -> int | None:
        state, end = self.starts[symbols[start - 1]], None
        for at in range(start, len(symbols)):
            state = self.transitions[state * (self.class_count + 1) + symbols[at]]
            if state == 0:
                break
            if self.accepting[state]:
                end = at
        return end


def to_dfa(node: Node) -> Dfa | None:
    """The minimal DFA of a pattern, or None if none can hold it or it would be too large."""
    return costed_dfa(node)[0]


def costed_dfa(node: Node) -> tuple[Dfa | None, float]:
    """`to_dfa`, and the work that it took as a share of the most that one pattern is given."""
    try:
        node = spell_out_references(node)
        if len({part.members for part in walk(node) if isinstance(part, Chars)}) > _MAX_SETS:
            raise CannotCompile
        alphabet = alphabet_of(node)
        subsets = Subsets(Nfa(node, alphabet))
        return _pack(subsets, alphabet), subsets.work / MAX_WORK
    except CannotCompile:
        return None, 1.0


def _pack(subsets: Subsets, alphabet: Alphabet) -> Dfa:
    """Merge equal states, then equal classes, and lay the tables flat."""
    merged = equivalent_states(subsets.rows, subsets.accepting)
    kept = {new: old for old, new in enumerate(merged)}.values()
    rows = [subsets.starts, *(subsets.rows[old] for old in kept)]
    *columns, edge = zip(*([merged[target] for target in row] for row in rows), strict=True)
    numbers: dict[tuple[int, ...], int] = {}
    renumbered = [numbers.setdefault(column, len(numbers)) for column in columns]
    starts, *transitions = zip(*numbers, edge, strict=True)
    return Dfa(
        classes=_step_map(alphabet, renumbered),
        class_count=len(numbers),
        transitions=array("H", [target for row in transitions for target in row]),
        accepting=bytes(subsets.accepting[old] for old in kept),
        starts=array("H", starts),
    )


def _step_map(alphabet: Alphabet, renumbered: list[int]) -> "array[int]":
    steps: list[int] = []
    last = None
    for start, old in zip(alphabet.starts, alphabet.classes, strict=True):
        if renumbered[old] != last:
            last = renumbered[old]
            steps += (start, last)
    return array("I", steps)
