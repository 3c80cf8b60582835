"""What fancy-regex works out about each part, by which it chooses how to match it.

Its sizes for references and calls depend on the order in which it meets the groups.
"""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from lodestar.oniguruma.bounds import check_depth
from lodestar.oniguruma.fancy.reader import Part
from lodestar.oniguruma.scanner import PatternInvalid

_MOST_LEVELS = 150
_EASY_KINDS = ("literal", "class", "sequence", "choice", "repeat", "group", "define")
_EASY_ANCHORS = (r"\A", r"\z", "^", "^R", "$", "$R")


def analyse(root: Part) -> dict[int, Part]:
    """Fill in each part's sizes and hardness, and check the calls. Gives what each call runs."""
    analysis = _Analysis(root)
    called = [analysis.groups.get(n) for n in {p.index for p in root.walk() if p.kind == "call"}]
    levels = sum(group.height() for group in called if group and group.holds("call"))
    check_depth(levels, _MOST_LEVELS, "calls")
    analysis.visit(root, 0, 0, is_idle=False)
    if called:
        analysis.check_calls()
    return analysis.groups


class _Analysis:
    def __init__(self, root: Part) -> None:
        self.groups = {part.index: part for part in root.walk() if part.kind == "group"} | {0: root}
        self._referenced = {part.index for part in root.walk() if part.kind == "reference"}
        self._sizes: dict[int, tuple[int, bool]] = {}
        self._open: set[int] = set()
        self._run = {0}
        # For each group, the groups that it calls, and whether no text must come before.
        self._calls: defaultdict[int, set[tuple[int, bool]]] = defaultdict(set)
        self._is_looking = self._is_past_group = False

    def visit(self, part: Part, group: int, before: int, is_idle: bool) -> None:
        """`before` characters at least precede it in its group. `is_idle`: it is within `{0}`."""
        part.leads = not (before or self._is_past_group)
        if part.kind == "group":
            self._is_past_group |= part.index > 0
            self._run |= set() if group or is_idle else {part.index}
            self._visit_group(part, is_idle)
        elif part.kind == "call":
            self._visit_call(part, group, before, is_idle)
        else:
            was_looking = self._is_looking
            self._is_looking |= part.kind == "look"
            for at, inner in enumerate(part.parts):
                start = 0 if part.kind == "define" else before
                self.visit(inner, group, start, is_idle or part.rounds == (0, 0))
                if part.kind == "sequence" or (part.kind == "if" and at == 0):
                    before += inner.least
                elif part.kind == "if" and at == 1:
                    before -= part.parts[0].least
            self._is_looking = was_looking
        is_recursed = part.index in self._open and part.index in dict(self._calls[part.index])
        if part.kind == "reference" and is_recursed:
            raise PatternInvalid("a back-reference stands in its group, which calls itself")
        part.least, part.is_fixed = self._size(part)
        part.is_hard = self._is_hard(part)

    def _visit_group(self, part: Part, is_idle: bool) -> None:
        self._open.add(part.index)
        self.visit(body := part.parts[0], part.index, 0, is_idle)
        self._open.discard(part.index)
        self._sizes[part.index] = body.least, body.is_fixed

    def _visit_call(self, part: Part, group: int, before: int, is_idle: bool) -> None:
        if group or not is_idle:
            self._calls[group].add((part.index, not before))
        is_new = part.index not in self._sizes and part.index not in self._open
        if is_new and part.index and part.index in self.groups:
            was_past, self._is_past_group = self._is_past_group, True
            self._visit_group(self.groups[part.index], is_idle)
            self._is_past_group = was_past

    def _size(self, part: Part) -> tuple[int, bool]:
        sizes = [inner.least for inner in part.parts]
        are_fixed = all(inner.is_fixed for inner in part.parts)
        match part.kind:
            case "literal" | "class" | "line break":
                return 1, part.kind != "line break"
            case "sequence" | "group" | "atomic":
                return sum(sizes), are_fixed
            case "choice":
                return min(sizes), are_fixed and len(set(sizes)) == 1
            case "repeat":
                return sizes[0] * part.rounds[0], are_fixed and len(set(part.rounds)) == 1
            case "if":
                return sizes[0] + min(sizes[1:]), are_fixed and sum(sizes[:2]) == sizes[2]
            case "reference" | "call":
                return self._sizes.get(part.index, (0, False))
        return 0, part.kind != "absent" and len(sizes) < 2

    def _is_hard(self, part: Part) -> bool:
        if part.kind == "anchor":
            return (part.text.rstrip("O") if self._is_looking else part.text) not in _EASY_ANCHORS
        if part.kind not in _EASY_KINDS or part.index in self._referenced:
            return True
        return part.kind != "define" and any(inner.is_hard for inner in part.parts)

    def check_calls(self) -> None:
        reached, pending = set(self._run), list(self._run)
        while pending:
            pending += (fresh := dict(self._calls[pending.pop()]).keys() - reached)
            reached |= fresh
        at_once = {group: [to for to, leads in self._calls[group] if leads] for group in reached}
        try:
            TopologicalSorter(at_once).prepare()
        except CycleError:
            raise PatternInvalid("a group may call itself before it has matched any text") from None
        if not self._can_end(Part("call"), {}):
            raise PatternInvalid("a recursion never ends")

    def _can_end(self, part: Part, known: dict[int, bool]) -> bool:
        if part.kind == "call" and part.index in self.groups:
            if part.index not in known:
                known[part.index] = False
                known[part.index] = self._can_end(self.groups[part.index], known)
            return known[part.index]
        ends = (self._can_end(inner, known) for inner in part.parts)
        if part.kind == "if":
            return self._can_end(part.parts[2], known) or (next(ends) and next(ends))
        return any(ends) if part.kind == "choice" else not part.rounds[0] or all(ends)
