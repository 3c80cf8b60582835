"""Many texts in one block of UTF-8, which the kernel reads with no string made for each."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from numpy.typing import NDArray


class JoinedTexts(Sequence[str]):
    """Text `i` is `data[bounds[i] : bounds[i + 1]]`. Whoever makes one vouches for its UTF-8."""

    def __init__(self, data: "NDArray[Any]", bounds: "NDArray[Any]") -> None:
        self.data = data
        self.bounds = bounds

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> Self:
        import numpy as np

        bounds = np.fromiter(accumulate(map(len, texts), initial=0), np.int64)
        return cls(np.frombuffer(b"".join(texts), np.uint8), bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, at: Any) -> Any:
        if isinstance(rows := range(len(self))[at], range):
            return [self[row] for row in rows]
        return self.data[self.bounds[rows] : self.bounds[rows + 1]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        data = self.data.tobytes()
        return (data[start:stop].decode() for start, stop in pairwise(self.bounds.tolist()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JoinedTexts | list) and list(self) == list(other)

    def with_inserted(self, texts: Sequence[tuple[int, str]]) -> Self:
        """These texts too, each before the one of its number. The numbers must not fall."""
        import numpy as np

        places, added = [at for at, _ in texts], [text.encode() for _, text in texts]
        pieces = np.split(self.data, self.bounds[places])
        data = b"".join(
            piece.tobytes() + new for piece, new in zip(pieces, [*added, b""], strict=True)
        )
        sizes = np.insert(np.diff(self.bounds), places, list(map(len, added)))
        return type(self)(np.frombuffer(data, np.uint8), np.insert(sizes.cumsum(), 0, 0))

    def led_by(self, lead: str) -> Self:
        """The lead as a text, and then these, of which the first begins with the lead too."""
        import numpy as np

        opening = np.frombuffer(lead.encode() * 2, np.uint8)
        bounds = np.concatenate([[0, len(opening) // 2], self.bounds[1:] + len(opening)])
        return type(self)(np.concatenate([opening, self.data]), bounds)


# Bytes are valid UTF-8, in which each line that is not empty is a text, without its "\n".
TextBlock = bytes | JoinedTexts


def texts_in(block: TextBlock) -> list[str]:
    if isinstance(block, bytes):
        return [line for line in block.decode().split("\n") if line]
    return list(block)


def size_of(block: TextBlock) -> int:
    """Its bytes."""
    return len(block if isinstance(block, bytes) else block.data)
