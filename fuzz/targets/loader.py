"""Any bytes as a tokenizer.json. What loads is then used."""

import lodestar
from fuzz.mutations import Documents
from fuzz.using import refused, use
from lodestar.formats.refusals import WAIVABLE
from lodestar.loading import read_leniently
from tests.support.pipelines import random_pipeline
from tests.support.shapes import SHAPES, shape


def _documents():
    return [random_pipeline(seed).document for seed in range(60)] + list(map(shape, SHAPES))


_FILES = Documents(_documents)
seeds, mutate = _FILES.seeds, _FILES.mutate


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
