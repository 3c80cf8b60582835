"""What the reference's encoder and the kernel's both offer."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

from lodestar._util.joined import TextBlock
from lodestar.oniguruma import Span

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Flat = tuple[NDArray[np.uint32], NDArray[np.int64]]
    Placed = NDArray[np.uint32]


class Tokens(NamedTuple):
    """Parallel lists with an entry per token. Offsets count characters of the original text."""

    ids: list[int]
    tokens: list[str]
    offsets: list[Span]
    word_ids: list[int]


class TextEncoder(Protocol):
    """Added tokens, normalizer, pre-tokenizer and model: the reference's or the kernel's.

    `seed` drives BPE dropout and is otherwise unused. The text holds no unpaired surrogate,
    or UnicodeEncodeError is raised. Text that the oracle fails on raises ValueError.
    """

    @property
    def engine(self) -> str:
        """What runs: "reference", "kernel", or "mixed" for some of each."""

    def ids(self, text: str, seed: int = 0, /) -> list[int]:
        """The ids alone, with no work spent on offsets."""

    def count(self, text: str, seed: int, /) -> int:
        """How many ids there are."""

    def tokens(self, text: str, seed: int = 0, /) -> Tokens:
        """Ids, strings, offsets and word ids. A word is a final piece, even one with no token."""

    def offsets(self, text: str, seed: int, /) -> list[Span]:
        """The offsets alone."""

    def placed(self, text: str, seed: int, /) -> "Placed":
        """An array of three rows: the ids, and where each token starts and ends, untrimmed."""

    def flat(
        self, texts: Sequence[str], before: Sequence[int], after: Sequence[int], threads: int, /
    ) -> "Flat":
        """All ids in one array, each text's between `before` and `after`; and their bounds."""

    def flat_block(
        self, block: TextBlock, before: Sequence[int], after: Sequence[int], narrow: bool, /
    ) -> "Flat":
        """`flat` on this thread. With `narrow`, the ids are uint16, which they must fit."""


def flattened(rows: Sequence[Sequence[int]], narrow: bool = False) -> "Flat":
    """The rows end to end in one array, and their bounds."""
    import numpy as np

    bounds = np.fromiter(accumulate(map(len, rows), initial=0), np.int64)
    return np.fromiter(chain.from_iterable(rows), np.uint16 if narrow else np.uint32), bounds
