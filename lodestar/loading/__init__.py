"""The ways in: from a source to a checked Spec, and on to a tokenizer or a vocabulary."""

from lodestar.loading.any_model import from_spec, load, loads, open_each, read_leniently
from lodestar.loading.bpe import (
    BpeTokenizer,
    BpeVocabulary,
    WhitespaceEscape,
    load_bpe,
    load_bpe_async,
    load_bpe_files,
)
from lodestar.loading.vocabularies import (
    UnigramTokenizer,
    UnigramVocabulary,
    WordPieceTokenizer,
    WordPieceVocabulary,
    load_unigram,
    load_wordpiece,
)

__all__ = [
    "BpeTokenizer",
    "BpeVocabulary",
    "UnigramTokenizer",
    "UnigramVocabulary",
    "WhitespaceEscape",
    "WordPieceTokenizer",
    "WordPieceVocabulary",
    "from_spec",
    "load",
    "load_bpe",
    "load_bpe_async",
    "load_bpe_files",
    "load_unigram",
    "load_wordpiece",
    "loads",
    "open_each",
    "read_leniently",
]
