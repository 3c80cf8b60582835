"""Trains vocabularies. Each trainer takes paths, an iterable of strings or word counts."""

from lodestar.corpus.counts import WordCounts
from lodestar.train.byte_pairs import bpe
from lodestar.train.graphemes import grapheme
from lodestar.train.run import TrainingWarning, count_words
from lodestar.train.shortest import mdl
from lodestar.train.sinhala import find_invalid
from lodestar.train.unigrams import unigram
from lodestar.train.word_pieces import wordpiece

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
