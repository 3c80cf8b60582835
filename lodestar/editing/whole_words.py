"""Making a model give a piece as one token, in a way that only ever joins the old tokens.

New merges rank last, so they run once the old ones have all run. A new Unigram piece has the very
sum that its old spelling has, so the best score at each place stays. If it can only open what the
model is given, it wins exactly where that spelling won; elsewhere, also where that spelling tied.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain, pairwise
from math import inf, nextafter
from operator import add

from lodestar.checkpoint.roles import is_marker
from lodestar.formats.tokenizer_json.numbers import storable
from lodestar.reference import compile_model, words
from lodestar.reference.merging import merge
from lodestar.spec import Spec, pre_tokenizers
from lodestar.spec.models import BPE, Unigram, affixes_of, has_byte_fallback
from lodestar.spec.pipeline import id_bound, token_ids
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern
from lodestar.spec.vocab import Vocab


def joinable(spec: Spec) -> Callable[[str], bool]:
    """Which pieces `joined` takes. WordPiece is greedy: a new entry can cut other words."""
    model = spec.model
    if isinstance(model, Unigram):
        return _scorable(spec, model)
    if not isinstance(model, BPE):
        return lambda _: False
    is_counted = _is_counted(model)
    return lambda piece: is_counted or all(each in model.vocab for each in _symbols(model, piece))


def _scorable(spec: Spec, model: Unigram) -> Callable[[str], bool]:
    """The unknown score follows the lowest, so no path may have a choice of taking it."""
    chars = set("".join(piece for piece in model.pieces if not is_marker(piece)))
    if not all(char in model.vocab for char in chars):
        return lambda _: False
    mark = _opening_mark(spec)

    def is_safe(piece: str) -> bool:
        """One with no spelling gets a better score than its bytes, so no piece may span its end."""
        if not model.byte_fallback or chars.issuperset(piece):
            return True
        return not any(piece[-1] in other[:-1] for other in model.pieces)

    entering = [t.content for t in spec.added if t.single_word and t.content not in model.vocab]
    is_open = all(map(is_safe, entering))
    # A first word with no mark is a piece that other words can hold, and nothing else can add it.
    is_unmarked = words(spec.normalizer, spec.pre_tokenizer, "a b") == ["a", " b"]
    return lambda piece: is_open and (is_unmarked or piece[0] == mark) and is_safe(piece)


def _opening_mark(spec: Spec) -> str | None:
    """The character that the model meets only at the start of what it is given."""
    mark = None
    for step in pre_tokenizers.steps(spec.pre_tokenizer).values():
        match step:
            case Metaspace(found, _, True) | Split(Pattern(found, False), "MergedWithNext", False):
                mark = found
            case Metaspace() | ByteLevel():
                mark = None
    return mark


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
    # An added token enters with less than its characters have, so that it never wins.
    entering = (token.content for token in spec.added if token.content not in model.vocab)
    new = {text: min(lowest, 0) * len(text) - 1 for text in entering}
    scores = list(model.scores)
    for piece in pieces:
        score = lowest
        with suppress(ValueError):
            ids = running.ids(piece)
            if "".join(model.pieces[at] for at in ids) == piece:
                # In Viterbi's order: `sum` would round otherwise. Of equals, the longer piece wins.
                score = reduce(add, (model.scores[at] for at in ids))
        score = _at_least(score, spec)
        if piece in model.vocab:
            scores[model.vocab[piece]] = score
        else:
            new[piece] = score
    return replace(model, pieces=(*model.pieces, *new), scores=(*scores, *new.values()))


def _at_least(score: float, spec: Spec) -> float:
    """The score or, if the oracle reads no digits as it, the next that it does read."""
    while storable([score], spec.version) != (score,):
        score = nextafter(score, inf)
    return score
