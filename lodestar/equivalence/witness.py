"""Searching for a text on which two tokenizers differ: which texts to try, and running both."""

import itertools
import random
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from lodestar.equivalence.added_proof import Overlaps, sought_texts
from lodestar.equivalence.automata import divergences
from lodestar.errors import Refusal
from lodestar.formats.tokenizer_json.migration import drifts, in_version
from lodestar.parity.cases import Case, Runner, differing_field
from lodestar.parity.hard_texts import around
from lodestar.parity.mismatch import Difference, difference, shrink, traced_stage
from lodestar.parity.pipeline_probes import among_neighbours, patterns_of
from lodestar.parity.probes import DIGIT, LETTER, SYMBOL, TokenSpeller, packed
from lodestar.spec import Spec
from lodestar.spec.models import BPE, WordPiece, affixes_of, is_random
from lodestar.spec.pipeline import is_byte_level
from lodestar.spec.spelling import missing_symbols
from lodestar.tokenizer import Tokenizer

IDS = ("ids",)
WINDOWS = ("ids", "overflowing")
DECODING = ("ids", "decoded", "decoded_with_special")

# The inputs that can show a setting: which fields to compare, and which texts of a case are long.
_SHAPES = (
    (IDS, {"text": True}),
    (IDS, {"text": False, "batched_with": True}),
    (IDS, {"text": True, "pair": True}),
    (IDS, {"text": False, "pair": True}),
    (IDS, {"text": True, "pair": False}),
    (WINDOWS, {"text": True}),
)

_FIRST_BATCH, _LARGEST_BATCH = 64, 4096
_CANDIDATES, _SHRUNK = 24, 6

_MOST_UNITS = 3
_LONGEST_LIMIT = 2**20
_MOST_ADDED = 200
_MOST_ADDED_PAIRS = 4000
_MOST_TOKENS = 3000
_MOST_WIDENED = 20
_MOST_NEIGHBOURS = 1000
_MOST_DIVERGENCES = 300
_CONTEXTS_SEARCHED = 6
_RANDOM_PAIRS = 50_000


class Search:
    """Runs texts on both tokenizers. `tried` counts them.

    Texts are compared before truncation and padding, which could hide a difference. A witness is
    then run with them, as a user would run it. A text for which B gives one of the ids in `excused`
    is no witness.
    """

    def __init__(self, a: Tokenizer, b: Tokenizer, *, add_special_tokens: bool = True) -> None:
        self._special = add_special_tokens
        self._runners = Runner(repeatable(a)), Runner(repeatable(b))
        self._tokenizers = [runner.plain for runner in self._runners]
        self.tried = 0
        self.excused: frozenset[int] = frozenset()

    def differs(self, text: str) -> bool:
        """Whether the text gets other ids, with the saved truncation and padding."""
        return bool(self._field(Case(text, self._special, fitted=True), IDS))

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

    def for_settings(self, units: Iterable[tuple[str, str]]) -> Difference | None:
        """A text, pair or batch that only truncation or padding makes differ.

        Each of `units` is an opening, and a text to repeat after it until the limits are passed.
        """
        limit = max(_limits(runner.fitted.spec for runner in self._runners), default=1)
        chosen = [*itertools.islice(filter(self._grows, units), _MOST_UNITS)] or [("a", " b")]
        base = Case("", self._special, fitted=True)
        for most, unit, (fields, shape) in itertools.product((4, 2 * limit + 4), chosen, _SHAPES):
            if case := self._shortest(partial(_lengthened, base, shape, *unit), most, fields):
                return self._difference(case, fields, self._setting_at_fault(case, fields))
        return None

    def _grows(self, unit: tuple[str, str]) -> bool:
        """Whether both give the repeated text the same ids, at least one for every two repeats."""
        case = Case(unit[0] + unit[1] * 64, False)
        first, second = (runner.outcome(case).get("ids", []) for runner in self._runners)
        return first == second and len(first) >= 32

    def _shortest(
        self, cases: Callable[[int], Case], most: int, fields: tuple[str, ...]
    ) -> Case | None:
        """Double the repeats until the case differs, then bisect."""

        def shows(count: int) -> bool:
            self.tried += 1
            case = cases(count)
            return bool(
                self._field(case, fields) and not self._field(case._replace(fitted=False), IDS)
            )

        low, high = 0, 0
        while not shows(high):
            if high >= most:
                return None
            low, high = high + 1, max(2 * high, 1)
        return cases(low + bisect_left(range(low, high), True, key=shows))

    def _setting_at_fault(self, case: Case, fields: tuple[str, ...]) -> str:
        unpadded = (Runner(runner.fitted.with_padding(None)) for runner in self._runners)
        differs = differing_field(*(runner.outcome(case, fields) for runner in unpadded))
        return "truncation" if differs else "padding"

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
        ours, theirs = (runner.outcome(case, fields) for runner in self._runners)
        if self.excused and not self.excused.isdisjoint(theirs.get("ids", ())):
            return None
        found = differing_field(ours, theirs)
        return None if fields == DECODING and found == "ids" else found

    def _both_encode(self, case: Case) -> bool:
        return all("ids" in runner.outcome(case) for runner in self._runners)

    def _best(self, cases: Iterable[Case], fields: tuple[str, ...]) -> Difference | None:
        ordered = sorted(cases, key=lambda case: len(case.text))
        hits = list(itertools.islice((c for c in ordered if self._field(c, fields)), _CANDIDATES))
        if not hits:
            return None
        # Other ids say more than a failure, which the oracle may meet with a panic.
        sound = list(filter(self._both_encode, hits))

        def shows(case: Case) -> bool:
            return bool(self._field(case, fields)) and (not sound or self._both_encode(case))

        case = shrink((sound or hits)[:_SHRUNK], lambda tried: list(map(shows, tried)))[0]
        if not case.text and shows(letter := case._replace(text="a")):
            case = letter  # An empty witness is too easily taken for none.
        stage = self._stage(case, self._field(case, fields) or "ids")
        fitted = case._replace(fitted=True)
        if fields == IDS and self._field(fitted, WINDOWS):
            return self._difference(fitted, WINDOWS, stage)
        return self._difference(case, fields, stage)

    def _difference(self, case: Case, fields: tuple[str, ...], stage: str) -> Difference:
        ours, theirs = (runner.outcome(case, fields) for runner in self._runners)
        field = differing_field(ours, theirs) or "ids"
        return difference(case, (ours, theirs), field, stage, self._tokenizers)

    def _stage(self, case: Case, field: str) -> str:
        if field != "ids":
            return "decoder"
        if not self._field(Case(case.text, False), IDS):
            return "post_processor"
        a, b = self._tokenizers
        return traced_stage(a.spec, b.spec, case.text)


def repeatable(tokenizer: Tokenizer) -> Tokenizer:
    """Without random dropout, whose ids would be no witness."""
    return tokenizer.with_dropout(None) if is_random(tokenizer.spec.model) else tokenizer


def _limits(specs: Iterable[Spec]) -> Iterator[int]:
    """The lengths at which truncation or padding sets in, if a text that long can be run."""
    for spec in specs:
        lengths: list[int | None] = [spec.truncation.max_length] if spec.truncation else []
        lengths += [spec.padding.length, spec.padding.pad_to_multiple_of] if spec.padding else []
        yield from (length for length in lengths if length and length <= _LONGEST_LIMIT)


def _lengthened(base: Case, shape: dict[str, bool], opening: str, unit: str, count: int) -> Case:
    texts: dict[str, Any] = {name: opening + unit * count * long for name, long in shape.items()}
    return base._replace(**texts)


def repeatable_units(spec: Spec) -> Iterator[tuple[str, str]]:
    """Openings and texts to repeat after them: plain words, then the tokenizer's own tokens."""
    speller = TokenSpeller(spec)
    spelled = (text for token in spec.model.vocab for text in speller.texts(token))
    words = ["a", "b", *itertools.islice(spelled, _MOST_TOKENS)]
    words += [token.content for token in spec.added[:_MOST_ADDED]]
    for opening, word in itertools.pairwise(words):
        yield from ((opening, f" {word}"), (opening, word))


def at_versions(a: Spec, b: Spec) -> Iterator[str]:
    """Texts on which the releases that read the two files are known to part."""
    for spec, other in ((a, b), (b, a)):
        with suppress(Refusal):
            for drift in drifts(spec, in_version(spec, other.version)):
                yield from drift.texts


def at_added_tokens(a: Spec, b: Spec) -> Iterator[str]:
    """Each added token that changed, among neighbours and across the tokens that it overlaps."""
    changed = sorted(set(a.added) ^ set(b.added), key=lambda token: (token.id, token.content))
    contents = dict.fromkeys(token.content for token in changed[:_MOST_ADDED])
    texts = sorted(sought_texts(a) | sought_texts(b))
    overlaps = Overlaps(contents, texts)
    stripping = [token.content for token in (*a.added, *b.added) if token.rstrip][:1]
    for content in contents:
        crossings = [text for _, text in itertools.islice(overlaps.of(content), _MOST_ADDED)]
        yield from (*around(content), *crossings)
        yield from (before + text for before in stripping for text in crossings)
        for other in texts[: _MOST_ADDED_PAIRS // len(contents)]:
            yield from (content + other, other + content, f"{content} {other} {content}")


def at_tokens(tokens: Iterable[str], spec: Spec) -> Iterator[str]:
    """Each token in each context; then the first few inside and beside other tokens."""
    speller, first, gaps = TokenSpeller(spec), [], _unspelled(spec)
    for token in filter(None, itertools.islice(tokens, _MOST_TOKENS)):
        yield from speller.in_contexts(token, 4)
        yield from _torn(token, speller, gaps)
        first.append(token)
    for token in first[:_MOST_WIDENED]:
        yield from speller.in_contexts(token, 100)
        yield from _among_tokens(token, spec, speller)


def _unspelled(spec: Spec) -> list[str]:
    """Characters of several kinds that the model has no symbol for, and so may drop."""
    if not isinstance(spec.model, BPE) or spec.model.unk_token is not None:
        return []
    if is_byte_level(spec):
        return [chr(byte) for byte in missing_symbols(spec.model.vocab) if byte < 0x80]
    return [char for char in f"?z \x0b{LETTER}{SYMBOL}{DIGIT}" if char not in spec.model.vocab]


def _torn(token: str, speller: TokenSpeller, gaps: list[str]) -> Iterator[str]:
    """The token with a character in it, or beside it, that may be dropped."""
    for text in speller.texts(token):
        for gap in gaps:
            yield from (gap.join(text), gap + text, text + gap)
            yield from (text[:at] + gap + text[at:] for at in range(1, min(len(text), 8)))


def _among_tokens(token: str, spec: Spec, speller: TokenSpeller) -> Iterator[str]:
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
    speller = TokenSpeller(spec)
    texts = [text for token in spec.model.vocab for text in speller.texts(token)]
    for before, after in speller.contexts[:_CONTEXTS_SEARCHED]:
        yield from packed(before + text + after for text in texts)
    if texts:
        chance = random.Random(0)
        draws = min(_RANDOM_PAIRS, 20 * len(texts))
        yield from packed("".join(chance.choices(texts, k=2)) for _ in range(draws))
