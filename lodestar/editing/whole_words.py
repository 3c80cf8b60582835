"""Making a model give a piece as one token, in a way that only ever joins the old tokens.

New merges rank last, so they run once the old ones have all run. A new Unigram piece scores a hair
more than its old spelling, so it wins exactly where that spelling won.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise

from lodestar.reference import compile_model
from lodestar.reference.merging import merge
from lodestar.spec import Spec
from lodestar.spec.models import BPE, Unigram, affixes_of, has_byte_fallback
from lodestar.spec.pipeline import id_bound, token_ids
from lodestar.spec.vocab import Vocab

# Times the square of a piece's length, so that a piece also beats the new pieces within it.
_HAIR = 1e-10


def joinable(spec: Spec) -> Callable[[str], bool]:
    """Which pieces `joined` takes. WordPiece is greedy: a new entry can cut other words."""
    model = spec.model
    if not isinstance(model, BPE):
        return lambda _: isinstance(model, Unigram)
    is_counted = _is_counted(model)
    return lambda piece: is_counted or all(each in model.vocab for each in _symbols(model, piece))


def _is_counted(model: BPE) -> bool:
    """Whether a character with no symbol takes whole tokens, so that one of its own is no more."""
    if has_byte_fallback(model):
        stand_ins = {f"<0x{byte:02X}>" for byte in range(256)}
    elif model.unk_token is not None and not model.fuse_unk:
        stand_ins = {model.unk_token}
    else:
        return False
    return stand_ins.isdisjoint(chain.from_iterable(model.merges))


def joined(spec: Spec, pieces: Sequence[str]) -> Spec:
    """The spec with each piece as one token. Added tokens enter the model, to keep their ids."""
    if pieces and isinstance(spec.model, BPE):
        return replace(spec, model=_with_merges(spec, spec.model, pieces))
    if pieces and isinstance(spec.model, Unigram):
        return replace(spec, model=_with_pieces(spec, spec.model, pieces))
    return spec


def _symbols(model: BPE, piece: str) -> list[str]:
    prefix, suffix = affixes_of(model)
    symbols = [piece[0], *(prefix + char for char in piece[1:])]
    symbols[-1] += suffix
    return symbols


def _with_merges(spec: Spec, model: BPE, pieces: Sequence[str]) -> BPE:
    vocab, merges, first = token_ids(spec), list(model.merges), id_bound(spec)
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    prefix, offset = affixes_of(model)[0], first - len(vocab)
    for piece in pieces:
        if model.ignore_merges and piece in model.vocab:
            continue
        for symbol in (symbols := _symbols(model, piece)):
            vocab.setdefault(symbol, len(vocab) + offset)
        while len(parts := list(merge(symbols, ranks.get, prefix=prefix).values())) > 1:
            # The longest join is the one that other words are least likely to hold.
            left, right = max(pairwise(parts), key=lambda pair: len(pair[0]) + len(pair[1]))
            ranks[left, right] = len(merges)
            merges.append((left, right))
            vocab.setdefault(left + right[len(prefix) :], len(vocab) + offset)
    return replace(model, vocab=Vocab.by_id(vocab), merges=tuple(merges))


def _with_pieces(spec: Spec, model: Unigram, pieces: Sequence[str]) -> Unigram:
    lowest, running = min(model.scores), compile_model(model)
    new = {token.content: lowest for token in spec.added if token.content not in model.vocab}
    scores = list(model.scores)
    for piece in pieces:
        parts = [lowest]
        with suppress(ValueError):
            ids = [token.id for token in running.tokens(piece)]
            if "".join(model.pieces[at] for at in ids) == piece:
                if len(ids) == 1:
                    continue
                parts = [model.scores[at] for at in ids]
        # Round scores add up exactly, and of equal paths the one with the longer token wins.
        is_exact = all((part * 1024).is_integer() for part in parts)
        score = sum(parts) + (0 if is_exact else _HAIR * len(piece) ** 2)
        if piece in model.vocab:
            scores[model.vocab[piece]] = score
        else:
            new[piece] = score
    return replace(model, pieces=(*model.pieces, *new), scores=(*scores, *new.values()))
