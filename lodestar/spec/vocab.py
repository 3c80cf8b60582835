"""The frozen mapping from token to id."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import count
from operator import eq, itemgetter

from lodestar._util.lazy import lazy
from lodestar.unicode.byte_alphabet import stray_tokens


class Vocab(Mapping[str, int]):
    """Token to id, read-only and hashable, in the order given."""

    def __init__(self, entries: Mapping[str, int] | Iterable[tuple[str, int]] = ()) -> None:
        # Hot loops and the kernel read this dict directly; nothing may write to it.
        self._ids = dict(entries)

    @classmethod
    def holding(cls, ids: dict[str, int]) -> "Vocab":
        """Without a copy, for a dict that the caller gives up."""
        vocab = cls()
        vocab._ids = ids
        return vocab

    @classmethod
    def numbered(cls, tokens: Iterable[str]) -> "Vocab":
        """Each token with its position as its id."""
        return cls(zip(tokens, count()))

    @classmethod
    def by_id(cls, ids: Mapping[str, int]) -> "Vocab":
        """The same entries, in the order of their ids."""
        return cls(sorted(ids.items(), key=itemgetter(1)))

    @lazy
    def _tokens(self) -> dict[int, str]:
        return dict(zip(self._ids.values(), self._ids, strict=True))

    @lazy
    def bound(self) -> int | None:
        """One more than the largest id; None if an id is negative, or belongs to two tokens."""
        ids = self._ids.values()
        if all(map(eq, ids, count())):
            return len(ids)
        return max(ids) + 1 if min(ids) >= 0 and len(set(ids)) == len(ids) else None

    @lazy
    def strays(self) -> dict[str, str]:
        """Each token from outside the byte alphabet, and its spelling in that alphabet."""
        return stray_tokens(self)

    def most_bytes(self) -> int:
        """A length in UTF-8 that no token passes."""
        return 4 * max(map(len, self._ids), default=0)

    def token(self, token_id: int) -> str | None:
        """The token with this id, if there is one."""
        return self._tokens.get(token_id)

    def __getitem__(self, token: str) -> int:
        return self._ids[token]

    def __contains__(self, token: object) -> bool:
        return token in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def keys(self) -> KeysView[str]:
        return self._ids.keys()

    def values(self) -> ValuesView[int]:
        return self._ids.values()

    def items(self) -> ItemsView[str, int]:
        return self._ids.items()

    def __eq__(self, other: object) -> bool:
        return self._ids == (other._ids if isinstance(other, Vocab) else other)

    def __hash__(self) -> int:
        return hash(frozenset(self._ids.items()))

    def __reduce__(self) -> tuple[type["Vocab"], tuple[dict[str, int]]]:
        return Vocab, (self._ids,)

    def __repr__(self) -> str:
        return f"Vocab({len(self)} tokens)"
