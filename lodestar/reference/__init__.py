"""The specification of encoding, in plain Python. The kernel only makes it fast."""

import importlib
from typing import TYPE_CHECKING

from lodestar.oniguruma import Span
from lodestar.reference.added import added_strings, id_to_token
from lodestar.reference.interface import TextEncoder, Tokens
from lodestar.reference.normalizers import normalize
from lodestar.reference.piece import growth_limit

if TYPE_CHECKING:
    from lodestar.reference.encoder import ReferenceEncoder, compile_model, words
else:  # A tokenizer that runs in the kernel has no use for them, so they are imported on demand.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("lodestar.reference.encoder"), name)


__all__ = [
    "ReferenceEncoder",
    "Span",
    "TextEncoder",
    "Tokens",
    "added_strings",
    "compile_model",
    "growth_limit",
    "id_to_token",
    "normalize",
    "words",
]
