"""Trains vocabularies. Each trainer takes paths, an iterable of strings or word counts."""

from lodestar.corpus.counts import WordCounts
from lodestar.train.byte_pairs import bpe
from lodestar.train.run import TrainingWarning, count_words
from lodestar.train.unigrams import unigram
from lodestar.train.word_pieces import wordpiece

__all__ = ["TrainingWarning", "WordCounts", "bpe", "count_words", "unigram", "wordpiece"]
