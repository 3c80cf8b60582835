"""Superwords: after BPE's ordinary merges, those that cross spaces (SuperBPE, arXiv 2503.13423).

The corpus is read once, into counts of phrases. The ordinary merges are learned from the words in
those, and the rest from the phrases as the ordinary merges encode them.
"""

from collections.abc import Callable
from dataclasses import replace

from lodestar.train.counts import WordCounts
from lodestar.train.layout import TokenizerLayout
from lodestar.train.merges import Learned, Report, Rules, learn_further
from lodestar.train.phrases import MOST_WORDS, words_of
from lodestar.train.training import TrainingRun
from lodestar.unicode.byte_alphabet import ALPHABET

FEWER_SUPERWORDS = " or --superwords, which text without spaces cannot use"
# Phrases hold far more pairs than words do. With less, a gigabyte is scanned many more times.
_BUDGET = 2**28


def learn_superwords(
    run: TrainingRun,
    layout: TokenizerLayout,
    rules: Rules,
    share: float,
    learn_words: Callable[[WordCounts, Rules], Learned],
    report: Report,
) -> Learned:
    """Both kinds of merges. If the ordinary ones run out, superwords take their room too."""
    ordinary = rules.vocab_size - round(share * rules.vocab_size)
    if ordinary < (needed := len({*layout.reserved, *ALPHABET})):
        raise ValueError(
            f"a share of {share} for superwords leaves {ordinary:,} tokens, and the alphabet and "
            f"the special tokens take {needed:,}. Raise --vocab-size, or lower --superwords"
        )
    threads = run.options.workers
    phrases = run.count(layout.counting)
    words = run.floored(words_of(phrases, threads))
    start = learn_words(words, replace(rules, vocab_size=ordinary, words=(0, MOST_WORDS)))
    # A superword that spelt a special token would be given its id.
    crossing = replace(
        rules, words=(2, MOST_WORDS), banned=frozenset(layout.reserved), budget=_BUDGET
    )
    learned = learn_further(phrases, start, crossing, threads=threads, report=report)
    run.stats["superwords"] = len(learned.tokens) - len(start.tokens)
    return learned
