"""The BPE trainer."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from lodestar.reference.decoders import BYTE_TOKENS as READ_AS_BYTES
from lodestar.spec.models import BPE
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.train.counts import WordCounts
from lodestar.train.layout import Layout
from lodestar.train.merges import GAP, Rules, learn_from_counts
from lodestar.train.options import MIN_FREQUENCY, VOCAB_SIZE, choice, count, options_of, size
from lodestar.train.run import Input, Run, check_room
from lodestar.train.word_table import CONTINUES, ENDS
from lodestar.unicode.byte_alphabet import ALPHABET

CRITERIA = ("frequency", "likelihood")
SMALLER_ALPHABET = ", or keep only the commonest characters with --limit-alphabet"


def bpe(
    corpus: Input,
    /,
    *,
    vocab_size: int = VOCAB_SIZE,
    min_frequency: int = MIN_FREQUENCY,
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
    run = Run("bpe", corpus, options_of("bpe", options))
    layout = run.layout(continuing_subword_prefix or "", end_of_word_suffix or "")
    rules = replace(
        merge_rules(vocab_size, min_frequency, max_token_length, criterion),
        prefix=layout.prefix,
        banned=frozenset(READ_AS_BYTES if layout.byte_fallback else ()),
    )
    limit = alphabet_limit(limit_alphabet)
    counts = run.words(layout.counting)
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


class Alphabet(NamedTuple):
    """The starting tokens, their lengths without affixes, and the id of each form of a unit."""

    tokens: list[str]
    lengths: list[int]
    symbols: dict[int, int]


def unit_spelling(counts: WordCounts) -> Callable[[int], str]:
    """The character that stands for a unit of these words."""
    return ALPHABET.__getitem__ if counts.byte_level else chr


def alphabet_of(
    counts: WordCounts, layout: Layout, limit: int | None, initial: Iterable[str]
) -> Alphabet:
    """Reserved tokens, characters by code point, then their forms with affixes, sorted."""
    spell = unit_spelling(counts)
    required = {text[0] for text in initial if text} | set(ALPHABET if layout.all_bytes else "")
    if counts.byte_level and layout.all_bytes:
        form_counts = dict.fromkeys(range(256 << 2), 1)
    else:
        form_counts = counts.table.form_counts(counts.byte_level)
    weights: defaultdict[str, float] = defaultdict(int, dict.fromkeys(required, math.inf))
    for form, occurrences in form_counts.items():
        weights[spell(form >> 2)] += occurrences
    if limit is not None and limit < len(required):
        remedy = ". For an alphabet of characters, add --seeding chars" * layout.all_bytes
        raise ValueError(
            f"limit_alphabet is {limit}, but {len(required)} characters are required{remedy}"
        )
    kept = set(sorted(weights, key=lambda char: (-weights[char], char))[:limit])
    spelled = {
        form: (layout.prefix if form & CONTINUES else "")
        + spell(form >> 2)
        + (layout.suffix if form & ENDS else "")
        for form in form_counts
        if spell(form >> 2) in kept
    }
    lengths = {token: len(token) for token in layout.reserved}
    lengths |= dict.fromkeys([*sorted(kept), *sorted(spelled.values())], 1)
    ids = {token: at for at, token in enumerate(lengths)}
    # The oracle joins the neighbours of a dropped character. Its bytes would stand between them.
    symbols = dict.fromkeys(form_counts if layout.byte_fallback else (), GAP)
    symbols |= {form: ids[token] for form, token in spelled.items()}
    return Alphabet(list(lengths), list(lengths.values()), symbols)
