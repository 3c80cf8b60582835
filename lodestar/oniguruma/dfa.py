"""A pattern as tables that find, without backtracking, the match that a backtracker would."""

from array import array
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

from lodestar.oniguruma.alphabet import Alphabet, alphabet_of
from lodestar.oniguruma.matching import Span, scan
from lodestar.oniguruma.minimize import equivalent_states
from lodestar.oniguruma.nfa import CannotCompile, Nfa, spell_out_references
from lodestar.oniguruma.nodes import Chars, Node, literal, walk
from lodestar.oniguruma.parser import parse
from lodestar.oniguruma.subsets import MAX_WORK, Subsets

_MAX_SETS = 256
_COSTLIEST_PATTERNS = 4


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
        firsts = self._row(self.starts[-1])[:-1]
        return self._can_end_unmatched({state for state in firsts if self.accepting[state]})

    def leaves_no_gaps(self) -> bool:
        """Whether some text that is not empty surely matches at every place in any text."""
        firsts = {state for start in set(self.starts) for state in self._row(start)[:-1]}
        matches_empty = any(self.accepting[state] for state in firsts)
        return not (matches_empty or self._can_end_unmatched(firsts))

    def _can_end_unmatched(self, states: set[int]) -> bool:
        """Whether, from one of these states, the text can end with no further match found."""
        pending, seen = set(states), set(states)
        while pending:
            *onward, at_end = self._row(pending.pop())
            if not self.accepting[at_end]:
                return True
            fresh = {state for state in onward if not self.accepting[state]} - seen
            pending |= fresh
            seen |= fresh
        return False

    def _row(self, state: int) -> "array[int]":
        width = self.class_count + 1
        return self.transitions[state * width : (state + 1) * width]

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
    return _costed(node)[0]


class Dfas:
    """The DFAs of one chain. After the work of a few costly ones, the rest are left to `regex`.

    Each is built once, for the readers, the rules and the kernel alike.
    """

    def __init__(self) -> None:
        self._made: dict[tuple[str, bool], Dfa | None] = {}
        self._spent = 0.0

    def of(self, source: str, is_regex: bool) -> Dfa | None:
        """The DFA of a regular expression or of a literal text, if it is to have one."""
        key = source, is_regex
        if key not in self._made and self._spent < _COSTLIEST_PATTERNS:
            self._made[key], cost = _costed_source(*key)
            self._spent += cost
        return self._made.get(key)


@lru_cache(maxsize=64)
def _costed_source(source: str, is_regex: bool) -> tuple[Dfa | None, float]:
    return _costed(parse(source) if is_regex else literal(source))


def _costed(node: Node) -> tuple[Dfa | None, float]:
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
