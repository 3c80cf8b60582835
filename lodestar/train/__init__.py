"""Trains vocabularies. Each trainer takes a corpus; BPE, WordPiece and Unigram take counts too."""

from lodestar.train.bpe import bpe
from lodestar.train.counts import WordCounts
from lodestar.train.grapheme import grapheme
from lodestar.train.grapheme.sinhala import find_invalid
from lodestar.train.mdl import mdl
from lodestar.train.training import TrainingWarning, count_words
from lodestar.train.unigram import unigram
from lodestar.train.wordpiece import wordpiece

__all__ = [
    "TrainingWarning",
    "WordCounts",
    "bpe",
    "count_words",
    "find_invalid",
    "grapheme",
    "mdl",
    "unigram",
    "wordpiece",
]
