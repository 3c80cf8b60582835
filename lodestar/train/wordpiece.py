"""The WordPiece trainer: BPE with a prefix, of which only the tokens are kept."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from lodestar.reference import compile_model
from lodestar.spec.models import WordPiece
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.train.bpe import SMALLER_ALPHABET, alphabet_limit, alphabet_of, merge_rules
from lodestar.train.counts import WordCounts
from lodestar.train.merges import learn_from_counts
from lodestar.train.options import MIN_FREQUENCY, VOCAB_SIZE, count, options_of
from lodestar.train.training import Input, TrainingRun, check_room

MAX_WORD = 100
Uses = Callable[[list[str]], list[int]]


def wordpiece(
    corpus: Input,
    /,
    *,
    vocab_size: int = VOCAB_SIZE,
    min_frequency: int = MIN_FREQUENCY,
    max_token_length: int | None = None,
    criterion: str = "frequency",
    limit_alphabet: int | None = None,
    initial_alphabet: Iterable[str] = (),
    continuing_subword_prefix: str = "##",
    prune: bool = False,
    overshoot: float = 2,
    rounds: int = 3,
    **options: Any,
) -> Tokenizer:
    """Train WordPiece. With `prune`, learn `overshoot` times the size and keep what is used most.

    `corpus` is paths, an iterable of strings, or `WordCounts`. docs/training.md has the options.
    """
    if not continuing_subword_prefix:
        raise ValueError("WordPiece needs a continuing_subword_prefix, such as ##")
    if not 1 <= overshoot <= 64:
        raise ValueError(f"overshoot is {overshoot}; it must be from 1 to 64")
    count(rounds, "rounds", least=1)
    run = TrainingRun("wordpiece", corpus, options_of("wordpiece", options))
    layout = run.layout(continuing_subword_prefix)
    rules = merge_rules(vocab_size, min_frequency, max_token_length, criterion)
    pool = math.ceil(vocab_size * overshoot) if prune else vocab_size + vocab_size // 100
    limit = alphabet_limit(limit_alphabet)
    counts = run.words(layout.counting)
    alphabet, lengths, symbols = alphabet_of(counts, layout, limit, initial_alphabet)
    check_room(vocab_size, len(alphabet), SMALLER_ALPHABET)
    tokens = learn_from_counts(
        counts,
        symbols,
        alphabet,
        lengths,
        replace(rules, vocab_size=pool, prefix=layout.prefix),
        report=lambda done: run.options.progress("merging", done, pool),
    ).tokens

    def model_of(tokens: list[str]) -> WordPiece:
        return WordPiece(Vocab.numbered(tokens), layout.unk_token or "", layout.prefix, MAX_WORD)

    def uses_of(tokens: list[str]) -> list[int]:
        return token_uses(counts, model_of(tokens), run.options.workers)

    if prune:
        tokens = _pruned(tokens, len(alphabet), vocab_size, rounds, uses_of)
    else:
        tokens = _without_spares(tokens, len(alphabet), vocab_size, uses_of)
    learned_from = len(alphabet) - len(layout.reserved)
    return run.finish(layout, model_of(tokens), vocab_size, alphabet=learned_from)


def token_uses(counts: WordCounts, model: WordPiece, threads: int) -> list[int]:
    """How often the model emits each id on these words."""
    if counts.in_kernel:
        from lodestar.native.training import count_uses

        return count_uses(counts.table, counts.byte_level, model, threads)
    spell = compile_model(model).ids
    uses = [0] * len(model.vocab)
    for word, occurrences in counts.items():
        for token in spell(word):
            uses[token] += occurrences
    return uses


def _without_spares(tokens: list[str], fixed: int, size: int, uses_of: Uses) -> list[str]:
    """Cut to size by dropping the last pieces that never fire, or failing those the last."""
    if len(tokens) <= size:
        return tokens
    return _keep_best(tokens, fixed, size, list(map(bool, uses_of(tokens))))


def _pruned(tokens: list[str], fixed: int, size: int, rounds: int, uses_of: Uses) -> list[str]:
    """Cut to size by use, in equal steps, since removing a piece changes what fires elsewhere."""
    for left in range(rounds, 0, -1):
        if len(tokens) <= size:
            break
        tokens = _keep_best(
            tokens, fixed, size + (len(tokens) - size) * (left - 1) // left, uses_of(tokens)
        )
    return tokens


def _keep_best(tokens: list[str], fixed: int, size: int, worth: list[int]) -> list[str]:
    """The first `fixed` tokens and the worthiest others, in order. Ties go to the earlier."""
    ranked = sorted(range(fixed, len(tokens)), key=worth.__getitem__, reverse=True)
    return tokens[:fixed] + [tokens[at] for at in sorted(ranked[: size - fixed])]
