"""Whether a model can spend more tokens on the rest of a piece once it starts there anew.

In BPE and WordPiece, each two neighbours of an encoding are also how their own text begins to be
encoded. So two encodings of one text can be built token by token, the one behind going first,
until they end at one place, from which on they agree. That takes finitely many states, and so
covers every text.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

_MOST_STEPS = 2_000_000


class _State(NamedTuple):
    mark: str
    """What the next token of the encoding that is behind opens with."""
    ahead: str
    """The last token of the other."""
    owed: str
    """The text that the first has yet to spell."""
    cost: int
    """1 if the first is the new encoding, and -1 if it is the old."""


class RivalSpellings:
    """`follows` says whether two tokens can be neighbours. Later ones open with `prefix`."""

    def __init__(
        self, tokens: Iterable[str], follows: Callable[[str, str], bool], prefix: str = ""
    ) -> None:
        self.tokens = sorted(tokens)
        self._known, self._prefix = set(self.tokens), prefix
        self._follows, self._next, self._steps = follows, cache(self._following), 0
        self._tried: dict[_State, dict[int, set[str]]] = defaultdict(dict)

    def fitting(self, text: str) -> Iterator[str]:
        """The tokens that the text begins with, and those that begin with it."""
        yield from filter(self._known.__contains__, (text[:end] for end in range(1, len(text))))
        first, last = (bisect_left(self.tokens, key) for key in (text, text + "\U0010ffff"))
        yield from self.tokens[first:last]

    def stays_within(self, spare: int, text: str, openers: Iterable[str], mark: str = "") -> bool:
        """Whether each rest that opens so takes at most `spare` more tokens than text + rest."""
        return self._search(("", _State(mark, t, text + t, -1), 1 - spare) for t in openers)

    def grows_within(self, spare: int, text: str) -> bool:
        """Whether text + rest takes at most `spare` more tokens than the rest alone."""
        return self._search([("", _State("", "", text, 1), -spare)])

    def _search(self, starts: Iterable[tuple[str, _State, int]]) -> bool:
        """Each step has the last token of the encoding behind, and the new count less the old.

        False also if it is too long to finish. What a search has cleared spares the later ones.
        """
        pending, steps = deque(starts), self._steps
        while pending:
            last, state, excess = pending.popleft()
            mark, ahead, owed, cost = state
            tried = self._tried[state]
            fresh = self._next(last, mark + owed).difference(
                *(tokens for level, tokens in tried.items() if level >= excess)
            )
            tried.setdefault(excess, set()).update(fresh)
            for token in fresh:
                text = token[len(mark) :]
                if (text == owed and excess + cost > 0) or self._steps > steps + _MOST_STEPS:
                    self._tried.clear()
                    return False
                if len(text) > len(owed):
                    turned = _State(self._prefix, token, text[len(owed) :], -cost)
                    pending.append((ahead, turned, excess + cost))
                elif text and text != owed:
                    onward = _State(self._prefix, ahead, owed[len(text) :], cost)
                    pending.append((token, onward, excess + cost))
                self._steps += 1
        return True

    def _following(self, last: str, text: str) -> frozenset[str]:
        tokens = list(self.fitting(text))
        self._steps += len(tokens)
        return frozenset(token for token in tokens if not last or self._follows(last, token))
