"""Any bytes as a tokenizer.json. What loads is then used."""

from functools import cache

import lodestar
from fuzz.mutations import donors_of, mutate_document
from fuzz.using import refused, use
from lodestar.loading import read_leniently
from lodestar.rules import WAIVABLE
from tests.support.pipelines import random_pipeline
from tests.support.shapes import SHAPES, as_bytes, shape


@cache
def _documents():
    return [random_pipeline(seed).document for seed in range(60)] + list(map(shape, SHAPES))


@cache
def _donors():
    return donors_of(_documents())


def seeds():
    return list(map(as_bytes, _documents()))


def mutate(data, rng):
    return mutate_document(data, rng, _donors())


def run(data):
    if len(data) % 4 == 0:
        for refusal in read_leniently(data)[1]:
            refused(refusal)
    try:
        if len(data) % 8 == 1:
            tok = lodestar.BpeTokenizer(lodestar.load_bpe(data))
        else:
            tok = lodestar.load(data, allow=WAIVABLE)
    except lodestar.Refusal as refusal:
        return refused(refusal)
    return use(tok)
