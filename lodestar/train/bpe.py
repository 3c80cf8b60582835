"""The BPE trainer, its starting alphabet, and the continued training of an existing vocabulary."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from lodestar import native
from lodestar.reference import ReferenceEncoder
from lodestar.reference.decoders import READ_AS_BYTES
from lodestar.spec import Spec
from lodestar.spec.models import BPE, BYTE_TOKENS, affixes_of
from lodestar.spec.pipeline import id_bound, token_ids
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.train.counts import CONTINUES, ENDS, WordCounts
from lodestar.train.cutting import counting_of
from lodestar.train.layout import TokenizerLayout
from lodestar.train.merges import GAP, Learned, Rules, learn, learn_from_counts
from lodestar.train.options import MIN_FREQUENCY, VOCAB_SIZE, choice, count, options_of, share, size
from lodestar.train.phrases import MOST_WORDS, cuts_phrases
from lodestar.train.superwords import FEWER_SUPERWORDS, learn_superwords
from lodestar.train.training import Input, TrainingRun, check_room
from lodestar.unicode.byte_alphabet import ALPHABET

Words = list[tuple[str, int]]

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
    superwords: float = 0,
    **options: Any,
) -> Tokenizer:
    """Train BPE, byte-level by default. The same settings give the oracle trainer's merges.

    `corpus` is paths, an iterable of strings, or `WordCounts`. docs/training.md has the options.
    `superwords` is the share of the vocabulary that goes to tokens of several words.
    """
    phrased = share(superwords, "superwords") > 0
    run = TrainingRun("bpe", corpus, options_of("bpe", options))
    layout = run.layout(continuing_subword_prefix or "", end_of_word_suffix or "", phrased)
    rules = replace(
        merge_rules(vocab_size, min_frequency, max_token_length, criterion),
        prefix=layout.prefix,
        banned=frozenset(READ_AS_BYTES if layout.byte_fallback else ()),
    )
    limit = alphabet_limit(limit_alphabet)

    def report(done: int) -> None:
        run.options.progress("merging", done, vocab_size)

    def merged(counts: WordCounts, rules: Rules) -> Learned:
        tokens, lengths, symbols = alphabet_of(counts, layout, limit, initial_alphabet)
        check_room(rules.vocab_size, len(tokens), "" if layout.all_bytes else SMALLER_ALPHABET)
        run.stats["alphabet"] = len(tokens) - len(layout.reserved)
        return learn_from_counts(
            counts, symbols, tokens, lengths, rules, consume=True, report=report
        )

    if phrased:
        learned = learn_superwords(run, layout, rules, superwords, merged, report)
    else:
        learned = merged(run.words(layout.counting), rules)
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
    remedy = FEWER_SUPERWORDS if phrased else ""
    return run.finish(layout, model, vocab_size, remedy, merges=len(learned.merges))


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
    counts: WordCounts, layout: TokenizerLayout, limit: int | None, initial: Iterable[str]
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


def extend(
    spec: Spec,
    corpus: Input,
    /,
    *,
    new_tokens: int,
    min_frequency: int = MIN_FREQUENCY,
    max_token_length: int | None = None,
    select: Callable[[Words], tuple[Words, set[str]]] = lambda words: (words, set()),
    **options: Any,
) -> Spec:
    """The spec with up to `new_tokens` more tokens, learned from the corpus as it now encodes.

    New ids follow the largest, and new merges rank last, so they only join the old tokens. A
    character that the model lacks becomes a token first, if it is frequent enough. Added tokens
    enter the model's vocabulary, or the oracle would renumber them. The result is not yet checked.
    Given the corpus's words, `select` gives those to learn from, and tokens that must not be made.
    """
    model = spec.model
    if not isinstance(model, BPE):
        raise ValueError(f"only BPE can be trained further, and this is {type(model).__name__}")
    size(new_tokens, "the number of new tokens")
    rules = merge_rules(new_tokens, min_frequency, max_token_length, "frequency")
    run = TrainingRun("bpe", corpus, options_of("extend", options))
    counts = run.words(counting_of(spec))
    if cuts_phrases(counts.cutting):
        rules = replace(rules, words=(0, MOST_WORDS))
    vocab, first_id = token_ids(spec), id_bound(spec)
    words, barred = select(list(counts.items()))
    characters = _missing_characters(model, vocab, words, min_frequency)[:new_tokens]
    vocab |= {char: first_id + at for at, char in enumerate(characters)}

    tokens = sorted(vocab, key=vocab.__getitem__)
    opaque = {model.unk_token or "", *BYTE_TOKENS, *spec.special_contents}
    symbol = {vocab[token]: GAP if token in opaque else at for at, token in enumerate(tokens)}
    bare = Spec(replace(model, vocab=Vocab(_model_part(model, vocab, characters)), dropout=None))
    encode = (native.compile_encoder(bare) if counts.in_kernel else ReferenceEncoder(bare)).ids
    prefix, suffix = affixes_of(model)
    wanted = len(tokens) + new_tokens - len(characters)
    learned = learn(
        (([symbol[at] for at in encode(word)], count) for word, count in words),
        tokens,
        [len(token.removeprefix(prefix).removesuffix(suffix)) for token in tokens],
        replace(rules, vocab_size=wanted, prefix=prefix, banned=vocab.keys() | opaque | barred),
        in_kernel=counts.in_kernel,
        report=lambda done: run.options.progress("merging", done - len(tokens), new_tokens),
    )
    products = learned.tokens[len(tokens) :]
    vocab |= {token: first_id + at for at, token in enumerate(products, len(characters))}
    merges = (*model.merges, *learned.spelled_merges())
    ordered = Vocab.by_id(vocab)
    return replace(
        spec, model=replace(model, vocab=ordered, merges=merges), added_tokens=spec.added
    )


def _model_part(model: BPE, vocab: dict[str, int], characters: list[str]) -> dict[str, int]:
    return dict(model.vocab.items()) | {char: vocab[char] for char in characters}


def _missing_characters(model: BPE, vocab: dict[str, int], words: Words, floor: int) -> list[str]:
    """The symbols that the words need and the vocabulary lacks, commonest first."""
    prefix, suffix = affixes_of(model)
    missing: dict[str, int] = {}
    for word, occurrences in words:
        symbols = [word[0], *(prefix + char for char in word[1:])] if prefix else list(word)
        symbols[-1] += suffix
        for symbol in symbols:
            if symbol not in vocab:
                missing[symbol] = missing.get(symbol, 0) + occurrences
    frequent = (symbol for symbol, count in missing.items() if count >= floor)
    return sorted(frequent, key=lambda symbol: (-missing[symbol], symbol))
