"""The groups of a pattern, and the back-references to them."""

from lodestar.oniguruma.escapes import DIGITS
from lodestar.oniguruma.nodes import Backreference, Node, choice
from lodestar.oniguruma.scanner import Scanner
from lodestar.unicode import charset
from lodestar.unicode.tables import property_set

NAME_CLOSERS = {"<": ">", "'": "'"}


class Captures:
    """Numbers the groups as they open, and resolves references to them."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._count = 0
        self._closed: set[int] = set()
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

    def close(self, index: int) -> None:
        """Note that a group has ended."""
        self._closed.add(index)

    def read_reference(self) -> Node | None:
        """After a backslash, read `1` or `k<name>`, if a back-reference is what follows."""
        scanner, start = self._scanner, self._scanner.at
        if scanner.sees("k<", "k'"):
            scanner.take("k")
            return self._named(self._name())
        digits = scanner.take_run(DIGITS, 9)
        if digits[:1] not in ("", "0") and int(digits) <= max(9, self._count):
            return self._numbered(int(digits))
        scanner.at = start
        return None

    def check(self) -> None:
        """Raise for what shows only at the end: once a group has a name, unnamed ones are plain."""
        if self._numbers_used and self._names:
            raise self._scanner.invalid("a back-reference by number stands beside named groups")
        for number in self._numbers_used:
            if not 0 < number <= self._count:
                raise self._scanner.invalid(f"a back-reference names the absent group {number}")
        named = {index for indices in self._names.values() for index in indices}
        if self._forbidden & (named or self._forbidden):
            raise self._scanner.invalid("a negative look-behind holds a capturing group")

    def _name(self) -> str:
        closer = NAME_CLOSERS[self._scanner.next("a group's name")]
        name = self._scanner.take_until(closer, "a group's name")
        if not name or ")" in name[1:]:
            raise self._scanner.invalid(f"{name!r} cannot name a group")
        return name

    def _named(self, name: str) -> Node:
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
        return choice(map(self._reference, self._names[name]))

    def _numbered(self, number: int) -> Node:
        self._numbers_used.append(number)
        return self._reference(number)

    def _reference(self, index: int) -> Node:
        if index not in self._closed:
            self._scanner.refuse("a back-reference to a group that has not ended")
        return Backreference(index)
