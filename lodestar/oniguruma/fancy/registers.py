"""fancy-regex's registers, in the order in which it numbers them.

They follow the two of each group, and the heights of its open cuts follow them. The order shows in
a condition on a group that the pattern lacks, which tests whatever lies at that group's place.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import count
from typing import NamedTuple

from lodestar.oniguruma.bounds import MAX_HEIGHT, MAX_PARTS, check_depth, check_size
from lodestar.oniguruma.machine import CannotMatch, Run

_MOST_NESTED_CALLS = 19


class Site(NamedTuple):
    """A place where a group is called. The engine copies the group there, with its registers."""

    group: int
    callee: int
    slot: int


def may_call(calls: tuple[Site, ...], site: Site) -> bool:
    """Whether the engine makes this call within those that are open."""
    return sum(each.group == site.group for each in calls) < _MOST_NESTED_CALLS


class Registers:
    """Ask for each register before those of the parts within its own."""

    def __init__(self, groups: int) -> None:
        self._groups, self._slots = groups, count()
        # What the pattern holds, and then each callee: registers by their slots, and calls.
        self._units: list[list[int | Site]] = [[]]
        self._absent: list[int] = []
        self._keys: list[Hashable] = []

    def new(self) -> Callable[[Run], Hashable]:
        """A register, as the function that gives its key in `Run.shared`."""
        self._units[-1].append(slot := next(self._slots))
        return lambda run: (slot, run.shared.get("calls") or ())

    def call(self, group: int, callee: int) -> Site:
        """Note a call. The callees count from 1."""
        self._units[-1].append(site := Site(group, callee, next(self._slots)))
        return site

    def begin_callee(self) -> None:
        """What is asked for from now on belongs to the next callee."""
        self._units.append([])

    def stray_test(self, group: int) -> Callable[[Run], bool]:
        """The test of a group that does not exist. It works once the registers are settled."""
        self._absent.append(group)
        place = 2 * (group - self._groups)

        def test(run: Run) -> bool:
            if place < len(self._keys):
                return run.shared.get(self._keys[place]) is not None
            if max(place - len(self._keys), 1) > run.counters.get("most cuts", 0):
                raise CannotMatch("tests an absent group, which makes its engine panic,")
            return True

        return test

    def settle(self) -> list[int]:
        """Number the registers if any test needs that, and give the groups that are absent."""
        if self._absent:
            self._keys = list(self._laid_out(0, (), count()))
        return self._absent

    def _laid_out(
        self, unit: int, calls: tuple[Site, ...], visits: Iterator[int]
    ) -> Iterator[Hashable]:
        for entry in self._units[unit]:
            check_size(next(visits), MAX_PARTS, "calls and registers")
            if not isinstance(entry, Site):
                yield entry, calls
            elif may_call(calls, entry):
                check_depth(len(calls), MAX_HEIGHT, "calls")
                yield from self._laid_out(entry.callee, (*calls, entry), visits)
