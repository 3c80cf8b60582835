"""Choosing the tokens to keep: none loses a merge that makes it, and no text becomes unknown."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from lodestar.corpus import Batch
from lodestar.parity.merges import MergeTable
from lodestar.reference import words
from lodestar.rules import violations
from lodestar.rules.model import missing_bytes
from lodestar.spec import Spec
from lodestar.spec.models import (
    BPE,
    BYTE_TOKENS,
    Model,
    Unigram,
    WordLevel,
    affixes_of,
    has_byte_fallback,
)
from lodestar.spec.pipeline import is_byte_level, stored_ids
from lodestar.tokenizer import Tokenizer

# Past this length, running a token's merges costs more than keeping all that could make it.
_LONGEST_DERIVED = 256
_SAMPLE_CHARACTERS = 2**20


class Usage(NamedTuple):
    """How often a corpus uses each id, and its first text, for trying the result on."""

    counts: Counter[int]
    sample: list[str]


def measure(tokenizer: Tokenizer, batches: Iterable[Batch]) -> Usage:
    """Read a corpus once. A text counts with its last line end and without, as it may be met."""
    import numpy as np

    usage, room = Usage(Counter(), []), _SAMPLE_CHARACTERS
    for batch in batches:
        texts = batch.documents(keep_ends=True)
        pairs = zip(texts, batch.documents(keep_ends=False), strict=True)
        ended = [text if text != bare else text[:-1] for text, bare in pairs if text[-1:] == "\n"]
        others = tokenizer.encode_flat(ended, add_special_tokens=False)[0]
        ids, counts = np.unique(np.concatenate([batch.ids(tokenizer), others]), return_counts=True)
        usage.counts.update(dict(zip(ids.tolist(), counts.tolist(), strict=True)))
        for text in texts:
            if room:
                usage.sample.append(text[:room])
                room -= len(usage.sample[-1])
    if not usage.counts:
        raise ValueError("the corpus is empty: it holds no text to prune to")
    return usage


class Chains:
    """What each token of a model is made from. Only in BPE is that anything."""

    def __init__(self, model: Model) -> None:
        self._table = MergeTable(model) if isinstance(model, BPE) else None
        self._parts: dict[str, tuple[str, ...]] = {}

    @cached_property
    def makers(self) -> dict[str, list[tuple[str, str]]]:
        """By token, in the order of the first, the merges that name it as their result."""
        found = defaultdict(list)
        if self._table:
            for pair in self._table.ranks:
                found[self._table.join(*pair)].append(pair)
        return dict(found)

    def parts(self, token: str) -> tuple[str, ...]:
        """The halves of the merge that really makes the token; if none is known, of all."""
        if token not in self._parts:
            pairs = self.makers.get(token, [])
            if self._table and len(pairs) > 1 and len(token) <= _LONGEST_DERIVED:
                pairs = [found.last for found in self._table.derivations(token)] or pairs
            self._parts[token] = tuple(chain.from_iterable(pairs))
        return self._parts[token]

    def needed(self, tokens: Iterable[str], kept: Collection[str] = ()) -> set[str]:
        """These tokens and all that they are made from, less what is kept already."""
        found: set[str] = set()
        pending = list(tokens)
        while pending:
            if (token := pending.pop()) not in kept and token not in found:
                found.add(token)
                pending += self.parts(token)
        return found


def kept_ids(spec: Spec, named: Iterable[int], uses: Counter[int], size: int | None) -> set[int]:
    """The ids that stay: `size` of them, or with None all that `uses` counts.

    `named` are ids that the configs hold. The most used tokens come first, then the model's own
    order.
    """
    vocab, chains = spec.model.vocab, Chains(spec.model)
    added = {token.id for token in spec.added}
    held = chain(added, named, (at for _, _, at in stored_ids(spec)))
    required = [token for at in held if (token := vocab.token(at)) is not None]
    kept = chains.needed([*required, *_coverage(spec)])
    used = Counter({token: n for at, n in uses.items() if (token := vocab.token(at)) is not None})
    if size is None:
        kept |= chains.needed(used, kept)
    else:
        outside = sum(token.content not in vocab for token in spec.added)
        if size < len(kept) + outside:
            raise ValueError(
                f"{size:,} tokens are too few: the special tokens, those that cover every byte "
                "or character and any whose parts the decoder cannot join "
                f"take {len(kept) + outside:,}"
            )
        _fill(kept, size - outside, chains, chain(_by_use(used, chains), _by_order(spec, chains)))
    return added | {vocab[token] for token in kept}


def _fill(kept: set[str], size: int, chains: Chains, candidates: Iterable[str]) -> None:
    for token in candidates:
        if len(kept) == size:
            return
        if len(kept) + len(extra := chains.needed([token], kept)) <= size:
            kept |= extra


def _by_use(used: Counter[str], chains: Chains) -> list[str]:
    """A token is also used each time that it is merged into a longer one."""
    weights = used.copy()
    for token in sorted(chains.needed(used), key=len, reverse=True):
        for part in chains.parts(token):
            weights[part] += weights[token]
    return sorted(weights, key=lambda token: (-weights[token], len(token), token))


def _by_order(spec: Spec, chains: Chains) -> Iterator[str]:
    model = spec.model
    if isinstance(model, Unigram):
        ranked = sorted(range(len(model.pieces)), key=lambda at: -model.scores[at])
        return (model.pieces[at] for at in ranked)
    by_id = sorted(model.vocab, key=model.vocab.__getitem__)
    # BERT's placeholders have the lowest ids, and stand for no text.
    return chain(chains.makers, sorted(by_id, key=lambda token: token.startswith("[unused")))


def _coverage(spec: Spec) -> Iterator[str]:
    """The tokens without which some text that encodes now would be unknown or lost."""
    model = spec.model
    if isinstance(model, Unigram):
        yield from () if model.unk_id is None else [model.pieces[model.unk_id]]
        # The unknown piece is scored by the lowest score.
        yield from (piece for _, piece in sorted(zip(model.scores, model.pieces, strict=True))[:1])
    elif model.unk_token in model.vocab:
        yield str(model.unk_token)
    if isinstance(model, WordLevel):
        return
    if has_byte_fallback(model):
        yield from (token for token in BYTE_TOKENS if token in model.vocab)
    prefix, suffix = affixes_of(model)
    singles = [
        token
        for token in model.vocab
        if len(token) == 1 or len(token.removeprefix(prefix).removesuffix(suffix)) == 1
    ]
    if _bytes_can_stand_in(spec) and not (prefix or suffix):
        # Bytes can stand for a character, but not for the one that a decoder turns into a space.
        marks = "".join(words(spec.normalizer, spec.pre_tokenizer, " a b"))
        absent = set(missing_bytes(model.vocab))
        yield from (c for c in singles if c.isascii() or c in marks or absent & set(c.encode()))
        return
    yield from singles
    # Merges start from characters, so any other BPE token is never all that covers a text.
    if not isinstance(model, BPE) or model.ignore_merges:
        alphabet = set(singles)
        yield from (t for t in model.vocab if not alphabet.issuperset(_symbols(t, prefix, suffix)))


def _symbols(token: str, prefix: str, suffix: str) -> list[str]:
    """The single characters that would stand in for a token, each as its place requires."""
    text = token.removeprefix(prefix) or token
    symbols = [prefix + char for char in text.removesuffix(suffix) or text]
    if symbols:
        symbols[0] = symbols[0] if text != token else text[0]
        symbols[-1] += suffix
    return symbols


def _bytes_can_stand_in(spec: Spec) -> bool:
    """Whether a character with no token would be spelled in bytes, and decoded from them."""
    if not has_byte_fallback(spec.model) or is_byte_level(spec):
        return False
    return all(refusal.rule != "byte-fallback-decoder" for refusal in violations(spec))
