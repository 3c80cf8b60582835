"""Learning BPE merges: the definition in plain Python, and the way to the kernel's."""

import heapq
import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from string import whitespace
from typing import Any, NamedTuple

from lodestar.limits import Limits
from lodestar.reference import compile_model
from lodestar.spec.models import BPE
from lodestar.spec.vocab import Vocab
from lodestar.train.counts import WordCounts, forms
from lodestar.unicode.byte_alphabet import to_alphabet

Pair = tuple[int, int]
Word = tuple[Sequence[int], int]
Report = Callable[[int], object]

# In a word, this parts its neighbours: no pair spans it.
GAP = 2**32 - 1
_WORD = re.compile(f"[^{to_alphabet(whitespace.encode())}]+")


@dataclass(frozen=True, kw_only=True)
class Rules:
    """When to stop merging, and which merges may be made."""

    vocab_size: int
    min_frequency: int = 0
    # Of a product, as the sum of its parts' lengths. No character outgrows the loader's limit.
    max_length: int = Limits().max_token_length // 4 - 64
    likelihood: bool = False
    prefix: str = ""  # dropped from the right part of a product
    banned: Set[str] = field(default=frozenset(), repr=False)
    # How many positions the kernel may always index at once. The result does not depend on it.
    budget: int = 2**26
    # The least and the most words of a product, where tokens are spelled in bytes.
    words: tuple[int, int] | None = None

    def allow_words(self, product: str) -> bool:
        return not self.words or self.words[0] <= len(_WORD.findall(product)) <= self.words[1]


class Learned(NamedTuple):
    """The tokens by id, the starting ones first, and the merges in order."""

    tokens: list[str]
    merges: list[Pair]

    def spelled_merges(self) -> list[tuple[str, str]]:
        return [(self.tokens[left], self.tokens[right]) for left, right in self.merges]


def learn(
    words: Iterable[Word],
    tokens: Sequence[str],
    lengths: Sequence[int],
    rules: Rules,
    *,
    in_kernel: bool,
    report: Report = int,
) -> Learned:
    """Merge words, each some ids of `tokens` and a count. `report` is given the size so far.

    The most frequent pair goes first, overlaps counted, and ties go to the smallest ids.
    A product that is a token already keeps its id.
    """
    if not in_kernel:
        return _learn_plainly(words, list(tokens), list(lengths), rules, report)
    from lodestar.native.training import learn_from_ids

    ids, sizes, counts = array("I"), array("I"), array("Q")
    for symbols, count in words:
        ids.extend(symbols)
        sizes.append(len(symbols))
        counts.append(count)
    return Learned(*learn_from_ids(ids, sizes, counts, tokens, lengths, _compiled(rules), report))


def learn_from_counts(
    counts: WordCounts,
    symbols: Mapping[int, int],
    tokens: Sequence[str],
    lengths: Sequence[int],
    rules: Rules,
    *,
    consume: bool = False,
    report: Report = int,
) -> Learned:
    """`learn`, from words spelled by `symbols`, which maps a form to an id; other forms vanish.

    With `consume`, the counts may be emptied on the way, to save their memory.
    """
    table, raw = counts.table, counts.byte_level
    if not counts.in_kernel:
        words = (
            ([symbols[form] for form in forms(word, raw) if form in symbols], count)
            for word, count in table.words.items()
        )
        return learn(words, tokens, lengths, rules, in_kernel=False, report=report)
    from lodestar.native.training import learn_from_table

    compiled = _compiled(rules)
    return Learned(
        *learn_from_table(table, raw, symbols, consume, tokens, lengths, compiled, report)
    )


def learn_further(
    counts: WordCounts, start: Learned, rules: Rules, *, threads: int, report: Report = int
) -> Learned:
    """`start` and more, from words in bytes as its merges encode them. It may empty the counts."""
    model = BPE(Vocab.numbered(start.tokens), tuple(start.spelled_merges()))
    lengths = list(map(len, start.tokens))
    if counts.in_kernel:
        from lodestar.native.training import compile_for_phrases, learn_from_encoded

        encoded = (counts.table, compile_for_phrases(model), threads)
        more = learn_from_encoded(*encoded, start.tokens, lengths, _compiled(rules), report)
    else:
        encode = compile_model(model).ids
        words = ((encode(word), count) for word, count in counts.items())
        more = learn(words, start.tokens, lengths, rules, in_kernel=False, report=report)
    return Learned(more[0], start.merges + more[1])


def _compiled(rules: Rules) -> Any:
    from lodestar.native.training import MergeRules

    limits = (rules.vocab_size, rules.min_frequency, rules.max_length)
    products = (rules.prefix, set(rules.banned))
    return MergeRules(*limits, rules.likelihood, *products, rules.budget, *rules.words or (0, 0))


def _learn_plainly(
    words: Iterable[Word], tokens: list[str], lengths: list[int], rules: Rules, report: Report
) -> Learned:
    text = _Text(words)
    ids = {token: at for at, token in reversed(list(enumerate(tokens)))}
    merges: list[Pair] = []

    def product(pair: Pair) -> str:
        return tokens[pair[0]] + tokens[pair[1]].removeprefix(rules.prefix)

    def allowed(pair: Pair) -> bool:
        return (
            text.pairs[pair] >= max(1, rules.min_frequency)
            and lengths[pair[0]] + lengths[pair[1]] <= rules.max_length
            and product(pair) not in rules.banned
            and rules.allow_words(product(pair))
        )

    choose = text.likeliest if rules.likelihood else text.commonest
    while len(tokens) < rules.vocab_size and (pair := choose(allowed)):
        if ids.setdefault(product(pair), len(tokens)) == len(tokens):
            tokens.append(product(pair))
            lengths.append(lengths[pair[0]] + lengths[pair[1]])
        text.merge(pair, ids[product(pair)])
        merges.append(pair)
        report(len(tokens))
    return Learned(tokens, merges)


class _Text:
    """The words, with the counts of their symbols and pairs kept up to date."""

    def __init__(self, words: Iterable[Word]) -> None:
        self.words = [
            (list(part), count)
            for symbols, count in words
            for is_gap, part in groupby(symbols, GAP.__eq__)
            if not is_gap
        ]
        self.symbols: Counter[int] = Counter()
        self.pairs: Counter[Pair] = Counter()
        self.holders: defaultdict[Pair, set[int]] = defaultdict(set)
        self.changed: set[Pair] = set()
        self.heap: list[tuple[int, Pair]] = []
        for at in range(len(self.words)):
            self._tally(at, 1)

    def _tally(self, at: int, sign: int) -> None:
        symbols, count = self.words[at]
        for symbol in symbols:
            self.symbols[symbol] += sign * count
        for pair in pairwise(symbols):
            self.pairs[pair] += sign * count
            self.holders[pair].add(at)
            self.changed.add(pair)

    def merge(self, pair: Pair, product: int) -> None:
        """Rewrite the pair, left to right."""
        for at in list(self.holders[pair]):
            self._tally(at, -1)
            symbols, count = self.words[at]
            merged: list[int] = []
            free = False  # whether the last symbol of `merged` is not a product just made
            for symbol in symbols:
                joins = free and (merged[-1], symbol) == pair
                merged[len(merged) - joins :] = [product if joins else symbol]
                free = not joins
            self.words[at] = merged, count
            self._tally(at, 1)

    def commonest(self, allowed: Callable[[Pair], bool]) -> Pair | None:
        while self.changed:
            pair = self.changed.pop()
            heapq.heappush(self.heap, (-self.pairs[pair], pair))
        while self.heap:
            count, pair = heapq.heappop(self.heap)
            if -count == self.pairs[pair] and allowed(pair):
                return pair
        return None

    def likeliest(self, allowed: Callable[[Pair], bool]) -> Pair | None:
        total = self.symbols.total()
        losses = ((-self._gain(pair, total), pair) for pair in self.pairs if allowed(pair))
        loss, pair = min(losses, default=(0.0, None))
        return pair if loss < 0 else None

    def _gain(self, pair: Pair, n: int) -> float:
        """The rise in the text's log-likelihood under a unigram model of its symbols."""
        a, b, m = self.symbols[pair[0]], self.symbols[pair[1]], self.pairs[pair]
        if pair[0] == pair[1]:
            parts = _f(a - 2 * m) - _f(a)
        else:
            parts = (_f(a - m) - _f(a)) + (_f(b - m) - _f(b))
        return parts + _f(m) + (_f(n) - _f(n - m))


def _f(x: int) -> float:
    return x * math.log(x) if x > 0 else 0.0
