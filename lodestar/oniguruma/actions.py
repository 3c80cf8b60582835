"""The constructs that work on the machine's own state: absent functions and callouts."""

import operator
import re
from typing import Literal

from lodestar._util.frozen import Frozen
from lodestar.oniguruma.machine import CannotMatch, Run
from lodestar.oniguruma.nodes import (
    ANY,
    EMPTY,
    Action,
    Anchor,
    Atomic,
    Chars,
    Choice,
    Look,
    Node,
    Repeat,
    sequence,
)
from lodestar.oniguruma.scanner import Scanner


class Move(Action):
    """A copy between the machine's place or limit and a register of the call.

    A `lasting` save of the limit is restored on backtracking, even out of an atomic group.
    """

    verb: Literal["save limit", "restore limit", "save place", "restore place", "clear"]
    slot: str = ""
    lasting: bool = False

    def perform(self, run: Run) -> bool:
        """Make the copy."""
        match self.verb:
            case "save limit" | "save place":
                run.write(run.frame, self.slot, run.at if self.verb == "save place" else run.limit)
            case "restore place":
                run.at = run.frame[self.slot]
            case "clear":
                run.limit = len(run.text)
            case _:
                run.limit = run.frame[self.slot]
        if self.lasting:
            run.defer(Move("restore limit", self.slot).perform)
        return True


class _Failure(Action):
    def perform(self, run: Run) -> bool:
        return False


FAILURE = _Failure()
REFUSAL = Anchor("(*FAIL)", Look(EMPTY, negated=True))
IGNORED = Anchor("(?{...})", EMPTY)


def absent(unwanted: Node | None, wanted: Node | None, key: int) -> list[Node]:
    """`(?~|unwanted|wanted)`: the text seems to end where `unwanted` first matches.

    Without `wanted` it stays so, and with neither it is whole again. `key` is the construct's own.
    """
    outer, inner, start, here = (f"{name} {key}" for name in ("outer", "inner", "start", "here"))
    save, restore = Move("save limit", outer, lasting=not wanted), Move("restore limit", outer)

    def undone(node: Node, slot: str = outer) -> Node:
        return Choice((node, sequence([Move("restore limit", slot), FAILURE])))

    if not unwanted:
        return [save, undone(Move("clear"))]
    probe = sequence([Move("save place", here), unwanted, Move("restore limit", here), FAILURE])
    match wanted:
        case Repeat(step, low, high, lazy=False) | Atomic(Repeat(step, low, high, lazy=False)) if (
            step is _ANYTHING.body or (isinstance(step, Chars) and step.form in ("text", "class"))
        ):
            steps: Node = Repeat(Choice((probe, step)), low, high)
            return [save, undone(Atomic(steps) if isinstance(wanted, Atomic) else steps), restore]
    survey = undone(Atomic(Repeat(Choice((probe, ANY)), 0, None)))
    narrowing = [save, Move("save place", start), survey, Move("restore place", start)]
    return narrowing + (
        [wanted, Move("save limit", inner), undone(restore, inner)] if wanted else []
    )


_ANYTHING = Repeat(Chars(ANY.members, "dot"), 0, None)


def without(unwanted: Node, key: int) -> list[Node]:
    """`(?~unwanted)`."""
    return absent(unwanted, _ANYTHING, key)


class _Signature(Frozen):
    """The kinds of a callout's arguments, and the value of the last if it may be left out."""

    kinds: tuple[Literal["number", "count", "letter", "text"], ...] = ()
    default: int | str | None = None


_SIGNATURES = {
    **dict.fromkeys(["FAIL", "MISMATCH", "SKIP"], _Signature()),
    **dict.fromkeys(["COUNT", "TOTAL_COUNT"], _Signature(("letter",), ">")),
    "ERROR": _Signature(("number",), 0),
    "MAX": _Signature(("count", "letter"), "X"),
    "CMP": _Signature(("count", "text", "count")),
}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", ">": "gt", "<=": "le", ">=": "ge"}
# What a counter gains as the match goes on, and as it backtracks.
_DIRECTIONS: dict[int | str, tuple[int, int]] = {">": (1, 0), "<": (0, 1), "X": (1, -1)}
_TAG = r"(?:\[(?P<tag>[A-Za-z_][A-Za-z0-9_]*)\])?"


class Callout(Action):
    """One of the built-in callouts. Its counter is known by its `tag`."""

    name: str
    tag: str
    arguments: tuple[int | str, ...]

    def perform(self, run: Run) -> bool:
        """Do what the name says."""
        match self.name, self.arguments:
            case "SKIP", _:
                run.skip_to = max(run.skip_to, run.at)
                return True
            case ("MISMATCH", _) | ("ERROR", (-1,)):
                run.stack.clear()
                return False
            case "CMP", (left, str(sign), right) if sign in _COMPARISONS:
                holds = getattr(operator, _COMPARISONS[sign])(_count(run, left), _count(run, right))
                run.counters[self.tag] = list(_COMPARISONS).index(sign), run.start
                return bool(holds)
            case "COUNT" | "TOTAL_COUNT" | "MAX", (*_, direction) if direction in _DIRECTIONS:
                forth, back = _DIRECTIONS[direction]
                if passes := self._add(run, forth):
                    run.defer(lambda _: self._add(run, back))
                return passes
        raise CannotMatch(f"reaches a (*{self.name}) on which tokenizers panics,")

    def _add(self, run: Run, amount: int) -> bool:
        if self.name != "TOTAL_COUNT":
            _count(run, self.tag)
        most = _count(run, self.arguments[0]) if self.name == "MAX" else None
        value, _ = run.counters.get(self.tag, (0, None))
        if passes := most is None or amount <= 0 or value < most:
            run.counters[self.tag] = value + amount, run.start
        return passes


def _count(run: Run, argument: int | str) -> int:
    """A number, or a tag's counter. The first reading in each attempt sets a counter to 0."""
    if isinstance(argument, int):
        return argument
    if run.counters.get(argument, (0, None))[1] != run.start:
        run.counters[argument] = 0, run.start
    return int(run.counters[argument][0])


class Callouts:
    """Reads a pattern's callouts, and keeps their tags."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._tags: set[str] = set()
        self._wanted: set[str] = set()

    def read(self) -> Node | None:
        """After `(`, read `*NAME...)`, or `?{...})`, which the oracle ignores."""
        scanner = self._scanner
        if scanner.take("?{"):
            depth = len(scanner.take_run("{"))
            fewer = rf"\}}{{1,{depth}}}[^}}]" if depth else "(?!)"
            self._tagged(rf"(?:[^}}]|{fewer})*+\}}{{{depth + 1}}}{_TAG}[X<>]?\)")
            return IGNORED
        if not scanner.take("*"):
            return None
        found = self._tagged(rf"({'|'.join(_SIGNATURES)}){_TAG}(?:\{{((?:\\.|[^\\}}])*)\}})?\)")
        name, signature = found[1], _SIGNATURES[found[1]]
        texts = re.findall(r"(?:\\.|[^\\,])+", found[3] or "", re.DOTALL)
        arguments = list(map(self._argument, signature.kinds, texts))
        if len(texts) < len(signature.kinds) and signature.default is not None:
            arguments.append(signature.default)
        if not len(texts) <= len(arguments) == len(signature.kinds):
            raise scanner.invalid(f"(*{name}) has the wrong number of arguments")
        tag = found["tag"] or str(scanner.at)
        return REFUSAL if name == "FAIL" else Callout(name, tag, tuple(arguments))

    def check(self) -> None:
        """Raise for a tag that an argument names and no callout has."""
        for tag in sorted(self._wanted - self._tags):
            raise self._scanner.invalid(f"no callout has the tag {tag!r}")

    def _tagged(self, grammar: str) -> re.Match[str]:
        if not (found := self._scanner.take_match(grammar)):
            raise self._scanner.invalid("a callout is unknown or malformed")
        if found["tag"] in self._tags:
            raise self._scanner.invalid(f"two callouts have the tag {found['tag']!r}")
        self._tags.update(filter(None, [found["tag"]]))
        return found

    def _argument(self, kind: str, written: str) -> int | str:
        text = re.sub(r"\\([\\,}])", r"\1", written)
        if len(text.encode()) <= 128:
            if kind == "text" or (kind == "letter" and len(text) == 1):
                return text
            if kind != "letter" and re.fullmatch("[+-]?[0-9]*", text):
                if abs(number := int(text) if text.strip("+-") else 0) < 2**63:
                    return number
            elif kind == "count":
                self._wanted.add(text)
                return text
        raise self._scanner.invalid(f"{written!r} is no {kind} for a callout")
