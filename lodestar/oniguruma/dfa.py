"""A pattern as tables that find, without backtracking, the match that a backtracker would.

The subset construction keeps threads in the order in which a backtracker tries them, and
Hopcroft's algorithm minimises the result.
"""

from array import array
from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache

from lodestar._util.frozen import Frozen
from lodestar.oniguruma.matching import Span, scan
from lodestar.oniguruma.nfa import (
    AGAIN,
    AHEAD,
    BEHIND,
    FORK,
    MATCH,
    READ,
    ROUND,
    CannotCompile,
    Nfa,
)
from lodestar.oniguruma.nodes import CharClasses, Node, Search, bits, classes_of, literal, sets_of
from lodestar.oniguruma.parser import parse
from lodestar.oniguruma.plain import without_references

_MAX_SETS = 256
_COSTLIEST_PATTERNS = 4

MAX_WORK = 200_000
_MAX_STATES = 4_096
# The steps to go on from, best first; the previous symbol; whether a match ended before it.
_State = tuple[tuple[int, ...], int, bool]


class Dfa(Frozen):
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
    if isinstance(node := without_references(node), Search):
        return None, 0.0
    try:
        if len(sets_of(node)) > _MAX_SETS:
            raise CannotCompile
        alphabet = classes_of(node)
        subsets = _Subsets(Nfa(node, alphabet))
        return _pack(subsets, alphabet), subsets.work / MAX_WORK
    except CannotCompile:
        return None, 1.0


class _Subsets:
    """All states that a pattern can reach. `rows` has their targets by symbol; state 0 is dead."""

    def __init__(self, nfa: Nfa) -> None:
        self._nfa = nfa
        self.work = 0
        self._contexts = _contexts(nfa)
        self._states: list[_State] = [((), 0, False)]
        self._numbers = {self._states[0]: 0}
        self.starts = [self._number(((nfa.start,), before, False)) for before in self._contexts]
        # The list of states grows while it is read.
        self.rows = [self._row(threads, before) for threads, before, _ in self._states]
        self.accepting = [accepting for _, _, accepting in self._states]

    def _number(self, state: _State) -> int:
        number = self._numbers.setdefault(state, len(self._states))
        if number == len(self._states):
            self._states.append(state)
        return number

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK or len(self._states) > _MAX_STATES:
            raise CannotCompile

    def _row(self, threads: tuple[int, ...], before: int) -> list[int]:
        reads, matched = self._follow(threads, before)
        targets: list[list[int]] = [[] for _ in self._contexts]
        self._spend(2 * len(targets) + sum(mask.bit_count() for _, mask in reads))
        for step, mask in reads:
            for symbol in bits(mask):
                targets[symbol].append(step)
        return [
            self._number((tuple(steps), context if steps else 0, matched >> symbol & 1 == 1))
            for symbol, (steps, context) in enumerate(zip(targets, self._contexts, strict=True))
        ]

    def _follow(self, threads: tuple[int, ...], before: int) -> tuple[list[tuple[int, int]], int]:
        """Run the threads up to their next reads, for every next symbol at once.

        Gives the steps after those reads, best first, each with its symbols; and the symbols
        before which a match ends. A match cuts off every thread that is worse than itself.
        """
        steps, everything = self._nfa.steps, self._nfa.every_symbol
        reads: list[tuple[int, int]] = []
        reached: dict[int, int] = {}
        seen: dict[tuple[int, int], int] = {}
        matched = 0
        # `rounds` has a bit for each loop whose round began here, and so is still empty.
        pending = [(step, 0, everything) for step in reversed(threads)]
        while pending:
            self._spend(1)
            step, rounds, symbols = pending.pop()
            known = seen.get((step, rounds), 0)
            if not (symbols := symbols & ~(known | matched)):
                continue
            seen[step, rounds] = known | symbols
            operation, operand, then = steps[step]
            if operation == READ:
                if fresh := symbols & operand & ~reached.get(then, 0):
                    reached[then] = reached.get(then, 0) | fresh
                    reads.append((then, fresh))
            elif operation == FORK:
                pending += ((then, rounds, symbols), (operand, rounds, symbols))
            elif operation == MATCH:
                matched |= symbols
            elif operation == AHEAD:
                pending.append((then, rounds, symbols & operand))
            elif operation == ROUND:
                pending.append((then, rounds | 1 << operand, symbols))
            elif operation == AGAIN:
                empty = rounds & 1 << step
                pending.append((operand if empty else then, rounds ^ empty, symbols))
            elif operand >> before & 1:
                pending.append((then, rounds, symbols))
        return reads, matched


def _pack(subsets: _Subsets, alphabet: CharClasses) -> Dfa:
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


def _step_map(alphabet: CharClasses, renumbered: list[int]) -> "array[int]":
    steps: list[int] = []
    last = None
    for start, old in zip(alphabet.starts, alphabet.classes, strict=True):
        if renumbered[old] != last:
            last = renumbered[old]
            steps += (start, last)
    return array("I", steps)


def _contexts(nfa: Nfa) -> list[int]:
    """For each symbol, the first one that no look-behind tells from it."""
    masks = {mask for operation, mask, _ in nfa.steps if operation == BEHIND}
    firsts: dict[tuple[int, ...], int] = {}
    return [
        firsts.setdefault(tuple(mask >> symbol & 1 for mask in masks), symbol)
        for symbol in range(nfa.every_symbol.bit_length())
    ]


def equivalent_states(rows: list[list[int]], accepting: list[bool]) -> list[int]:
    """Number the states so that two share a number if no text tells them apart. State 0 keeps 0."""
    arrivals: list[list[tuple[int, int]]] = [[] for _ in rows]
    for state, row in enumerate(rows):
        for symbol, target in enumerate(row):
            arrivals[target].append((symbol, state))
    block_of = [int(accepts) for accepts in accepting]
    blocks = [{state for state, block in enumerate(block_of) if block == n} for n in (0, 1)]
    splitters = [1]
    while splitters:
        sources: defaultdict[int, list[int]] = defaultdict(list)
        for target in blocks[splitters.pop()]:
            for symbol, state in arrivals[target]:
                sources[symbol].append(state)
        for states in sources.values():
            splitters += _split(blocks, block_of, states)
    numbers: dict[int, int] = {}
    return [numbers.setdefault(block, len(numbers)) for block in block_of]


def _split(blocks: list[set[int]], block_of: list[int], states: list[int]) -> range:
    """Part these states from the others of their blocks. The smaller halves are the new blocks."""
    first_new = len(blocks)
    touched: defaultdict[int, set[int]] = defaultdict(set)
    for state in states:
        touched[block_of[state]].add(state)
    for number, inside in touched.items():
        block = blocks[number]
        if len(inside) < len(block):
            smaller = inside if 2 * len(inside) <= len(block) else block - inside
            block -= smaller
            for state in smaller:
                block_of[state] = len(blocks)
            blocks.append(smaller)
    return range(first_new, len(blocks))
