"""From a model's description to the object that runs it."""

from typing import assert_never

from lodestar.reference.bpe import BPE
from lodestar.reference.cluster_bpe import ClusterBPE
from lodestar.reference.model import Model
from lodestar.reference.unigram import Unigram
from lodestar.reference.wordpiece import WordLevel, WordPiece
from lodestar.spec import models
from lodestar.spec.graphemes import GraphemeBPE


def compile_model(model: models.Model, hidden: frozenset[str] = frozenset()) -> Model:
    """The model, acting as if the tokens in `hidden` were absent, but for the unknown one."""
    match model:
        case GraphemeBPE():
            return ClusterBPE(model, hidden)
        case models.BPE():
            return BPE(model, hidden)
        case models.WordPiece():
            return WordPiece(model, hidden)
        case models.WordLevel():
            return WordLevel(model, hidden)
        case models.Unigram():
            return Unigram(model, hidden)
        case _:
            assert_never(model)
