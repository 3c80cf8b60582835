"""A tokenizer together with the file that it came from."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from lodestar.checkpoint.locating import Source, locate
from lodestar.formats.refusals import raise_unless
from lodestar.formats.table import TOKENIZER_JSON, identify
from lodestar.limits import Limits
from lodestar.loading.any_model import DEFAULT_LIMITS, read_strictly
from lodestar.tokenizer import Tokenizer


@dataclass(frozen=True)
class LoadedFile:
    """`data` is None for a tokenizer that was handed in ready made."""

    tokenizer: Tokenizer
    data: bytes | None = None
    folder: os.PathLike[str] | None = None
    is_tokenizer_json: bool = False

    @classmethod
    def open(cls, source: Source | Tokenizer, loading: dict[str, Any]) -> "LoadedFile":
        """Load a source with the keyword arguments of `lodestar.load`."""
        if isinstance(source, Tokenizer):
            return cls(source)
        return cls._load(source, **loading)

    @classmethod
    def _load(
        cls,
        source: Source,
        *,
        limits: Limits = DEFAULT_LIMITS,
        allow: Collection[str] = (),
        engine: str = "auto",
        **locating: Any,
    ) -> "LoadedFile":
        report = raise_unless(allow)
        located = locate(source, limits=limits, **locating)
        spec = read_strictly(located, limits, report)
        tokenizer = Tokenizer(spec, engine=engine, side_files=located.side_files)
        row = identify(located.file, limits, has_recipe=located.recipe is not None)
        return cls(tokenizer, located.data, located.folder, row is TOKENIZER_JSON)

    @property
    def sha256(self) -> str:
        """The hash of the file, or else of the tokenizer as lodestar writes it."""
        return hashlib.sha256(self.data or self.tokenizer.to_str().encode()).hexdigest()

    @property
    def own_json(self) -> str | None:
        """The file's text, if it is a tokenizer.json and not one of the other formats."""
        return self.data.decode("utf-8-sig") if self.data and self.is_tokenizer_json else None
