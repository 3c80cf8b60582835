"""A model's vocabulary and merges as the kernel's tables."""

import weakref
from array import array
from collections.abc import Callable, Iterator, ValuesView
from typing import Any, TypeVar, assert_never, cast

from lodestar._util.lazy import lazy
from lodestar.native import _kernel
from lodestar.spec import Spec
from lodestar.spec.graphemes import GraphemeBPE
from lodestar.spec.merges import pack
from lodestar.spec.models import BPE, Model, Unigram, WordLevel, WordPiece, unk_token_of
from lodestar.spec.tool_models import ToolModel
from lodestar.spec.vocab import Vocab
from lodestar.unicode import table

_NO_ID = 2**32 - 1

_T = TypeVar("_T")

# The rules, the encoder and the decoder share these. They go by identity, since hashing a model
# would cost more than building them, and last as long as their model.
_built: dict[tuple[int, str], Any] = {}


class KernelVocab(Vocab):
    """A vocabulary in the kernel's table, which costs no objects until its entries are listed."""

    def __init__(self, table: _kernel.Vocabulary, order: "array[int]") -> None:
        self.table, self.order = table, order
        self.bound = table.id_bound

    @lazy
    def listed(self) -> tuple[str, ...]:
        """The tokens, in order."""
        return tuple(self.table.tokens(self.order))

    @lazy
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.listed, self.order, strict=True))

    def most_bytes(self) -> int:
        return self.table.longest

    def __getitem__(self, token: str) -> int:
        if (token_id := self.table.find(token)) is None:
            raise KeyError(token)
        return token_id

    def __contains__(self, token: object) -> bool:
        return self.table.find(token) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.order)

    def values(self) -> ValuesView[int]:
        return cast("ValuesView[int]", memoryview(self.order).toreadonly())


def _once(model: Model, name: str, build: Callable[[], _T]) -> _T:
    key = id(model), name
    if key not in _built:
        _built[key] = build()
        weakref.finalize(model, _built.pop, key, None)
    built: _T = _built[key]
    return built


def fits(spec: Spec) -> bool:
    """Whether the kernel's tables can hold the model. Within the default limits they can."""
    if isinstance(spec.model, ToolModel):
        return False
    return _fits(spec.model) and all(token.id < _kernel.ID_BOUND for token in spec.added)


def _fits(model: Model) -> bool:
    if isinstance(model, Unigram):
        return len(model.pieces) <= _kernel.ID_BOUND
    if isinstance(model, BPE) and len(model.merges) > _kernel.MOST_MERGES:
        return False
    # The kernel keeps one token under each id. The rules ask too, of ids that they may refuse.
    return model.vocab.bound is not None and model.vocab.bound <= _kernel.ID_BOUND


def merges_resolve(model: BPE) -> bool:
    """True if every merge has its prefix, and names and makes tokens. False proves nothing."""
    return _fits(model) and _merges(model).complete


def vocabulary(model: Model, hidden: frozenset[str] = frozenset()) -> _kernel.Vocabulary:
    """The model's tokens, less the hidden ones."""
    if hidden:
        kept = {token: at for token, at in model.vocab.items() if token not in hidden}
        return _kernel.Vocabulary(len(kept), kept, kept.values())
    if isinstance(model.vocab, KernelVocab):
        return model.vocab.table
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
