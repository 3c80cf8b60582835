"""Reproduces HuggingFace `tokenizers` exactly, or refuses the file by name."""

import importlib
from typing import TYPE_CHECKING

from lodestar import patterns
from lodestar.errors import Refusal
from lodestar.formats.recipe import Recipe
from lodestar.limits import Limits
from lodestar.loading import load, loads
from lodestar.spec import AddedToken
from lodestar.tokenizer import Encoding, Tokenizer

# Imported on first use: name to module. A name that is a subpackage maps to itself.
_LAZY = {
    "BpeTokenizer": "lodestar.loading.bpe",
    "BpeVocabulary": "lodestar.loading.bpe",
    "WhitespaceEscape": "lodestar.loading.bpe",
    "load_bpe": "lodestar.loading.bpe",
    "load_bpe_async": "lodestar.loading.bpe",
    "load_bpe_files": "lodestar.loading.bpe",
    "UnigramTokenizer": "lodestar.loading.vocabularies",
    "UnigramVocabulary": "lodestar.loading.vocabularies",
    "WordPieceTokenizer": "lodestar.loading.vocabularies",
    "WordPieceVocabulary": "lodestar.loading.vocabularies",
    "load_unigram": "lodestar.loading.vocabularies",
    "load_wordpiece": "lodestar.loading.vocabularies",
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
    from lodestar.loading.bpe import BpeTokenizer as BpeTokenizer
    from lodestar.loading.bpe import BpeVocabulary as BpeVocabulary
    from lodestar.loading.bpe import WhitespaceEscape as WhitespaceEscape
    from lodestar.loading.bpe import load_bpe as load_bpe
    from lodestar.loading.bpe import load_bpe_async as load_bpe_async
    from lodestar.loading.bpe import load_bpe_files as load_bpe_files
    from lodestar.loading.vocabularies import UnigramTokenizer as UnigramTokenizer
    from lodestar.loading.vocabularies import UnigramVocabulary as UnigramVocabulary
    from lodestar.loading.vocabularies import WordPieceTokenizer as WordPieceTokenizer
    from lodestar.loading.vocabularies import WordPieceVocabulary as WordPieceVocabulary
    from lodestar.loading.vocabularies import load_unigram as load_unigram
    from lodestar.loading.vocabularies import load_wordpiece as load_wordpiece
    from lodestar.packing import Pack as Pack
    from lodestar.packing import pack as pack
    from lodestar.parity.verifying import freeze as freeze
    from lodestar.parity.verifying import verify as verify
    from lodestar.train.comparison import compare as compare
    from lodestar.web.pages import explain as explain

__all__ = [
    "AddedToken",
    "Encoding",
    "Limits",
    "Recipe",
    "Refusal",
    "Tokenizer",
    "load",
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
