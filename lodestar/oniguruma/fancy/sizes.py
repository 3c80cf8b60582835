"""The size of the automaton that regex-automata makes of a stretch, which it limits.

It makes two. Wide classes cost most in the one that reads backwards, and groups only in the other.
The sum errs low: by about 1 in 100, or by more for a choice of texts that end in each other.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from lodestar.oniguruma.fancy.reader import Kind, Part
from lodestar.oniguruma.fancy.rewriting import shared_opening
from lodestar.oniguruma.fancy.stretches import easy_rounds, is_reversed
from lodestar.oniguruma.scanner import PatternInvalid
from lodestar.unicode import CharSet
from lodestar.unicode.charset import SCALARS

_LENGTH_BOUNDS = 0x80, 0x800, 0x10000
_ROUGH_STATES_PER_BOUND = 4


class _Prices(NamedTuple):
    """The bytes of a state, of one that only leads on, of a range and of a way out of a fork."""

    state: int
    joint: int
    range: int
    way: int
    most: int


# A look-behind is limited by the cache of its lazy DFA, which holds a few bytes for each state.
_AHEAD, _BEHIND = _Prices(32, 32, 8, 4, 10 * 2**20), _Prices(27, 0, 0, 0, 2 * 2**20)


def check_easy(parts: list[Part], *, is_behind: bool = False) -> None:
    """Raise for a stretch that regex-automata would not take."""
    prices, whole = _BEHIND if is_behind else _AHEAD, Part("sequence", *parts)
    # Wide classes are measured only if a rough count leaves doubt.
    backwards = (_Sizer(prices, tree).of(whole) for tree in (_rough_tree, _byte_tree))
    forwards = _Sizer(prices, lambda _: (0, 0), per_group=2 * prices.joint).of(whole)
    if forwards > prices.most or all(size > prices.most for size in backwards):
        raise PatternInvalid(f"its repeats take more than the engine's {prices.most >> 20} MB")
    if is_behind and any(map(is_reversed, whole.walk())):
        raise PatternInvalid("a look-behind of variable length holds a reversed interval")


class _Sizer(NamedTuple):
    prices: _Prices
    tree: Callable[[CharSet], tuple[int, int]]
    per_group: int = 0

    def of(self, part: Part) -> int:
        match part.kind:
            case "literal" | "class":
                return self._of_class(part.members or CharSet())
            case "anchor":
                return self.prices.state
            case "choice":
                branches = _unnested(part, "choice")
                return self._of_choice([_unnested(branch, "sequence") for branch in branches])
            case "repeat" if part.rounds != (0, 0):
                return self._of_repeat(part)
            case "sequence" | "group":
                own = self.per_group if part.kind == "group" else 0
                return own + sum(map(self.of, part.parts))
        return 0

    def _fork(self, ways: int) -> int:
        return self.prices.state * (ways > 1) + self.prices.way * ways

    def _of_class(self, members: CharSet) -> int:
        state, joint, per_range, *_ = self.prices
        if len(members) == 1:
            return state * len(_bytes(members.bounds[0]))
        if not members or members.bounds[-1] <= _LENGTH_BOUNDS[0]:
            return state + joint + per_range * len(members.bounds) // 2
        states, ends = self.tree(members)
        return state * states + joint + self._fork(ends)

    def _of_repeat(self, part: Part) -> int:
        (low, high), body = easy_rounds(part), self.of(part.parts[0])
        if high is None:
            return body * max(low, 1) + self._fork(2)
        return body * high + (self._fork(2) * (high - low) + self.prices.joint) * (high > low)

    def _of_choice(self, branches: list[list[Part]]) -> int:
        """Single characters become a class, and plain texts a tree. A shared opening is lifted."""
        if all(len(items) == 1 and items[0].kind in ("literal", "class") for items in branches):
            return self._of_class(reduce(or_, (each[0].members or CharSet() for each in branches)))
        if all(items and all(map(_is_plain_char, items)) for items in branches):
            return self._of_texts([b"".join(map(_spelling, items))[::-1] for items in branches])
        shared = shared_opening(branches)
        rests = [item for items in branches for item in items[len(shared) :]]
        joints = self.prices.joint * (1 + branches.count([]))
        return sum(map(self.of, shared + rests)) + self._fork(len(branches)) + joints

    def _of_texts(self, texts: list[bytes]) -> int:
        """Each place within a text is a fork with one way, and a state for its bytes."""
        starts = {text[:at] for text in texts for at in range(len(text))}
        steps = {text[: at + 1] for text in texts for at in range(len(text))}
        state, joint, per_range, way, _ = self.prices
        return (state + joint + way) * len(starts) + per_range * (len(steps) - len(starts)) + joint


def _unnested(part: Part, kind: Kind) -> list[Part]:
    if part.kind != kind:
        return [part]
    return [each for inner in part.parts for each in _unnested(inner, kind)]


def _is_plain_char(part: Part) -> bool:
    return part.kind in ("literal", "class") and len(part.members or "") == 1


def _spelling(part: Part) -> bytes:
    assert part.members
    return _bytes(part.members.bounds[0])


def _bytes(code: int) -> bytes:
    return chr(code).encode(errors="surrogatepass")


def _rough_tree(members: CharSet) -> tuple[int, int]:
    return (_ROUGH_STATES_PER_BOUND * len(members.bounds) + 32,) * 2


@lru_cache(maxsize=64)
def _byte_tree(members: CharSet) -> tuple[int, int]:
    """The states and the ends of the tree in which a class is ranges of first, second... bytes."""
    runs = (run for start, stop in (members & SCALARS).ranges() for run in _even_runs(start, stop))
    paths = [tuple(zip(_bytes(start), _bytes(stop - 1), strict=True)) for start, stop in runs]
    return len({path[: at + 1] for path in paths for at in range(len(path))}), len(paths)


def _even_runs(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """A range of code points, cut so that in each part every byte has a range of its own."""
    cuts = list(_LENGTH_BOUNDS)
    for size in (2**6, 2**12, 2**18) if stop > _LENGTH_BOUNDS[0] else ():
        if start // size != (stop - 1) // size:
            cuts += [-(-start // size) * size] * (start % size > 0) or [stop // size * size]
    if cut := next((cut for cut in cuts if start < cut < stop), None):
        yield from _even_runs(start, cut)
        yield from _even_runs(cut, stop)
    else:
        yield start, stop
