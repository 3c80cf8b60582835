"""Searching for a text on which two tokenizers differ: which texts to try, and running both."""

import itertools
import random
from collections.abc import Iterable, Iterator

from lodestar.equivalence.added_proof import overlaps
from lodestar.equivalence.automata import divergences
from lodestar.parity.cases import Case, Runner, differing_field
from lodestar.parity.hard_texts import around
from lodestar.parity.mismatch import Difference, difference, shrink, traced_stage
from lodestar.parity.pipeline_probes import among_neighbours, patterns_of
from lodestar.parity.probes import Speller, packed
from lodestar.reference import added_strings
from lodestar.spec import Spec
from lodestar.spec.models import WordPiece, affixes_of
from lodestar.tokenizer import Tokenizer

IDS = ("ids",)
DECODING = ("ids", "decoded", "decoded_with_special")

_FIRST_BATCH, _LARGEST_BATCH = 64, 4096
_SHRUNK = 6

_MOST_ADDED = 200
_MOST_TOKENS = 3000
_MOST_WIDENED = 20
_MOST_NEIGHBOURS = 1000
_MOST_DIVERGENCES = 300
_CONTEXTS_SEARCHED = 6
_RANDOM_PAIRS = 50_000


class Search:
    """`tried` counts the texts that were run."""

    def __init__(self, a: Tokenizer, b: Tokenizer, *, add_special_tokens: bool = True) -> None:
        self._special = add_special_tokens
        self._runners = Runner(a), Runner(b)
        self._tokenizers = [runner.plain for runner in self._runners]
        self.tried = 0

    def for_ids(self, texts: Iterable[str]) -> Difference | None:
        """The shortest text that can be made of the first few whose ids differ."""
        for batch in self._batches(texts):
            if not self._all_alike(batch) and (found := self._best(self._cases(batch), IDS)):
                return found
        return None

    def for_pairs(self, pairs: Iterable[tuple[str, str]]) -> Difference | None:
        """A pair of texts whose ids differ."""
        cases = [Case(text, self._special, pair) for text, pair in pairs]
        self.tried += len(cases)
        return self._best(cases, IDS)

    def for_decoding(self, texts: Iterable[str]) -> Difference | None:
        """A text with the same ids in both, which they decode differently."""
        for batch in self._batches(texts):
            if found := self._best(self._cases(batch), DECODING):
                return found
        return None

    def _cases(self, texts: Iterable[str]) -> Iterator[Case]:
        return (Case(text, self._special) for text in texts)

    def _batches(self, texts: Iterable[str]) -> Iterator[list[str]]:
        rest, size = iter(texts), _FIRST_BATCH
        while batch := list(itertools.islice(rest, size)):
            self.tried += len(batch)
            yield batch
            size = min(size * 4, _LARGEST_BATCH)

    def _all_alike(self, texts: list[str]) -> bool:
        try:
            flats = [
                each.encode_flat(texts, add_special_tokens=self._special, threads=1)
                for each in self._tokenizers
            ]
        except ValueError:
            return False
        first, second = ((ids.tobytes(), bounds.tobytes()) for ids, bounds in flats)
        return first == second

    def _field(self, case: Case, fields: tuple[str, ...]) -> str | None:
        found = differing_field(*(runner.outcome(case, fields) for runner in self._runners))
        return None if fields == DECODING and found == "ids" else found

    def _best(self, cases: Iterable[Case], fields: tuple[str, ...]) -> Difference | None:
        ordered = sorted(cases, key=lambda case: len(case.text))
        hits = list(itertools.islice((c for c in ordered if self._field(c, fields)), _SHRUNK))
        if not hits:
            return None
        case = shrink(hits, lambda tried: [bool(self._field(c, fields)) for c in tried])[0]
        if not case.text and self._field(letter := case._replace(text="a"), fields):
            case = letter  # An empty witness is too easily taken for none.
        field = self._field(case, fields) or "ids"
        ours, theirs = (runner.outcome(case, fields) for runner in self._runners)
        return difference(case, (ours, theirs), field, self._stage(case, field), self._tokenizers)

    def _stage(self, case: Case, field: str) -> str:
        if field != "ids":
            return "decoder"
        if not self._field(Case(case.text, False), IDS):
            return "post_processor"
        a, b = self._tokenizers
        return traced_stage(a.spec, b.spec, case.text)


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
