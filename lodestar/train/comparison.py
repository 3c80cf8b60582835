"""How well several tokenizers, or one at several sizes, serve several corpora."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from lodestar.corpus import Batch, Cuts
from lodestar.corpus.batch import stop
from lodestar.corpus.reading import CorpusReader, Progress, quiet
from lodestar.corpus.sources import CorpusSource, existing, sources_of
from lodestar.corpus.storage import name_of
from lodestar.loading import load, open_each
from lodestar.spec import Spec
from lodestar.spec.models import BPE, affixes_of, unk_id_of
from lodestar.spec.pipeline import id_bound, token_ids, without_settings
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import whole_number
from lodestar.train.comparison_report import CompareReport, Fit, disparities
from lodestar.train.loss import lost_bytes

# A tokenizer that loses more than this share of a corpus ranks after all that do not.
TOLERATED_LOSS = 0.01


class _Entrant(NamedTuple):
    name: str
    size: int | None
    tokenizer: Tokenizer


def compare(
    models: Any,
    corpora: Any,
    /,
    *,
    sizes: int | Iterable[int] | None = None,
    documents: str = "files",
    field: str | None = None,
    format: str | None = None,
    special_as_text: bool = False,
    progress: Progress = quiet,
    **options: Any,
) -> CompareReport:
    """Measure what each corpus costs under each tokenizer, and how much of it is lost.

    Each of `models` and `corpora` is one, a list, or a dict from names. A model is a `Tokenizer`
    or a source, which is loaded with `options`. With `sizes`, each model is a BPE that is cut to
    each of them. A corpus is read once.
    """
    named_corpora = _named(corpora, "corpus")
    for corpus in named_corpora.values():
        if isinstance(corpus, str | os.PathLike):
            existing(corpus)  # A misspelt path fails before any work.
    entrants = list(_entrants(_named(models, "model"), sizes, options))
    cuts = Cuts.keeping_ids(*(entrant.tokenizer.spec for entrant in entrants))
    results: list[Fit] = []
    files: list[Fit] = []
    for name, corpus in named_corpora.items():
        sources = sources_of(corpus, field, format)
        reader = CorpusReader(documents, field, format, cuts)
        batches = reader.batches(sources, progress=partial(progress, name))
        whole, parts = _measured(entrants, name, sources, batches, special_as_text)
        results += whole
        files += parts
    between = results if len(named_corpora) > 1 else files
    return CompareReport(tuple(results), tuple(files), tuple(disparities(between)))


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


def _entrants(
    models: dict[str, Any], sizes: int | Iterable[int] | None, options: dict[str, Any]
) -> Iterator[_Entrant]:
    listed = () if sizes is None else sizes if isinstance(sizes, Iterable) else [sizes]
    wanted = list(dict.fromkeys(whole_number(size, "a size", least=1) for size in listed))
    if sizes is not None and not wanted:
        raise ValueError("sizes is empty: give at least one, or leave it out")
    sources = {name: model for name, model in models.items() if not isinstance(model, Tokenizer)}
    loaded = dict(zip(sources, open_each(sources.values(), options, load), strict=True))
    for name, tokenizer in (models | loaded).items():
        if not wanted:
            yield _Entrant(name, None, tokenizer)
        for size in wanted:
            spec = cut(tokenizer.spec, size, name)
            yield _Entrant(name, size, Tokenizer(spec, engine=options.get("engine", "auto")))


def cut(spec: Spec, size: int, name: str) -> Spec:
    """A BPE as if its training had stopped at `size` tokens, renumbered and with no template."""
    spec = without_settings(spec)
    if not isinstance(model := spec.model, BPE):
        raise ValueError(f"only BPE can be cut to a size, and {name} is {type(model).__name__}")
    skip, added = len(affixes_of(model)[0]), {token.content for token in spec.added}
    merges = [(a, b, a + b[skip:]) for a, b in model.merges]
    learned = list(dict.fromkeys(made for _, _, made in merges if made not in added))
    most = len(token_ids(spec))
    if not (least := most - len(learned)) <= size <= most:
        raise ValueError(
            f"{name} cannot be cut to {size:,} tokens: it has {most:,}, of which no merge makes "
            f"{least:,}. Give sizes between those."
        )
    gone = set(learned[size - least :])
    kept = sorted(model.vocab.keys() - gone, key=model.vocab.__getitem__)
    left = tuple(merge[:2] for merge in merges if gone.isdisjoint(merge))
    model = replace(model, vocab=Vocab.numbered(kept), merges=left)
    return replace(spec, model=model, post_processor=None)


@dataclass
class _Text:
    """How much there is of a corpus or a file."""

    corpus: str
    file: str | None = None
    documents: int = 0
    bytes: int = 0
    words: int = 0


class _Tally:
    """One tokenizer's uses of each id, and the bytes that it lost."""

    def __init__(self, entrant: _Entrant, bound: int) -> None:
        self.entrant, self.uses, self.lost = entrant, np.zeros(bound, np.int64), 0

    def add(self, batch: Batch, texts: list[str], as_text: bool) -> None:
        tokenizer = self.entrant.tokenizer
        ids, bounds = tokenizer.encode_flat(
            texts, add_special_tokens=False, special_as_text=as_text
        )
        self.lost += lost_bytes(tokenizer, texts, ids, bounds)
        if batch.continues:
            ids = batch.ids(tokenizer, special_as_text=as_text)
        self.uses += np.bincount(ids, minlength=len(self.uses))


def _measured(
    entrants: list[_Entrant],
    corpus: str,
    sources: list[CorpusSource],
    batches: Iterable[Batch],
    as_text: bool,
) -> tuple[list[Fit], list[Fit]]:
    """The fits of a whole corpus, and those of its files if it has several."""
    whole, files = _Text(corpus), list[Fit]()
    totals = [_Tally(entrant, id_bound(entrant.tokenizer.spec)) for entrant in entrants]
    for at, of_file in groupby(batches, lambda batch: batch.end.source):
        text = _Text(corpus, sources[at].name)
        tallies = [_Tally(total.entrant, len(total.uses)) for total in totals]
        for batch, texts in _counted(of_file, text, whole):
            for tally in tallies:
                tally.add(batch, texts, as_text)
        for total, tally in zip(totals, tallies, strict=True):
            total.uses += tally.uses
            total.lost += tally.lost
        if text.bytes and sources[1:]:
            files += _ranked([_fit(tally, text) for tally in tallies])
    if not whole.bytes:
        raise ValueError(f"{corpus} holds no text to compare on")
    return _ranked([_fit(total, whole) for total in totals]), files


def _counted(batches: Iterable[Batch], *amounts: _Text) -> Iterator[tuple[Batch, list[str]]]:
    """Each batch with its texts, once they are added to the `amounts`."""
    last = ""
    for batch in batches:
        for fault in batch.faults:
            stop(fault)
        if not (texts := batch.documents(keep_ends=False)):
            continue
        # After a cut, the character before it keeps a space from being taken for a text's start.
        before = last if batch.continues else ""
        size = sum(len(text.encode()) for text in texts)
        texts, last = [before + texts[0], *texts[1:]], texts[-1][-1:]
        words = sum(len(text.split()) for text in texts) - len(before.split())
        for amount in amounts:
            amount.documents += len(texts) - batch.continues
            amount.bytes += size
            amount.words += words
        yield batch, texts


def _fit(tally: _Tally, text: _Text) -> Fit:
    name, size, tokenizer = tally.entrant
    tokens, used = int(tally.uses.sum()), int(np.count_nonzero(tally.uses))
    unknown, vocab_size = unk_id_of(tokenizer.spec.model), tokenizer.vocab_size
    lost = min(tally.lost, text.bytes)
    return Fit(
        model=name,
        size=size,
        **vars(text),
        rank=1,
        tokens=tokens,
        tokens_per_byte=tokens / text.bytes,
        tokens_per_word=tokens / text.words if text.words else None,
        lost_bytes=lost,
        lost_rate=lost / text.bytes,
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
