"""Texts aimed at what differs between two tokenizers, and wider searches for when those miss."""

import itertools
import random
from collections.abc import Iterable, Iterator

from lodestar.equivalence.added_proof import overlaps
from lodestar.equivalence.automata import divergences
from lodestar.parity.character_probes import among_neighbours
from lodestar.parity.hard_texts import around
from lodestar.parity.pattern_probes import patterns_of
from lodestar.parity.probes import packed
from lodestar.parity.spelling import Speller
from lodestar.reference import added_strings
from lodestar.spec import Spec
from lodestar.spec.models import WordPiece, affixes_of

_MOST_ADDED = 200
_MOST_TOKENS = 3000
_MOST_WIDENED = 20
_MOST_NEIGHBOURS = 1000
_MOST_DIVERGENCES = 300
_CONTEXTS_SEARCHED = 6
_RANDOM_PAIRS = 50_000


def at_added_tokens(a: Spec, b: Spec) -> Iterator[str]:
    """Each added token that changed, among neighbours and across the tokens that it overlaps."""
    changed = sorted(set(a.added) ^ set(b.added), key=lambda token: (token.id, token.content))
    texts = sorted({t.content for t in (*a.added, *b.added)} | {*added_strings(a).values()})
    for content in dict.fromkeys(token.content for token in changed[:_MOST_ADDED]):
        yield from around(content)
        yield from (text for other in texts for text in overlaps(content, other))
        for other in texts[:_MOST_ADDED]:
            yield from (content + other, other + content, f"{content} {other} {content}")


def at_tokens(tokens: Iterable[str], spec: Spec) -> Iterator[str]:
    """Each token in each context; then the first few inside and beside other tokens."""
    speller, first = Speller(spec), []
    for token in filter(None, itertools.islice(tokens, _MOST_TOKENS)):
        yield from speller.in_contexts(token, 4)
        first.append(token)
    for token in first[:_MOST_WIDENED]:
        yield from speller.in_contexts(token, 100)
        yield from _among_tokens(token, spec, speller)


def _among_tokens(token: str, spec: Spec, speller: Speller) -> Iterator[str]:
    vocab = spec.model.vocab
    prefix, _ = affixes_of(spec.model)
    bare = token.removeprefix(prefix)
    wider = [other for other in vocab if bare in other][:_MOST_NEIGHBOURS]
    for other in itertools.islice(vocab, _MOST_NEIGHBOURS):
        wider += (other + bare, token + other.removeprefix(prefix))
    for each in wider:
        for text in speller.texts(each):
            yield from (text, f" {text}", f"{text}ǂ")


def at_patterns(a: Spec, b: Spec) -> Iterator[str]:
    """Texts on which a pattern that only one has parts from a pattern that only the other has."""
    before, after = patterns_of(a), patterns_of(b)
    gone, new = [p for p in before if p not in after], [p for p in after if p not in before]
    for first, second in zip(gone, new, strict=False):
        for text in itertools.islice(divergences(first, second), _MOST_DIVERGENCES):
            yield from (text, text * 2, among_neighbours(text))
            yield from (near for char in "ea1 .\n" for near in (char + text, text + char))


def at_word_length(a: Spec, b: Spec) -> Iterator[str]:
    """Words on both sides of WordPiece's limit."""
    for model in (a.model, b.model):
        if isinstance(model, WordPiece) and (limit := model.max_input_chars_per_word) < 2**16:
            prefix = model.continuing_subword_prefix
            letters = (t for t in model.vocab if len(t) == 1 and prefix + t in model.vocab)
            for letter in itertools.islice(filter(str.isalnum, letters), 3):
                yield from (letter * limit, letter * (limit + 1))


def every_token(spec: Spec) -> Iterator[str]:
    """Every token in a few contexts, then tokens side by side at random."""
    speller = Speller(spec)
    texts = [text for token in spec.model.vocab for text in speller.texts(token)]
    for before, after in speller.contexts[:_CONTEXTS_SEARCHED]:
        yield from packed(before + text + after for text in texts)
    if texts:
        chance = random.Random(0)
        draws = min(_RANDOM_PAIRS, 20 * len(texts))
        yield from packed("".join(chance.choices(texts, k=2)) for _ in range(draws))
