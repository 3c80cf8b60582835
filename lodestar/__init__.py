"""Reproduces HuggingFace `tokenizers` exactly, or refuses the file by name."""

import importlib
from typing import TYPE_CHECKING

from lodestar import patterns
from lodestar.encoding import Encoding
from lodestar.errors import Refusal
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
from lodestar.readers.recipe import Recipe
from lodestar.spec import AddedToken
from lodestar.tokenizer import Tokenizer

# Imported on first use: name to module. A name that is a subpackage maps to itself.
_LAZY = {
    "explain": "lodestar.verifier.explaining",
    "edit": "lodestar.editing",
    "convert": "lodestar.editing.conversion",
    "check": "lodestar.verifier.audit",
    "diff": "lodestar.verifier.diffing",
    "freeze": "lodestar.verifier.verifying",
    "verify": "lodestar.verifier.verifying",
    "train": "lodestar.train",
    "Pack": "lodestar.corpus.shards",
    "pack": "lodestar.corpus.shards",
    "ray_cluster": "lodestar.adapters.ray",
    "to_transformers": "lodestar.adapters.transformers",
}

if TYPE_CHECKING:
    from lodestar import train as train
    from lodestar.adapters.ray import ray_cluster as ray_cluster
    from lodestar.adapters.transformers import to_transformers as to_transformers
    from lodestar.corpus.shards import Pack as Pack
    from lodestar.corpus.shards import pack as pack
    from lodestar.editing import edit as edit
    from lodestar.editing.conversion import convert as convert
    from lodestar.verifier.audit import check as check
    from lodestar.verifier.diffing import diff as diff
    from lodestar.verifier.explaining import explain as explain
    from lodestar.verifier.verifying import freeze as freeze
    from lodestar.verifier.verifying import verify as verify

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
