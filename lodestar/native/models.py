"""A model's vocabulary and merges as the kernel's tables."""

import weakref
from array import array
from collections.abc import Callable, Collection
from typing import Any, TypeVar, assert_never

from lodestar.native import _kernel
from lodestar.spec import Spec
from lodestar.spec.graphemes import GraphemeBPE
from lodestar.spec.merges import pack
from lodestar.spec.models import BPE, Model, Unigram, WordLevel, WordPiece, unk_token_of
from lodestar.unicode import table

_NO_ID = 2**32 - 1

_T = TypeVar("_T")

# The rules, the encoder and the decoder share these. They go by identity, since hashing a model
# would cost more than building them, and last as long as their model.
_built: dict[tuple[int, str], Any] = {}


def _once(model: Model, name: str, build: Callable[[], _T]) -> _T:
    key = id(model), name
    if key not in _built:
        _built[key] = build()
        weakref.finalize(model, _built.pop, key, None)
    built: _T = _built[key]
    return built


def fits(spec: Spec) -> bool:
    """Whether the kernel's tables can hold the model. Within the default limits they can."""
    return _fits(spec.model) and all(token.id < _kernel.ID_BOUND for token in spec.added)


def _fits(model: Model) -> bool:
    if isinstance(model, Unigram):
        return len(model.pieces) <= _kernel.ID_BOUND
    if isinstance(model, BPE) and len(model.merges) > _kernel.MOST_MERGES:
        return False
    # The rules ask too, of a model whose ids they may have just refused.
    ids = model.vocab.values()
    return not ids or _once(model, "fits", lambda: _are_slots(ids))


def _are_slots(ids: Collection[int]) -> bool:
    """The kernel keeps one token under each id."""
    return min(ids) >= 0 and max(ids) < _kernel.ID_BOUND and len(set(ids)) == len(ids)


def merges_resolve(model: BPE) -> bool:
    """True if every merge has its prefix, and names and makes tokens. False proves nothing."""
    return _fits(model) and _merges(model).complete


def vocabulary(model: Model, hidden: frozenset[str] = frozenset()) -> _kernel.Vocabulary:
    """The model's tokens, less the hidden ones."""
    if hidden:
        kept = {token: at for token, at in model.vocab.items() if token not in hidden}
        return _kernel.Vocabulary(len(kept), kept, kept.values())
    if isinstance(model, Unigram):
        size = len(model.pieces)
        return _once(model, "tokens", lambda: _kernel.Vocabulary(size, model.pieces, range(size)))
    vocab = model.vocab
    return _once(model, "tokens", lambda: _kernel.Vocabulary(len(vocab), vocab, vocab.values()))


def _merges(model: BPE) -> _kernel.Merges:
    return _once(model, "merges", lambda: _resolve(model, vocabulary(model)))


def _resolve(model: BPE, tokens: _kernel.Vocabulary) -> _kernel.Merges:
    return _kernel.Merges(tokens, pack(model.merges), model.continuing_subword_prefix or "")


def compile_model(
    model: Model,
    hidden: frozenset[str],
    raw_bytes: bool,
    vectorized: bool,
    spans_words: bool = False,
) -> _kernel.Model:
    """The model, acting as if the tokens in `hidden` were absent, but for the unknown one.

    With `raw_bytes`, a BPE model takes pieces that ByteLevel has not yet written in its alphabet.
    `spans_words` only makes it quicker, on pieces of many words.
    """
    hidden = frozenset(token for token in hidden - {unk_token_of(model)} if token in model.vocab)
    tokens = vocabulary(model, hidden)
    match model:
        case GraphemeBPE():
            return _kernel.ClusterBpe(
                tokens,
                _resolve(model, tokens) if hidden else _merges(model),
                model.dropout or 0.0,
                model.unk_token or "",
                table("grapheme") if model.splitting == "grapheme" else array("I"),
                model.joins,
                model.unk_fallback,
            )
        case BPE():
            return _kernel.Bpe(
                tokens,
                _resolve(model, tokens) if hidden else _merges(model),
                dropout=model.dropout or 0.0,
                unk_token=model.unk_token,
                prefix=model.continuing_subword_prefix or "",
                suffix=model.end_of_word_suffix or "",
                fuse_unk=model.fuse_unk,
                byte_fallback=model.byte_fallback,
                ignore_merges=model.ignore_merges,
                raw_bytes=raw_bytes,
                vectorized=vectorized,
                spans_words=spans_words,
            )
        case WordPiece(_, unknown, prefix, longest):
            return _kernel.WordPiece(tokens, unknown, prefix, min(longest, _NO_ID))
        case WordLevel(_, unknown):
            return _kernel.WordLevel(tokens, unknown)
        case Unigram(_, scores, unk_id, byte_fallback):
            unknown_id = _NO_ID if unk_id is None else unk_id
            return _kernel.Unigram(tokens, scores, model.unknown_score, unknown_id, byte_fallback)
        case _:
            assert_never(model)
