"""Reproduces HuggingFace `tokenizers` exactly, or refuses the file by name."""

import importlib
from typing import TYPE_CHECKING

from lodestar import patterns
from lodestar.errors import Refusal
from lodestar.formats.recipe import Recipe
from lodestar.limits import Limits
from lodestar.loading import (
    BpeTokenizer,
    BpeVocabulary,
    UnigramTokenizer,
    UnigramVocabulary,
    WhitespaceEscape,
    WordPieceTokenizer,
    WordPieceVocabulary,
    load,
    load_bpe,
    load_bpe_async,
    load_bpe_files,
    load_unigram,
    load_wordpiece,
    loads,
)
from lodestar.spec import AddedToken
from lodestar.tokenizer import Encoding, Tokenizer

# Imported on first use: name to module. A name that is a subpackage maps to itself.
_LAZY = {
    "load_chat": "lodestar.chat",
    "Chat": "lodestar.chat",
    "ChatEncoding": "lodestar.chat",
    "ChatError": "lodestar.chat",
    "explain": "lodestar.web.pages",
    "edit": "lodestar.editing",
    "convert": "lodestar.editing.conversion",
    "check": "lodestar.audit",
    "diff": "lodestar.equivalence.diff",
    "freeze": "lodestar.parity.verifying",
    "verify": "lodestar.parity.verifying",
    "train": "lodestar.train",
    "compare": "lodestar.train.comparison",
    "Pack": "lodestar.packing",
    "pack": "lodestar.packing",
    "ray_cluster": "lodestar.adapters.ray",
    "patch": "lodestar.adapters.transformers",
    "unpatch": "lodestar.adapters.transformers",
    "to_transformers": "lodestar.adapters.transformers",
}

if TYPE_CHECKING:
    from lodestar import train as train
    from lodestar.adapters.ray import ray_cluster as ray_cluster
    from lodestar.adapters.transformers import patch as patch
    from lodestar.adapters.transformers import to_transformers as to_transformers
    from lodestar.adapters.transformers import unpatch as unpatch
    from lodestar.audit import check as check
    from lodestar.chat import Chat as Chat
    from lodestar.chat import ChatEncoding as ChatEncoding
    from lodestar.chat import ChatError as ChatError
    from lodestar.chat import load_chat as load_chat
    from lodestar.editing import edit as edit
    from lodestar.editing.conversion import convert as convert
    from lodestar.equivalence.diff import diff as diff
    from lodestar.packing import Pack as Pack
    from lodestar.packing import pack as pack
    from lodestar.parity.verifying import freeze as freeze
    from lodestar.parity.verifying import verify as verify
    from lodestar.train.comparison import compare as compare
    from lodestar.web.pages import explain as explain

__all__ = [
    "AddedToken",
    "BpeTokenizer",
    "BpeVocabulary",
    "Encoding",
    "Limits",
    "Recipe",
    "Refusal",
    "Tokenizer",
    "UnigramTokenizer",
    "UnigramVocabulary",
    "WhitespaceEscape",
    "WordPieceTokenizer",
    "WordPieceVocabulary",
    "load",
    "load_bpe",
    "load_bpe_async",
    "load_bpe_files",
    "load_unigram",
    "load_wordpiece",
    "loads",
    "patterns",
]
__all__ += _LAZY


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'lodestar' has no attribute {name!r}")
        module = importlib.import_module(_LAZY[name])
        globals()[name] = module if module.__name__ == f"lodestar.{name}" else getattr(module, name)
        return globals()[name]
