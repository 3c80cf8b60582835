"""splintr's text .spm: a line `base64(piece) score type` for each piece of a Unigram."""

import math
from array import array
from base64 import b64encode
from collections.abc import Iterable, Sequence

from lodestar._util.frozen import replace
from lodestar.formats import piece_list
from lodestar.formats.interface import Input, Writing
from lodestar.formats.recipe import recipe_json
from lodestar.formats.refusals import unfit
from lodestar.formats.tokenizer_json.numbers import storable
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import Unigram
from lodestar.spec.spelling import space_mark

NORMAL, SPECIAL = "1", "4"
_SHAPE = "base64 score type"


def read(given: Input) -> Spec:
    """A Unigram tokenizer, in which the pieces of type 4 are special."""
    data, recipe, limits = given.file.data, given.recipe, given.limits
    entries = [_entry(*record) for record in piece_list.records(data, limits, _SHAPE)]
    pieces = tuple(piece for piece, _, _ in entries)
    recipe = piece_list.required(recipe, len(pieces), "metaspace")
    vocab = {piece: at for at, piece in enumerate(pieces)}
    options = {"type": "Unigram", "unk_id": vocab.get("<unk>", 0)}
    spec = piece_list.frame(recipe, options, limits, "characters")
    assert isinstance(spec.model, Unigram)
    added = piece_list.added_tokens(spec, recipe, vocab)
    stated = {token.content for token in added}
    typed = [piece for piece, _, kind in entries if kind == SPECIAL and piece not in stated]
    scores = _exact(single_precision(score for _, score, _ in entries), recipe.scores)
    mark = space_mark(spec) if recipe.model is None else None
    return replace(
        spec,
        model=replace(spec.model, pieces=pieces, scores=scores),
        added_tokens=(*(AddedToken(vocab[piece], piece, special=True) for piece in typed), *added),
        decoder=spec.decoder or (mark.metaspace if mark else None),
    )


def single_precision(scores: Iterable[float]) -> tuple[float, ...]:
    """Each score as the nearest float32."""
    return tuple(array("f", scores))


def _entry(number: int, piece: bytes, columns: list[str]) -> tuple[str, float, str]:
    try:
        score, kind = columns if columns[1:] else (*columns, NORMAL)
        entry = piece.decode(), float(score), kind
    except ValueError:
        raise piece_list.bad_line(number, f"is not `{_SHAPE}` with a piece in UTF-8") from None
    if not piece:
        raise piece_list.bad_line(number, "has an empty piece")
    if kind not in (NORMAL, SPECIAL):
        raise piece_list.bad_line(number, "has a type other than 1 (normal) and 4 (special)")
    if not math.isfinite(single_precision([entry[1]])[0]):
        raise piece_list.bad_line(number, "has a score that is no finite float32")
    return entry


def _exact(listed: tuple[float, ...], stated: Sequence[float] | None) -> tuple[float, ...]:
    if stated is None:
        return listed
    if max(map(abs, stated), default=0) > 1e39 or single_precision(stated) != listed:
        raise piece_list.mismatch("the recipe's scores are not the list's")
    return tuple(map(float, stated))


def write(spec: Spec, writing: Writing) -> tuple[bytes, bytes]:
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
