"""Continued training: more merges for an existing BPE tokenizer, whose ids all stay."""

from dataclasses import replace
from typing import Any

from lodestar import native
from lodestar.reference import ReferenceEncoder
from lodestar.spec import Spec
from lodestar.spec.models import BPE, BYTE_TOKENS, affixes_of
from lodestar.spec.views import id_bound, token_ids
from lodestar.spec.vocab import Vocab
from lodestar.train.bpe import merge_rules
from lodestar.train.layout import counting_of
from lodestar.train.merges import GAP, learn
from lodestar.train.options import MIN_FREQUENCY, options_of, size
from lodestar.train.run import Input, Run


def extend(
    spec: Spec,
    corpus: Input,
    /,
    *,
    new_tokens: int,
    min_frequency: int = MIN_FREQUENCY,
    max_token_length: int | None = None,
    **options: Any,
) -> Spec:
    """The spec with up to `new_tokens` more tokens, learned from the corpus as it now encodes.

    New ids follow the largest, and new merges rank last, so they only join the old tokens. A
    character that the model lacks becomes a token first, if it is frequent enough. Added tokens
    enter the model's vocabulary, or the oracle would renumber them. The result is not yet checked.
    """
    model = spec.model
    if not isinstance(model, BPE):
        raise ValueError(f"only BPE can be trained further, and this is {type(model).__name__}")
    size(new_tokens, "the number of new tokens")
    rules = merge_rules(new_tokens, min_frequency, max_token_length, "frequency")
    run = Run("bpe", corpus, options_of("extend", options))
    counts = run.words(counting_of(spec))
    vocab, first_id = token_ids(spec), id_bound(spec)
    words = list(counts.items())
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
        replace(rules, vocab_size=wanted, prefix=prefix, banned=vocab.keys() | opaque),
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


def _missing_characters(
    model: BPE, vocab: dict[str, int], words: list[tuple[str, int]], floor: int
) -> list[str]:
    """The symbols that the words need and the vocabulary lacks, commonest first."""
    prefix, suffix = affixes_of(model)
    missing: dict[str, int] = {}
    for word, count in words:
        symbols = [word[0], *(prefix + char for char in word[1:])] if prefix else list(word)
        symbols[-1] += suffix
        for symbol in symbols:
            if symbol not in vocab:
                missing[symbol] = missing.get(symbol, 0) + count
    frequent = (symbol for symbol, count in missing.items() if count >= floor)
    return sorted(frequent, key=lambda symbol: (-missing[symbol], symbol))
