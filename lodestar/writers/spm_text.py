"""Writes splintr's text .spm, with its recipe."""

import math
from base64 import b64encode

from lodestar.readers.spm_text import NORMAL, SPECIAL, single_precision
from lodestar.spec import Spec
from lodestar.spec.models import Unigram
from lodestar.writers.numbers import storable
from lodestar.writers.recipe import recipe_json
from lodestar.writers.unfit import unfit


def write_spm_text(spec: Spec) -> tuple[bytes, bytes]:
    """The list and its recipe, which has the scores again if float32 alters any."""
    model = spec.model
    if not isinstance(model, Unigram):
        raise unfit(".spm", "/model", f"a {type(model).__name__} model, only Unigram")
    rounded = single_precision(model.scores)
    if "" in model.pieces or not all(map(math.isfinite, rounded)):
        raise unfit(".spm", "/model/vocab", "an empty piece, or a score beyond float32")
    kinds = (SPECIAL if piece in spec.special_contents else NORMAL for piece in model.pieces)
    lines = [
        f"{b64encode(piece.encode()).decode()} {score:.9g} {kind}\n"
        for piece, score, kind in zip(model.pieces, rounded, kinds, strict=True)
    ]
    exact = None if storable(rounded) == model.scores else model.scores
    return "".join(lines).encode(), recipe_json(spec, len(lines), scores=exact)
