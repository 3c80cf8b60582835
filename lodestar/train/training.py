"""What every training run does before and after it learns: count, warn, report, build."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lodestar.corpus import BadRecord, Batch, Corpus, Cuts, read_batches
from lodestar.formats.refusals import WAIVABLE
from lodestar.limits import Limits
from lodestar.rules import enforce
from lodestar.spec import Spec
from lodestar.spec.models import Model
from lodestar.spec.spelling import space_mark
from lodestar.tokenizer import Tokenizer
from lodestar.train.counts import SUFFIX, WordCounts
from lodestar.train.cutting import Cutting
from lodestar.train.layout import TokenizerLayout, layout_of, side_files_of
from lodestar.train.loss import kinds_lost, lost_share
from lodestar.train.options import TrainerOptions, choice, options_of
from lodestar.train.phrases import cuts_phrases, in_phrases

Input = Corpus | WordCounts

WITHOUT_BYTES = ", or give up unseen characters with --no-byte-fallback (byte_fallback=False)"

# The share of the corpus that the word floor may delete without a warning.
_QUIET_LOSS = 0.1
_SAMPLE_CHARACTERS = 100_000
_COUNT_AGAIN = "It cuts text as its saved word counts were cut. Count again to lose nothing."
_NO_MARKS = "It marks words with ▁. To lose nothing, pass --no-metaspace (metaspace=False)."


class TrainingWarning(UserWarning):
    """Training went through, but the result may not be what was meant."""


class TrainingRun:
    """One training run: its corpus, its options, and the statistics that it gathers."""

    def __init__(self, trainer: str, corpus: Input, options: TrainerOptions) -> None:
        self.trainer = trainer
        self.options = options
        self.stats: dict[str, Any] = {"trainer": trainer}
        self.saved, self.corpus = _sorted_out(corpus, options.engine)
        self._remedy: str | None = None  # for a loss that the user did not ask for
        self._sample: list[str] = []
        self._skipped = 0

    def layout(self, prefix: str = "", suffix: str = "", phrases: bool = False) -> TokenizerLayout:
        """What will surround the model. With `phrases`, its pieces are those of superwords."""
        counted = None if self.saved is None else self.saved.cutting
        layout = layout_of(self.options, self.trainer, prefix, suffix, counted)
        if phrases:
            layout = _for_superwords(layout, counted)
        elif cuts_phrases(layout.cutting):
            raise ValueError(
                "these word counts, or this pipeline, hold whole phrases, which serve only "
                "superwords. Train BPE with --superwords SHARE (superwords=)"
            )
        if self.trainer == "wordpiece":
            self._remedy = "WordPiece cannot be lossless; BPE and Unigram are by default."
        elif counted:
            self._remedy = _COUNT_AGAIN
        elif space_mark(layout.cutting.spec) and not (
            self.options.like or self.options.pre_tokenizer
        ):
            self._remedy = _NO_MARKS
        return layout

    @property
    def reading(self) -> dict[str, Any]:
        """The options, as the corpus reader takes them."""
        options = self.options
        given = {name: getattr(options, name) for name in ("documents", "field", "format")}
        given["progress"] = partial(options.progress, "reading")
        return given | ({"on_bad": self._skip} if options.skip_bad else {})

    def _skip(self, record: BadRecord) -> None:
        if not self._skipped:
            self._first_skipped = record
        self._skipped += 1

    def report_skipped(self) -> None:
        """Once the corpus is read, say how many bad records it had."""
        self.stats["skipped_records"] = self._skipped
        if self._skipped:
            warn(f"skipped {self._skipped:,} bad records. The first: {self._first_skipped}")

    def batches(self, cutting: Cutting) -> Iterator[Batch]:
        """The corpus, in parts that have the words of the whole."""
        cuts = Cuts.keeping_words(cutting.normalizer, cutting.pre_tokenizer)
        for batch in read_batches(self.corpus, cuts=cuts, **self.reading):
            if not self._sample and self._remedy:
                self._sample = _opening(batch.documents())
            yield batch

    def count(self, cutting: Cutting) -> WordCounts:
        """The words of the corpus, with any counts that it names added in."""
        options = self.options
        counts, self.saved = self.saved, None
        if counts is None:
            counts = WordCounts(cutting, engine=options.engine)
        counts.check_cut_like(cutting)
        if self.corpus is not None and options.cluster:
            counts.count_on(options.cluster, self.batches(cutting))
        elif self.corpus is not None:
            counts.count(self.batches(cutting), options.workers)
        self.report_skipped()
        return counts

    def words(self, cutting: Cutting) -> WordCounts:
        """The words to learn from. They are the run's own, for the trainer to use up."""
        return self.floored(self.count(cutting))

    def floored(self, counts: WordCounts) -> WordCounts:
        """The words that are frequent enough, of which the statistics take note."""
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

    def finish(
        self, layout: TokenizerLayout, model: Model, wanted: int, remedy: str = "", **stats: Any
    ) -> Tokenizer:
        """The checked tokenizer of this model. `remedy` is for a size that falls short."""
        size = len(model.vocab)
        warn_if_short(size, wanted, remedy)
        return self.tokenizer(layout.around(model), layout.config, vocab_size=size, **stats)

    def tokenizer(
        self, spec: Spec, config: Mapping[str, Any] | None = None, **stats: Any
    ) -> Tokenizer:
        """The checked tokenizer. `config` is what tokenizer_config.json must say beyond custom."""
        # A pipeline that was taken from a loaded tokenizer keeps the waivers that let it load.
        enforce(spec, Limits(), () if self.options.like is None else WAIVABLE)
        engine = "reference" if self.options.engine == "reference" else "auto"
        self.stats |= stats
        tokenizer = Tokenizer(
            spec,
            engine=engine,
            training_stats=self.stats,
            side_files=side_files_of(spec, config or {}),
        )
        if self._remedy:
            self._report_loss(tokenizer)
        return tokenizer

    def _report_loss(self, tokenizer: Tokenizer) -> None:
        if not (kinds := kinds_lost(tokenizer)):
            return
        self.stats["loses"] = kinds
        message = f"this tokenizer does not give back {', '.join(kinds)}."
        if self._sample:
            self.stats["lost_share"] = share = round(lost_share(tokenizer, self._sample), 4)
            message += f" Of the opening of the corpus it loses {share:.2%}."
        warn(f"{message} {self._remedy}", stacklevel=6)


def count_words(corpus: Input, /, *, trainer: str = "bpe", **options: Any) -> WordCounts:
    """The corpus's words as `trainer` cuts them under these options, to save, add or train on."""
    choice(trainer, "trainer", ("bpe", "superwords", "wordpiece", "unigram"))
    phrases = trainer == "superwords"
    run = TrainingRun("bpe" if phrases else trainer, corpus, options_of("count_words", options))
    return run.count(run.layout("##" if trainer == "wordpiece" else "", phrases=phrases).counting)


def _for_superwords(layout: TokenizerLayout, counted: Cutting | None) -> TokenizerLayout:
    if layout.prefix or layout.suffix:
        raise ValueError("a prefix or suffix marks where words part, so superwords can have none")
    if counted and not cuts_phrases(counted):
        raise ValueError(
            "these word counts do not say which words follow which, as superwords need. Give the "
            "text, or count it with --for superwords (trainer='superwords')"
        )
    cutting = in_phrases(layout.cutting)
    return replace(layout, cutting=cutting, counting=cutting)


def check_room(vocab_size: int, needed: int, remedy: str = "") -> None:
    """Refuse a size that cannot hold the special tokens and the alphabet."""
    if vocab_size < needed:
        raise ValueError(
            f"a vocabulary of {vocab_size:,} is smaller than the alphabet and the special tokens, "
            f"which take {needed:,}. Raise --vocab-size (vocab_size){remedy}"
        )


def warn_if_short(size: int, wanted: int, remedy: str = "") -> None:
    """Say so if the corpus could not fill the vocabulary."""
    if size < wanted:
        warn(
            f"the vocabulary has {size:,} tokens, not {wanted:,}: nothing else is frequent "
            f"enough. Use more text, or lower --min-frequency{remedy}.",
            stacklevel=5,
        )


def warn(message: str, stacklevel: int = 4) -> None:
    warnings.warn(message, TrainingWarning, stacklevel=stacklevel)


def _sorted_out(corpus: Input, engine: str) -> tuple[WordCounts | None, Any]:
    """The sum of the word counts in a corpus, in a table of its own, and the rest, if any."""
    parts: Any = corpus
    if not isinstance(corpus, list | tuple):
        parts = [Path(corpus) if isinstance(corpus, str) else corpus]
    total = None
    for part in filter(_is_counts, parts):
        is_file = not isinstance(part, WordCounts)
        counts = WordCounts.load(part, engine=engine) if is_file else part
        if total is None:
            total = WordCounts(counts.cutting, engine=engine)
        total += counts
    if total is None:
        return None, corpus
    return total, [part for part in parts if not _is_counts(part)] or None


def _is_counts(part: object) -> bool:
    if isinstance(part, os.PathLike):
        return Path(part).suffix.lower() == SUFFIX and not Path(part).is_dir()
    return isinstance(part, WordCounts)


def _opening(texts: list[str]) -> list[str]:
    sample, room = [], _SAMPLE_CHARACTERS
    for text in texts:
        if room <= 0:
            break
        sample.append(text[:room])
        room -= len(text)
    return sample
