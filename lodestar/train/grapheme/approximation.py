"""The standard tokenizer that comes nearest to one of akuru-token's, and where the two part."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from lodestar.loading import from_spec
from lodestar.reference.cluster_bpe import atoms
from lodestar.spec.graphemes import GraphemeBPE
from lodestar.spec.models import BPE
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.train.grapheme.building import LONGEST_SYLLABLE, building_merges

_MOST_TRIED = 20_000


class Approximation(NamedTuple):
    """`difference` says in words which text gets other ids, and which."""

    tokenizer: Tokenizer
    difference: str


def approximate(exact: Tokenizer) -> Approximation:
    """Plain BPE that builds each known syllable first. The parts that it needs get new ids."""
    model = exact.spec.model
    assert isinstance(model, GraphemeBPE)
    known = [
        token
        for token in model.vocab
        if 1 < len(token) <= LONGEST_SYLLABLE and len(atoms(model, token)) == 1
    ]
    building = building_merges(known, model.joins)
    needed = {part for left, right in building for part in (left, right, left + right)}
    new = sorted(needed - model.vocab.keys())
    first = max(model.vocab.values(), default=-1) + 1
    vocab = Vocab([*model.vocab.items(), *zip(new, range(first, first + len(new)), strict=True)])
    built = set(building)
    merges = (*building, *(merge for merge in model.merges if merge not in built))
    near = from_spec(replace(exact.spec, model=BPE(vocab, merges, unk_token=model.unk_token)))
    grown = f" It has {len(new):,} more ids, from {first:,}." if new else ""
    for text in _suspects(model, known):
        ours, theirs = (one.encode(text, add_special_tokens=False).ids for one in (exact, near))
        if ours != theirs:
            return Approximation(near, f"{text!r} gives {ours}, but {theirs} in it.{grown}")
    return Approximation(near, f"No text that differs was found, but there may be one.{grown}")


def _suspects(model: GraphemeBPE, known: list[str]) -> Iterator[str]:
    """Unseen syllables that open with a known one; then a special token, which is text to akuru."""
    signs = sorted({token[-1] for token in known if len(token) == 2})
    unseen = (
        token + sign
        for token in sorted(known, key=len)
        for sign in signs
        if ord(sign) >> 7 == ord(token[0]) >> 7 and token + sign not in model.vocab
    )
    yield from islice(unseen, _MOST_TRIED)
    yield str(model.unk_token)
