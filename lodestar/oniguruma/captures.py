"""A pattern's groups, and the back-references, calls and conditions that name them."""

import re

from lodestar.oniguruma.nodes import (
    Backreference,
    Call,
    Captured,
    Folding,
    Group,
    Node,
    Repeat,
    rebuilt,
)
from lodestar.oniguruma.repeats import stacked
from lodestar.oniguruma.scanner import DIGITS, Scanner
from lodestar.unicode import charset

_NAME_CLOSERS = {"<": ">", "'": "'"}
_NUMBER = "[+-]?[0-9]+"
_MAX_NUMBER = 2**31 - 1
_MAX_BARE_NUMBER = 1000


class Captures:
    """Numbers the groups as they open, and resolves references to them."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._count = 0
        self._open: set[int] = set()
        self._names: dict[str, list[int]] = {}
        self._numbers_used: list[int] = []
        self._names_called: list[str] = []
        self._forbidden: set[int] = set()

    def open(self, *, named: bool, forbidden: bool) -> int:
        """Number a new group, reading its name. `forbidden`: it stands where none may capture."""
        self._count += 1
        self._open.add(self._count)
        if named:
            name = self._name()
            if name[0] in DIGITS or name[0] not in charset("regex_word"):
                raise self._scanner.invalid(f"{name!r} cannot name a group")
            self._names.setdefault(name, []).append(self._count)
        if forbidden:
            self._forbidden.add(self._count)
        return self._count

    def close(self, index: int) -> None:
        """Note that a group has ended."""
        self._open.remove(index)

    def read_call(self) -> Call:
        """After `\\g`, read a name. Until `resolved`, a call by name has an index below 0."""
        if re.fullmatch(_NUMBER, name := self._name()):
            return Call(self._numbered(name, least=0))
        self._names_called.append(name)
        return Call(-len(self._names_called))

    def read_condition(self) -> Captured | None:
        """After `(?(`, read `1)` or `<name>)`, if a group is what the condition names."""
        scanner, start = self._scanner, self._scanner.at
        if scanner.sees(*_NAME_CLOSERS):
            condition = Captured(*self._target(self._name()))
            if not scanner.take(")"):
                raise scanner.invalid("a condition goes on after its group's name")
            return condition
        found = scanner.take_match(rf"(?!-0+[-+)])({_NUMBER})([+-][0-9]+)?\)")
        if found and all(abs(float(part or 0)) <= _MAX_NUMBER for part in found.groups()):
            return Captured(*self._target(found[0][:-1]))
        scanner.at = start
        return None

    def read_reference(self, folding: Folding) -> Backreference | None:
        """After a backslash, read `1` or `k<name>`, if a back-reference is what follows."""
        scanner, start = self._scanner, self._scanner.at
        if scanner.take_match("k(?=[<'])"):
            name = self._name()
        else:
            name = scanner.take_run(DIGITS, 9)
            if name[:1] in "0" or int(name) > min(max(9, self._count), _MAX_BARE_NUMBER):
                scanner.at = start
                return None
        indices, level = self._target(name)
        return Backreference(indices, level, folding, not self._open.isdisjoint(indices))

    def resolved(self, root: Node) -> Node:
        """The tree once all is read. Beside a group with a name, unnamed ones are plain."""
        if self._numbers_used and self._names:
            fault = "a back-reference or call by number stands beside named groups"
            raise self._scanner.invalid(fault)
        if (number := max(self._numbers_used, default=0)) > self._count:
            raise self._scanner.invalid(f"a back-reference or call names the absent group {number}")
        for name in self._names_called:
            if len(self._names.get(name, ())) != 1:
                raise self._scanner.invalid(f"a call needs exactly one group named {name!r}")
        named = {index for indices in self._names.values() for index in indices}
        if self._forbidden & (named or self._forbidden):
            fault = "a negative look-behind holds a capturing group"
            raise self._scanner.invalid(fault)

        def resolve(node: Node) -> Node:
            if isinstance(node, Call):
                return Call(self._names[self._names_called[~node.index]][0])
            result = rebuilt(node, resolve)
            if isinstance(result, Group) and result.index not in named:
                return result.body
            lost_group = isinstance(node, Repeat) and isinstance(node.body, Group)
            return stacked(result) if lost_group and isinstance(result, Repeat) else result

        return resolve(root) if named else root

    def _name(self) -> str:
        closer = _NAME_CLOSERS[self._scanner.next("a group's name")]
        name = self._scanner.take_until(closer, "a group's name")
        if not name or ")" in name[1:]:
            raise self._scanner.invalid(f"{name!r} cannot name a group")
        return name

    def _target(self, written: str) -> tuple[tuple[int, ...], int | None]:
        """The groups that a reference names, and its level."""
        name, level = written, None
        if found := re.fullmatch("(.+)([+-][0-9]+)", written, re.DOTALL):
            name, level = found[1], self._integer(found[2])
        if re.fullmatch(_NUMBER, name):
            return (self._numbered(name, least=1),), level
        if name not in self._names or any(char not in charset("regex_word") for char in name):
            raise self._scanner.invalid(f"no earlier group is named {name!r}")
        return tuple(self._names[name]), level

    def _integer(self, written: str) -> int:
        if abs(float(written)) > _MAX_NUMBER:
            raise self._scanner.invalid("the number of a group or level is too large")
        return int(float(written))

    def _numbered(self, written: str, least: int) -> int:
        number = self._integer(written)
        if written[0] in "+-":
            number += self._count + (number < 0) if number else -1
        if number < least:
            raise self._scanner.invalid(f"there is no group {written}")
        self._numbers_used.append(number)
        return number
