"""How well several tokenizers serve several corpora."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lodestar._util.printable import visible
from lodestar.corpus import Batch, Cuts, read_batches
from lodestar.corpus.reading import Progress, quiet
from lodestar.corpus.sources import existing
from lodestar.corpus.storage import name_of
from lodestar.loading import load, open_each
from lodestar.spec.models import unk_id_of
from lodestar.spec.pipeline import id_bound
from lodestar.tokenizer import Tokenizer
from lodestar.train.loss import lost_bytes

# A tokenizer that loses more than this share of a corpus ranks after all that do not.
TOLERATED_LOSS = 0.01

_HEADINGS = (
    *("corpus", "rank", "model", "tokens", "per byte", "per word"),
    *("lost", "unknown", "vocabulary used"),
)


@dataclass(frozen=True, slots=True)
class Fit:
    """One tokenizer on one corpus. docs/compare.md defines the fields."""

    model: str
    corpus: str
    rank: int
    documents: int
    bytes: int
    words: int
    tokens: int
    tokens_per_byte: float
    tokens_per_word: float | None
    lost_bytes: int
    lost_rate: float
    unknown_rate: float
    vocab_size: int
    vocab_used: int
    vocab_use: float


@dataclass(frozen=True, slots=True)
class CompareReport:
    """A `Fit` for each corpus and tokenizer, in the order given. It prints them by rank."""

    results: tuple[Fit, ...]

    def by_corpus(self) -> dict[str, list[Fit]]:
        """Each corpus's fits, the best first."""
        ranked: dict[str, list[Fit]] = {fit.corpus: [] for fit in self.results}
        for fit in sorted(self.results, key=lambda fit: fit.rank):
            ranked[fit.corpus].append(fit)
        return ranked

    def __str__(self) -> str:
        rows = [_HEADINGS, *(_row(fit) for fits in self.by_corpus().values() for fit in fits)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _row(fit: Fit) -> tuple[str, ...]:
    return (
        visible(fit.corpus),
        str(fit.rank),
        visible(fit.model),
        f"{fit.tokens:,}",
        f"{fit.tokens_per_byte:.4f}",
        "-" if fit.tokens_per_word is None else f"{fit.tokens_per_word:.3f}",
        "none" if not fit.lost_bytes else _percent(fit.lost_rate),
        _percent(fit.unknown_rate),
        f"{fit.vocab_use:.1%} of {fit.vocab_size:,}",
    )


def _percent(share: float) -> str:
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}"


def compare(
    models: Any,
    corpora: Any,
    /,
    *,
    documents: str = "files",
    field: str | None = None,
    format: str | None = None,
    special_as_text: bool = False,
    progress: Progress = quiet,
    **options: Any,
) -> CompareReport:
    """Measure what each corpus costs under each tokenizer, and how much of it is lost.

    Each of `models` and `corpora` is one, a list, or a dict from names. A model is a `Tokenizer`
    or a source, which is loaded with `options`. A corpus is read once.
    """
    named_corpora = _named(corpora, "corpus")
    for corpus in named_corpora.values():
        if isinstance(corpus, str | os.PathLike):
            existing(corpus)  # A misspelt path fails before any work.
    named = _named(models, "model")
    sources = {name: model for name, model in named.items() if not isinstance(model, Tokenizer)}
    tokenizers = named | dict(zip(sources, open_each(sources.values(), options, load), strict=True))
    cuts = Cuts.keeping_ids(*(tokenizer.spec for tokenizer in tokenizers.values()))
    read = partial(read_batches, documents=documents, field=field, format=format, cuts=cuts)
    fits: list[Fit] = []
    for name, corpus in named_corpora.items():
        batches = read(corpus, progress=partial(progress, name))
        fits += _ranked(_measured(tokenizers, name, batches, special_as_text))
    return CompareReport(tuple(fits))


def _named(given: Any, kind: str) -> dict[str, Any]:
    """A path names itself, and anything else goes by its place."""
    if isinstance(given, Mapping):
        named = {str(name): each for name, each in given.items()}
    else:
        named = {
            name_of(each) if isinstance(each, str | os.PathLike) else f"{kind} {at}": each
            for at, each in enumerate(given if isinstance(given, list | tuple) else [given], 1)
        }
    if not named:
        raise ValueError(f"compare needs at least one {kind}")
    return named


class _Tally:
    """One tokenizer's uses of each id, and the bytes that it lost."""

    def __init__(self, tokenizer: Tokenizer, special_as_text: bool) -> None:
        self.tokenizer = tokenizer
        self.uses = np.zeros(id_bound(tokenizer.spec), np.int64)
        self.lost = 0
        self._special_as_text = special_as_text

    def add(self, batch: Batch, texts: list[str]) -> None:
        tokenizer, as_text = self.tokenizer, self._special_as_text
        ids, bounds = tokenizer.encode_flat(
            texts, add_special_tokens=False, special_as_text=as_text
        )
        self.lost += lost_bytes(tokenizer, texts, ids, bounds)
        if batch.continues:
            ids = batch.ids(tokenizer, special_as_text=as_text)
        self.uses += np.bincount(ids, minlength=len(self.uses))


def _measured(
    tokenizers: Mapping[str, Tokenizer], corpus: str, batches: Iterable[Batch], as_text: bool
) -> list[Fit]:
    tallies = {name: _Tally(tokenizer, as_text) for name, tokenizer in tokenizers.items()}
    documents = size = words = 0
    last = ""
    for batch in batches:
        if not (texts := batch.documents(keep_ends=False)):
            continue
        # After a cut, the character before it keeps a space from being taken for a text's start.
        before = last if batch.continues else ""
        documents += len(texts) - batch.continues
        size += sum(len(text.encode()) for text in texts)
        texts, last = [before + texts[0], *texts[1:]], texts[-1][-1:]
        words += sum(len(text.split()) for text in texts) - len(before.split())
        for tally in tallies.values():
            tally.add(batch, texts)
    if not size:
        raise ValueError(f"{corpus} holds no text to compare on")
    return [_fit(name, corpus, tally, documents, size, words) for name, tally in tallies.items()]


def _fit(model: str, corpus: str, tally: _Tally, documents: int, size: int, words: int) -> Fit:
    tokens, used = int(tally.uses.sum()), int(np.count_nonzero(tally.uses))
    unknown, vocab_size = unk_id_of(tally.tokenizer.spec.model), tally.tokenizer.vocab_size
    lost = min(tally.lost, size)
    return Fit(
        model=model,
        corpus=corpus,
        rank=1,
        documents=documents,
        bytes=size,
        words=words,
        tokens=tokens,
        tokens_per_byte=tokens / size,
        tokens_per_word=tokens / words if words else None,
        lost_bytes=lost,
        lost_rate=lost / size,
        unknown_rate=0.0 if unknown is None else int(tally.uses[unknown]) / max(tokens, 1),
        vocab_size=vocab_size,
        vocab_used=used,
        vocab_use=used / max(vocab_size, 1),
    )


def _ranked(fits: list[Fit]) -> list[Fit]:
    """A lost byte is charged one token, which is the most that keeping it would cost."""
    costs = [
        (fit.lost_rate > TOLERATED_LOSS, fit.tokens + fit.lost_bytes, fit.lost_bytes)
        for fit in fits
    ]
    order = sorted(costs)
    return [replace(fit, rank=1 + order.index(cost)) for fit, cost in zip(fits, costs, strict=True)]
