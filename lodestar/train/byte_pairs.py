"""The BPE trainer."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from lodestar.spec.models import BPE, BYTE_TOKENS
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.train.alphabet import alphabet_of
from lodestar.train.merges import Rules, learn_from_counts
from lodestar.train.options import choice, count, options_of, size
from lodestar.train.run import Input, Run, check_room

CRITERIA = ("frequency", "likelihood")
SMALLER_ALPHABET = ", or keep only the commonest characters with --limit-alphabet"


def bpe(
    corpus: Input,
    /,
    *,
    vocab_size: int = 30_000,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    criterion: str = "frequency",
    limit_alphabet: int | None = None,
    initial_alphabet: Iterable[str] = (),
    continuing_subword_prefix: str | None = None,
    end_of_word_suffix: str | None = None,
    **options: Any,
) -> Tokenizer:
    """Train BPE, byte-level by default. The same settings give the oracle trainer's merges.

    `corpus` is paths, an iterable of strings, or `WordCounts`. docs/training.md has the options.
    """
    run = Run("bpe", options_of("bpe", options))
    layout = run.layout(continuing_subword_prefix or "", end_of_word_suffix or "")
    rules = replace(
        merge_rules(vocab_size, min_frequency, max_token_length, criterion),
        prefix=layout.prefix,
        banned=frozenset(BYTE_TOKENS if layout.byte_fallback else ()),
    )
    limit = alphabet_limit(limit_alphabet)
    counts = run.words(corpus, layout.counting)
    tokens, lengths, symbols = alphabet_of(counts, layout, limit, initial_alphabet)
    check_room(vocab_size, len(tokens), "" if layout.all_bytes else SMALLER_ALPHABET)
    learned = learn_from_counts(
        counts,
        symbols,
        tokens,
        lengths,
        rules,
        consume=True,
        report=lambda done: run.options.progress("merging", done, vocab_size),
    )
    model = BPE(
        Vocab.numbered(learned.tokens),
        tuple(learned.spelled_merges()),
        unk_token=layout.unk_token,
        continuing_subword_prefix=layout.prefix or None,
        end_of_word_suffix=layout.suffix or None,
        fuse_unk=layout.fuse_unk,
        byte_fallback=layout.byte_fallback,
        ignore_merges=layout.ignore_merges,
    )
    alphabet = len(tokens) - len(layout.reserved)
    return run.finish(layout, model, vocab_size, alphabet=alphabet, merges=len(learned.merges))


def merge_rules(
    vocab_size: int, min_frequency: int, max_token_length: int | None, criterion: str
) -> Rules:
    """The checked arguments. As in the oracle, a token is shorter than `max_token_length`."""
    rules = Rules(
        vocab_size=size(vocab_size),
        min_frequency=count(min_frequency, "min_frequency"),
        likelihood=choice(criterion, "criterion", CRITERIA) == "likelihood",
    )
    if max_token_length is None:
        return rules
    longest = max(2, count(max_token_length, "max_token_length", least=1) - 1)
    return replace(rules, max_length=min(rules.max_length, longest))


def alphabet_limit(limit: int | None) -> int | None:
    return None if limit is None else count(limit, "limit_alphabet", least=1)
