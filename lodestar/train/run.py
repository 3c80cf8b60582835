"""What every training run does before and after it learns: count, warn, report, build."""

import os
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from lodestar.corpus import BadRecord, Batch, Corpus, batches_of
from lodestar.corpus.batch import stop
from lodestar.limits import Limits
from lodestar.rules import WAIVABLE, enforce
from lodestar.spec import Spec
from lodestar.spec.models import Model
from lodestar.tokenizer import Tokenizer
from lodestar.train.counts import SUFFIX, Cutting, WordCounts, count_batches, count_on
from lodestar.train.layout import DEFAULT_PRE_TOKENIZER, Layout, layout_like, layout_of
from lodestar.train.options import Options, choice, options_of

Input = Corpus | WordCounts

# The share of the corpus that the word floor may delete without a warning.
_QUIET_LOSS = 0.1


class TrainingWarning(UserWarning):
    """Training went through, but the result may not be what was meant."""


class Run:
    """One training run: its options, and the statistics that it gathers."""

    def __init__(self, trainer: str, options: Options) -> None:
        self.trainer = trainer
        self.options = options
        self.stats: dict[str, Any] = {"trainer": trainer}
        self._skipped = 0

    def layout(self, prefix: str = "", suffix: str = "") -> Layout:
        build = layout_of if self.options.like is None else layout_like
        return build(self.options, self.trainer, prefix, suffix)

    def batches(self, corpus: Corpus) -> Iterator[Batch]:
        """The corpus as the options ask it to be read."""
        options = self.options
        yield from batches_of(
            corpus,
            field=options.field,
            format=options.format,
            on_bad=self._skip if options.skip_bad else stop,
            progress=partial(options.progress, "reading"),
        )
        self.stats["skipped_records"] = self._skipped
        if self._skipped:
            warn(f"skipped {self._skipped:,} bad records. The first: {self._first_skipped}")

    def _skip(self, record: BadRecord) -> None:
        if not self._skipped:
            self._first_skipped = record
        self._skipped += 1

    def count(self, corpus: Input, cutting: Cutting) -> WordCounts:
        """New counts of the corpus, with any counts that it names added in."""
        parts = corpus if isinstance(corpus, list | tuple) else [corpus]
        counted: list[Any] = [part for part in parts if _is_counts(part)]
        rest: Any = [part for part in parts if not _is_counts(part)] if counted else corpus
        engine = self.options.engine
        batches = self.batches(rest)
        if self.options.cluster:
            counts = count_on(self.options.cluster, batches, cutting, engine=engine)
        else:
            counts = count_batches(batches, cutting, threads=self.options.workers, engine=engine)
        for part in counted:
            counts += part if isinstance(part, WordCounts) else WordCounts.load(part, engine=engine)
        return counts

    def words(self, corpus: Input, cutting: Cutting) -> WordCounts:
        """The words to learn from. They are the run's own, for the trainer to use up."""
        counts = self.count(corpus, cutting)
        if not len(counts):
            raise ValueError("the corpus is empty: it holds no words to train on")
        occurrences, size = counts.table.totals()
        self.stats |= {"words": occurrences, "distinct_words": len(counts), "word_bytes": size}
        floor = self.options.min_word_frequency
        if floor <= 1:
            return counts
        counts = counts.at_least(floor)
        if not len(counts):
            raise ValueError(f"no word occurs {floor} times. Lower min_word_frequency")
        lost = 1 - counts.table.totals()[1] / size
        self.stats["dropped_share"] = round(lost, 4)
        if lost > _QUIET_LOSS:
            warn(
                f"the word frequency floor of {floor} deletes {lost:.0%} of the corpus. In scripts "
                "without spaces (Chinese, Japanese, Thai) nearly every word is unique, so such a "
                "floor erases them. Use --min-word-frequency 1."
            )
        return counts

    def finish(self, layout: Layout, model: Model, wanted: int, **stats: Any) -> Tokenizer:
        """The checked tokenizer of this model."""
        size = len(model.vocab)
        warn_if_short(size, wanted)
        spec = Spec(
            model,
            layout.added,
            layout.cutting.normalizer,
            layout.cutting.pre_tokenizer,
            layout.post_processor,
            layout.decoder,
        )
        return self.tokenizer(spec, vocab_size=size, **stats)

    def tokenizer(self, spec: Spec, **stats: Any) -> Tokenizer:
        # A pipeline that was taken from a loaded tokenizer keeps the waivers that let it load.
        enforce(spec, Limits(), () if self.options.like is None else WAIVABLE)
        engine = "reference" if self.options.engine == "reference" else "auto"
        return Tokenizer(spec, engine=engine, training_stats=self.stats | stats)


def count_words(corpus: Input, /, *, trainer: str = "bpe", **options: Any) -> WordCounts:
    """The corpus's words as `trainer` cuts them under these options, to save, add or train on."""
    run = Run(choice(trainer, "trainer", DEFAULT_PRE_TOKENIZER), options_of("count_words", options))
    return run.count(corpus, run.layout("##" if trainer == "wordpiece" else "").counting)


def check_room(vocab_size: int, needed: int, remedy: str = "") -> None:
    """Refuse a size that cannot hold the special tokens and the alphabet."""
    if vocab_size < needed:
        raise ValueError(
            f"a vocabulary of {vocab_size:,} is smaller than the alphabet and the special tokens, "
            f"which take {needed:,}. Raise --vocab-size (vocab_size){remedy}"
        )


def warn_if_short(size: int, wanted: int) -> None:
    """Say so if the corpus could not fill the vocabulary."""
    if size < wanted:
        warn(
            f"the vocabulary has {size:,} tokens, not {wanted:,}: nothing else is frequent "
            "enough. Use more text, or lower --min-frequency.",
            stacklevel=5,
        )


def warn(message: str, stacklevel: int = 4) -> None:
    warnings.warn(message, TrainingWarning, stacklevel=stacklevel)


def _is_counts(part: object) -> bool:
    if not isinstance(part, str | os.PathLike):
        return isinstance(part, WordCounts)
    return os.fspath(part)[-len(SUFFIX) :].lower() == SUFFIX and os.path.isfile(part)  # noqa: PTH113
