"""What the caller hands in: a tokenizer with the file that it came from, and texts."""

import codecs
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from lodestar.corpus import documents
from lodestar.files import PathLike
from lodestar.loading import Source, load, locate
from lodestar.loading.checking import naming
from lodestar.tokenizer import Tokenizer

Corpus = PathLike | Iterable[PathLike]

_LOCATING = ("limits", "revision", "subfolder")


@dataclass(frozen=True)
class Subject:
    """`data` is None for a tokenizer that was handed in ready made."""

    tokenizer: Tokenizer
    data: bytes | None = None
    folder: os.PathLike[str] | None = None

    @classmethod
    def open(cls, source: Source | Tokenizer, loading: dict[str, Any]) -> "Subject":
        """Load a source with the keyword arguments of `lodestar.load`."""
        if isinstance(source, Tokenizer):
            return cls(source)
        located = locate(source, **{name: loading[name] for name in _LOCATING if name in loading})
        if isinstance(source, str | os.PathLike) and not _is_json(located.data):
            # Other formats may be told by their name, or need the files beside them.
            return cls(load(source, **loading), located.data, located.folder)
        with naming(located.name):
            others = {name: loading[name] for name in loading.keys() - {"revision", "subfolder"}}
            return cls(load(located.data, **others), located.data, located.folder)

    @property
    def sha256(self) -> str:
        """The hash of the file, or else of the tokenizer as lodestar writes it."""
        return hashlib.sha256(self.data or self.tokenizer.to_str().encode()).hexdigest()

    @property
    def own_json(self) -> str | None:
        """The file's text, if it is JSON."""
        return self.data.decode("utf-8-sig") if self.data and _is_json(self.data) else None


def own_texts(texts: Iterable[str], corpus: Corpus | None, field: str) -> Iterator[str]:
    """The caller's texts. The first is read now, so that a wrong path fails before any work."""
    given = [texts] if isinstance(texts, str) else texts
    found = itertools.chain(given, documents(corpus, field=field) if corpus else ())
    return itertools.chain(list(itertools.islice(found, 1)), found)


def _is_json(data: bytes) -> bool:
    return data[:4096].removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
