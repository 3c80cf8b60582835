"""What a template's generation prompt can depend on, read from its tree.

A rendered conversation does not show the prompts that came before its replies. One that was seen
for another conversation may stand in only if the two agree in all of this.

The inputs are words: `name` is a variable, `.name` a field of anything, `space.name` one of a
namespace, and `|name` a filter or an operator. A word that ends in `?` stands for the shape alone:
the value is only copied, gone through, or asked for its type or its fields.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import accumulate
from typing import Any

from jinja2 import nodes

_FLAG = "add_generation_prompt"
_SHAPE = "?"
_LATEST = 4
_TYPE_TESTS = {"defined", "undefined", "none", "string", "mapping", "iterable", "sequence"}
# These read every field of a dict without naming it.
_WHOLESALE = {"|tojson", "|string", "|pprint", "|join", "|format", "|~", "|items", "|dictsort"}
_WHOLESALE |= {".items", ".values", ".format"}
# These tell how far into a conversation a template is.
_COUNTING = {"|length", "|count", "|sum", "|+", ".length", ".cycle", ".next"}
_COUNTING |= {".index", ".index0", ".revindex", ".revindex0"}


class PromptInputs:
    """The inputs of all the output that `add_generation_prompt` has a say in."""

    def __init__(self, tree: nodes.Template) -> None:
        flow = _Flow(tree)
        switched = _reach({_FLAG, _FLAG + _SHAPE}, flow.feeds)
        self._read = _reach(switched.intersection(flow.outputs), flow.fed_by)
        self._touched = {word.removesuffix(_SHAPE) for word in self._read}
        self._reads_all = not _WHOLESALE.isdisjoint(self._touched)
        self._counts = not _COUNTING.isdisjoint(self._touched)

    def histories(self, messages: list[dict[str, Any]]) -> list[int]:
        """For each message, a hash of what the prompt can tell of those up to it, if anything.

        A prompt that does not count goes by the first, the latest, and the order in which each
        kind was last seen. So the kinds of history in a long conversation are few.
        """
        if "messages" not in self._touched:
            return []
        kinds = [hash(self.seen(message, "messages")) for message in messages]
        if self._counts:
            return list(accumulate(kinds, lambda *both: hash(both), initial=0))[1:]
        found, order = [], dict[int, None]()
        for end, kind in enumerate(kinds, 1):
            order[kind] = order.pop(kind, None)
            found.append(hash((kinds[0], *order, None, *kinds[max(end - _LATEST, 0) : end])))
        return found

    def seen(self, value: Any, word: str) -> Hashable:
        """As much of a variable or a field as the prompt can tell."""
        if word not in self._touched and not self._reads_all:
            return None
        if isinstance(value, str):
            return value if self._reads_all or word in self._read else bool(value)
        if isinstance(value, dict):
            return (*value, *[self.seen(item, f".{key}") for key, item in value.items()])
        if isinstance(value, list | tuple):
            return (len(value), *[self.seen(item, word) for item in value])
        return (repr(value),)


class _Flow:
    """Which words go into each variable and each output. Variables of one name count as one."""

    def __init__(self, tree: nodes.Template) -> None:
        self.fed_by: dict[str, set[str]] = defaultdict(set)
        self.feeds: dict[str, set[str]] = defaultdict(set)
        self.outputs: list[str] = []
        self._anything = self._joint("messages", "tools", "documents", *_WHOLESALE, *_COUNTING)
        self._follow(tree.body, "", "", None)

    def _follow(
        self, body: list[nodes.Node], guard: str, rounds: str, into: nodes.Node | None
    ) -> None:
        """`guard` decides whether the body runs, and `rounds` how often its loop does.

        `into` is the variable that takes the body's output, if one does.
        """
        for node in body:
            match node:
                case nodes.If():
                    tests = guard
                    for branch in (node, *node.elif_):
                        tests = self._joint(tests, *_words(branch.test))
                        self._follow(branch.body, tests, rounds, into)
                    self._follow(node.else_, tests, rounds, into)
                case nodes.For(recursive=False):
                    test = _words(node.test) if node.test else ()
                    inner = self._joint(guard, *_words(node.iter, _SHAPE), *test)
                    self._assign(_words(node.target), node.iter, "")
                    self._follow(node.body + node.else_, inner, inner, into)
                case nodes.Break() | nodes.Continue():
                    self._feed(rounds, guard)
                case nodes.Assign(
                    target=nodes.Name(name=space),
                    node=nodes.Call(node=nodes.Name(name="namespace"), args=[], kwargs=fields),
                ):
                    for field in fields:
                        self._assign([f"{space}.{field.key}"], field.value, guard)
                        self._feed(space, f"{space}.{field.key}")
                case nodes.Assign():
                    self._assign(_words(node.target), node.node, guard)
                case nodes.AssignBlock(filter=None, target=nodes.Name() | nodes.NSRef()):
                    self._follow(node.body, guard, rounds, node.target)
                case nodes.AssignBlock():
                    self._unfollowed(node, guard, _words(node.target))
                case nodes.Macro():
                    self._unfollowed(node, guard, [node.name])
                case _ if into:
                    self._unfollowed(node, guard, _words(into))
                case _:
                    self._unfollowed(node, guard, [])
                    self.outputs.append(self._joint(guard, *_words(node, _SHAPE)))

    def _unfollowed(self, node: nodes.Node, guard: str, targets: Iterable[str]) -> None:
        """All of a block goes into its value. What it stores elsewhere may depend on anything."""
        self._assign(targets, node, guard)
        own = {each.name for each in node.find_all(nodes.Name) if each.ctx == "store"}
        stored = [f".{each.attr}" for each in node.find_all(nodes.NSRef) if each.name not in own]
        self._assign(stored, node, self._anything)

    def _assign(self, targets: Iterable[str], value: nodes.Node, guard: str) -> None:
        names = list(targets)
        for mode in ("", _SHAPE) if names else ():
            source = self._joint(guard, *_words(value, mode))
            for name in names:
                self._feed(name + mode, source)

    def _joint(self, *words: str) -> str:
        """A new word for all of these, so that the flow grows no faster than the template."""
        joint = f"#{len(self.fed_by)}"
        for word in words:
            self._feed(joint, word)
        return joint

    def _feed(self, target: str, word: str) -> None:
        self.fed_by[target].add(word)
        self.feeds[word].add(target)


def _words(node: nodes.Node, mode: str = "") -> Iterator[str]:
    """What a node's value depends on or, in the mode `_SHAPE`, its shape."""
    match node:
        case nodes.Name(name=name):
            yield name + mode
        case nodes.NSRef(name=space, attr=name):
            yield f"{space}.{name}"
        case nodes.Const(value=str(path)):  # It may name a field, as in map(attribute=...).
            yield from (f".{name}" for name in path.split("."))
        case (
            nodes.Getattr(node=owner, attr=name)
            | nodes.Getitem(node=owner, arg=nodes.Const(value=str(name)))
            | nodes.Call(
                node=nodes.Getattr(node=owner, attr="get"), args=[nodes.Const(value=str(name))]
            )
        ):
            yield from (f".{name}{mode}", *_words(owner, _SHAPE))
            if isinstance(owner, nodes.Name):
                yield f"{owner.name}.{name}{mode}"
        case nodes.Operand(expr=nodes.Const()):
            pass
        case nodes.Getitem(node=owner, arg=place):
            yield from (*_words(owner, mode), *_words(place))
        case nodes.Call(node=nodes.Getattr(node=owner, attr=name)):
            yield from (f".{name}", *_words(owner), *_within(node, ""))
        case nodes.Call(node=nodes.Name(name="range")):  # It leads to the neighbours of a message.
            yield from (w for w in _within(node, "") if w.removesuffix(_SHAPE) not in _COUNTING)
        case nodes.Test(name=name) if name in _TYPE_TESTS:
            yield from _within(node, _SHAPE)
        case nodes.Filter(name="trim" | "tojson" | "string") if mode:
            yield from _within(node, mode)
        case nodes.Filter(name=name):
            yield from (f"|{name}", *_within(node, ""))
        case nodes.Add(left=nodes.Const(value=int())) | nodes.Add(right=nodes.Const(value=int())):
            yield from ("|+", *_within(node, ""))
        case nodes.Concat() if not mode:
            yield from ("|~", *_within(node, ""))
        case nodes.Output() | nodes.Add() | nodes.Concat():
            yield from _within(node, mode)
        case _:
            yield from _within(node, "")


def _within(node: nodes.Node, mode: str) -> Iterator[str]:
    for child in node.iter_child_nodes():
        yield from _words(child, mode)


def _reach(start: set[str], edges: dict[str, set[str]]) -> set[str]:
    found, waiting = set(start), list(start)
    while waiting:
        new = edges.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
