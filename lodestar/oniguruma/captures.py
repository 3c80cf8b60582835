"""A pattern's groups, and the back-references, calls and conditions that name them."""

from lodestar.oniguruma.nodes import Backreference, Captured, Group, Node, Recursion
from lodestar.oniguruma.scanner import DIGITS, OnigurumaForbids, Scanner
from lodestar.unicode import charset
from lodestar.unicode.tables import property_set

_NAME_CLOSERS = {"<": ">", "'": "'"}


class Captures:
    """Numbers the groups as they open, and resolves references to them."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._count = 0
        self._closed: dict[int, Node] = {}
        self._names: dict[str, list[int]] = {}
        self._numbers_used: list[int] = []
        self._forbidden: set[int] = set()

    def open(self, *, named: bool, forbidden: bool) -> int:
        """Number a new group, reading its name. `forbidden`: it stands where none may capture."""
        self._count += 1
        if named:
            name = self._name()
            if name[0] in property_set("digit") or name[0] not in charset("regex_word"):
                raise self._scanner.invalid(f"{name!r} cannot name a group")
            self._names.setdefault(name, []).append(self._count)
        if forbidden:
            self._forbidden.add(self._count)
        return self._count

    def close(self, group: Group) -> None:
        """Note that a group has ended."""
        self._closed[group.index] = group

    def read_call(self) -> Node:
        """After `\\g`, read a name. A group that has ended is written out again."""
        name = self._name()
        if name == "0":
            return Recursion(0)
        if not name.lstrip("+-").isdigit() and len(self._names.get(name, ())) != 1:
            raise self._scanner.refuse("a call to no one earlier group")
        if not 0 < (index := self._index(name)) <= self._count:
            raise self._scanner.refuse("a call to a group that has not begun")
        return self._closed.get(index) or Recursion(index)

    def read_condition(self) -> Node | None:
        """After `(?(`, read `1)` or `<name>)`, if a group is what the condition names."""
        scanner = self._scanner
        if scanner.sees(*_NAME_CLOSERS):
            index = self._index(self._name())
        elif scanner.sees(*DIGITS, "+", "-"):
            index = self._index(scanner.take_run(DIGITS + "+-"))
        else:
            return None
        if not scanner.take(")") or scanner.sees(")"):
            raise scanner.refuse("a condition that is not a group with a branch after it")
        return Captured(self._ended(index))

    def read_reference(self) -> Node | None:
        """After a backslash, read `1` or `k<name>`, if a back-reference is what follows."""
        scanner, start = self._scanner, self._scanner.at
        if scanner.sees("k<", "k'"):
            scanner.take("k")
            return Backreference(self._ended(self._index(self._name())))
        digits = scanner.take_run(DIGITS, 9)
        if digits[:1] not in ("", "0") and int(digits) <= max(9, self._count):
            return Backreference(self._ended(self._numbered(int(digits))))
        scanner.at = start
        return None

    def check(self) -> None:
        """Raise for what shows only at the end: once a group has a name, unnamed ones are plain."""
        if self._numbers_used and self._names:
            raise self._scanner.invalid(
                "a back-reference by number stands beside named groups", OnigurumaForbids
            )
        for number in self._numbers_used:
            if not 0 < number <= self._count:
                raise self._scanner.invalid(f"a back-reference names the absent group {number}")
        named = {index for indices in self._names.values() for index in indices}
        if self._forbidden & (named or self._forbidden):
            raise self._scanner.invalid(
                "a negative look-behind holds a capturing group", OnigurumaForbids
            )

    def _name(self) -> str:
        closer = _NAME_CLOSERS[self._scanner.next("a group's name")]
        name = self._scanner.take_until(closer, "a group's name")
        if not name or ")" in name[1:]:
            raise self._scanner.invalid(f"{name!r} cannot name a group")
        return name

    def _index(self, name: str) -> int:
        sign, digits = (name[0], name[1:]) if name[0] in "+-" else ("", name)
        if digits.isascii() and digits.isdigit() and len(digits) < 10:
            offset = {"": 0, "+": self._count, "-": self._count + 1}[sign]
            return self._numbered(offset + int(name) if int(name) else 0)
        if "+" in name[1:] or "-" in name[1:]:
            raise self._scanner.refuse("a back-reference with a recursion level")
        if name not in self._names:
            raise self._scanner.invalid(f"no earlier group is named {name!r}")
        if len(self._names[name]) > 1:
            self._scanner.refuse("a back-reference to a name that several groups share")
        return self._names[name][0]

    def _numbered(self, number: int) -> int:
        self._numbers_used.append(number)
        return number

    def _ended(self, index: int) -> int:
        if index not in self._closed:
            self._scanner.refuse("a back-reference to a group that has not ended")
        return index
