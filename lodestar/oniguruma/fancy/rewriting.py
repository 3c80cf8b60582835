"""What fancy-regex rewrites before it compiles a pattern.

Its rewrites are meant to change no match, but some do: `a+b?a+` comes to match a lone `a`.
"""

from itertools import takewhile

from lodestar.oniguruma.fancy.reader import Kind, Part, joined

_OPTION, _STAR, _PLUS = (0, 1), (0, None), (1, None)


def with_match_as_group(root: Part) -> Part:
    """Make `a\\Kb(?=c)` into `a(b)c`, in which the new group, 0, is the match."""
    if any(part.text == "whole" for part in root.walk()):
        return root
    items = root.parts if root.kind == "sequence" else [root]
    reset = next((at for at, item in enumerate(items) if item.text == r"\K"), None)
    if reset is not None and (len(items) == 1 or any(i.holds("group") for i in items[:reset])):
        reset = None
    looks_ahead = bool(items) and items[-1].kind == "look" and items[-1].text == "="
    inner, after = (items[:-1], items[-1].parts) if looks_ahead else (items, [])
    if reset is not None:
        match = Part("group", joined("sequence", inner[reset + 1 :]))
        return Part("sequence", *inner[:reset], match, *after)
    return Part("sequence", Part("group", Part("sequence", *inner)), *after) if after else root


def with_repeats_merged(root: Part, *, as_tiktoken: bool) -> Part:
    """Rewrite the repeats that stand within or beside others. The parts given are changed."""
    absorbs = not (as_tiktoken or root.holds("reference"))
    enters = as_tiktoken and root.holds("reference", "captured", "call")  # else it does not show
    return _merge_neighbours(_merge_nested(root, absorbs, enters))


def lift_prefixes(part: Part) -> bool:
    """Make `a*a|a*b` into `a*(?:a|b)`, as tiktoken's regex-syntax does. Say if that may matter."""
    matters = any([*map(lift_prefixes, part.parts)])
    if part.kind != "choice" or part.is_hard:
        return matters
    branches = [_flattened(branch, "sequence") for branch in _flattened(part, "choice")]
    prefix = shared_opening(branches)
    if min(map(len, branches)) < 2 or all(item.is_fixed for item in prefix):
        return matters
    rests = (joined("sequence", branch[len(prefix) :]) for branch in branches)
    part.kind, part.parts = "sequence", [*prefix, Part("choice", *rests)]
    return True


def shared_opening(branches: list[list[Part]]) -> list[Part]:
    """The items with which every branch begins."""
    columns = zip(*branches, strict=False)
    return [first for first, *_ in takewhile(lambda c: len({*map(_meaning, c)}) == 1, columns)]


def _flattened(part: Part, kind: Kind) -> list[Part]:
    if part.kind == kind or (part.kind == "repeat" and part.rounds == (1, 1)):
        return [each for inner in part.parts for each in _flattened(inner, kind)]
    return [] if kind == "sequence" and part.rounds == (0, 0) else [part]


def _meaning(part: Part) -> object:
    """Equal for parts that regex-syntax takes for the same."""
    if part.kind in ("literal", "class"):
        return part.text if part.members is None else part.members
    return part.kind, part.text, part.index, part.rounds, part.lazy, *map(_meaning, part.parts)


def shape(part: Part) -> tuple[object, ...]:
    """Equal for parts that the engine takes for the same."""
    own = part.kind, part.text, part.caseless, part.rounds, part.lazy
    return *own, part.kind != "group" and part.index, *map(shape, part.parts)


def _repeat(rounds: tuple[int, int | None], *items: Part) -> Part:
    return Part("repeat", joined("sequence", items), rounds=rounds)


def _is_greedy(part: Part, *rounds: tuple[int, int | None]) -> bool:
    return part.kind == "repeat" and not part.lazy and part.rounds in rounds


def _is_endless(part: Part) -> bool:
    if part.kind == "group":
        return _is_endless(part.parts[0])
    return part.is_empty or (part.kind == "repeat" and part.rounds[1] is None)


def _merge_nested(part: Part, absorbs: bool, enters: bool) -> Part:
    """`(?:a+)?` becomes `a*`. `(a+)*` becomes `(a+)?` if it `absorbs`, or `(a*)` if it `enters`."""
    part.parts = [_merge_nested(each, absorbs, enters) for each in part.parts]
    if part.kind != "repeat":
        return part
    body = part.parts[0]
    inner = body.parts[0] if body.kind == "group" else body
    if inner is not body and not (part.rounds[0] or enters):
        if absorbs and part.rounds == _STAR and inner.kind == "repeat":
            part.rounds = _OPTION if _is_endless(inner) else _STAR
        return part
    if not all(_is_greedy(each, _OPTION, _STAR, _PLUS) for each in (part, inner)):
        return part
    rounds = part.rounds if part.rounds == inner.rounds else _STAR
    if rounds == _STAR and absorbs and _is_endless(inner.parts[0]):
        rounds = _OPTION
    merged = _repeat(rounds, *inner.parts)
    return merged if inner is body else Part("group", merged, index=body.index)


def _merge_neighbours(part: Part) -> Part:
    """`a+b?a*` becomes `a+(?:ba*)?`, and an endless repeat of that `a+(?:ba*)*`."""
    items = part.parts = list(map(_merge_neighbours, part.parts))
    at = 0
    while part.kind == "sequence" and at + 2 < len(items):
        left, middle, right = items[at : at + 3]
        low, high = middle.rounds
        if not low and high != 0 and _are_alike(left, right):
            middle.rounds = 1, high
            if left.rounds[0] < right.rounds[0]:
                items[at : at + 3] = _repeat(_OPTION, left, middle), right
            else:
                items[at : at + 3] = left, _repeat(_OPTION, middle, right)
            at += 1
        at += 1
    if _is_greedy(part, _STAR, _PLUS) and _is_pair(items[0]):
        first, option = items[0].parts
        tail = option.parts[0] if _is_greedy(option, _OPTION) else None
        if tail and _is_pair(tail) and _are_alike(first, tail.parts[1]):
            option.rounds = _STAR
            return items[0] if part.rounds == _PLUS else _repeat(_OPTION, items[0])
    return part


def _is_pair(part: Part) -> bool:
    return part.kind == "sequence" and len(part.parts) == 2


def _are_alike(left: Part, right: Part) -> bool:
    are_endless = _is_greedy(left, _STAR, _PLUS) and _is_greedy(right, _STAR, _PLUS)
    return are_endless and shape(left.parts[0]) == shape(right.parts[0])
