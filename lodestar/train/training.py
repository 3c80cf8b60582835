"""What every training run does before and after it learns: count, warn, report, build."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from lodestar.corpus import Batch, Corpus
from lodestar.formats.refusals import WAIVABLE
from lodestar.limits import Limits
from lodestar.rules import enforce
from lodestar.spec import Spec
from lodestar.spec.models import Model
from lodestar.spec.spelling import space_mark
from lodestar.tokenizer import Tokenizer
from lodestar.train.corpus import TrainingCorpus
from lodestar.train.counts import WordCounts
from lodestar.train.cutting import Cutting
from lodestar.train.layout import TokenizerLayout, layout_of, side_files_of
from lodestar.train.loss import kinds_lost, lost_share
from lodestar.train.options import TrainerOptions, choice, options_of
from lodestar.train.phrases import cuts_phrases, in_phrases

Input = Corpus | WordCounts

WITHOUT_BYTES = ", or give up unseen characters with --no-byte-fallback (byte_fallback=False)"

# The share of the corpus that the word floor may delete without a warning.
_QUIET_LOSS = 0.1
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
        self.corpus = TrainingCorpus(corpus, options)
        self._remedy: str | None = None  # for a loss that the user did not ask for

    def layout(self, prefix: str = "", suffix: str = "", phrases: bool = False) -> TokenizerLayout:
        """What will surround the model. With `phrases`, its pieces are those of superwords."""
        counted = self.corpus.counted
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

    def report_reading(self) -> None:
        """Once the corpus is read, say how many bad records it had, and each source's share."""
        tally = self.corpus.tally
        self.stats["skipped_records"] = tally.skipped
        if sources := self.corpus.sources:
            self.stats["sources"] = sources
        if tally.skipped:
            warn(f"skipped {tally.skipped:,} bad records. The first: {tally.first_skipped[0]}")

    def filtered(self) -> Iterator[Batch] | None:
        """What is counted in place of the corpus's own batches, in a run that leaves some out."""
        return None

    def count(self, cutting: Cutting) -> WordCounts:
        """The words of the corpus, with any counts that it names added in."""
        counts = self.corpus.count(cutting, self.filtered())
        self.report_reading()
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
        if sample := self.corpus.opening():
            self.stats["lost_share"] = share = round(lost_share(tokenizer, sample), 4)
            message += f" Of the opening of the corpus it loses {share:.2%}."
        warn(f"{message} {self._remedy}", stacklevel=6)


def count_words(corpus: Input, /, *, trainer: str = "bpe", **options: Any) -> WordCounts:
    """The corpus's words as `trainer` cuts them under these options, to save, add or train on."""
    choice(trainer, "trainer", ("bpe", "superwords", "wordpiece", "unigram"))
    phrases = trainer == "superwords"
    run = TrainingRun("bpe" if phrases else trainer, corpus, options_of("count_words", options))
    counts = run.count(run.layout("##" if trainer == "wordpiece" else "", phrases=phrases).counting)
    counts.sources = run.corpus.sources
    return counts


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
