"""The subset construction, with threads kept in the order in which a backtracker tries them."""

from lodestar.oniguruma.alphabet import bits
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

MAX_WORK = 200_000
_MAX_STATES = 4_096

# The steps to go on from, best first; the previous symbol; whether a match ended before it.
_State = tuple[tuple[int, ...], int, bool]


class Subsets:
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


def _contexts(nfa: Nfa) -> list[int]:
    """For each symbol, the first one that no look-behind tells from it."""
    masks = {mask for operation, mask, _ in nfa.steps if operation == BEHIND}
    firsts: dict[tuple[int, ...], int] = {}
    return [
        firsts.setdefault(tuple(mask >> symbol & 1 for mask in masks), symbol)
        for symbol in range(nfa.every_symbol.bit_length())
    ]
