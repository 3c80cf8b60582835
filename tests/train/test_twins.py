"""Each of the kernel's training loops against its plain Python twin."""

import random
from array import array
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar import train
from lodestar.native.training import Lattice
from lodestar.spec.models import WordPiece
from lodestar.spec.vocab import Vocab
from lodestar.train.merges import GAP, Rules, learn
from lodestar.train.unigram.lattice import SCALE, PlainLattice
from lodestar.train.wordpiece import token_uses
from tests.support.training import texts

# "ab" and "#" make products that are tokens already, or that two pairs can spell.
TOKENS = ["a", "b", "c", "#", "#a", "ab"]
WORDS = st.lists(
    st.tuples(
        st.lists(st.sampled_from([0, 0, 0, 1, 1, 2, 3, 4, 5, GAP]), max_size=14),
        st.sampled_from([1, 1, 2, 3, 700, 2**33]),
    ),
    max_size=12,
)
RULES = st.builds(
    Rules,
    vocab_size=st.integers(6, 40),
    min_frequency=st.integers(0, 3),
    max_length=st.sampled_from([2, 3, 5, 99]),
    likelihood=st.booleans(),
    prefix=st.sampled_from(["", "#"]),
    banned=st.frozensets(st.sampled_from(["aa", "ba", "aab"])),
    budget=st.sampled_from([0, 8, 2**20]),
)
CORPORA = st.lists(st.text("aab山 ", min_size=1, max_size=24), min_size=1, max_size=8)


def both_counts(corpus, **options):
    return [train.count_words(iter(corpus), engine=e, **options) for e in ("kernel", "reference")]


@settings(max_examples=400)
@given(words=WORDS, rules=RULES)
def test_merges(words, rules):
    start = (words, TOKENS, [1, 1, 1, 1, 1, 2], rules)
    assert learn(*start, in_kernel=True) == learn(*start, in_kernel=False)


@pytest.mark.parametrize("likelihood", [False, True])
@pytest.mark.parametrize("unused", [0, 65_400, 70_000])
def test_merges_across_epochs_partitions_and_cell_widths(unused, likelihood):
    generator = random.Random(unused)
    tokens = [f"<{at}>" for at in range(unused + 12)]
    symbols = range(unused, unused + 12)
    words = [
        (generator.choices(symbols, range(1, 13), k=generator.randrange(12)), 1 + 900 // rank)
        for rank in range(1, 500)
    ]
    rules = Rules(vocab_size=len(tokens) + 200, likelihood=likelihood)
    expected = learn(words, tokens, [1] * len(tokens), rules, in_kernel=False)
    assert len(expected.merges) == 200
    for budget in (0, 600, 2**20):
        changed = replace(rules, budget=budget)
        assert learn(words, tokens, [1] * len(tokens), changed, in_kernel=True) == expected


@given(
    corpus=CORPORA,
    tokens=st.lists(st.text("ab山#å±", min_size=1, max_size=3)),
    seeding=st.sampled_from(["chars", "bytes"]),
)
def test_token_uses(corpus, tokens, seeding):
    model = WordPiece(Vocab.numbered(dict.fromkeys([*tokens, "a", "#a", "#b", "?"])), "?", "#", 9)
    kernel, plain = both_counts(corpus, pre_tokenizer="spaces", seeding=seeding)
    assert token_uses(kernel, model, 2) == token_uses(plain, model, 2)


def test_counts_of_more_distinct_words_than_a_thread_gathers_at_once():
    generator = random.Random(0)
    words = [f"{generator.randrange(500_000):x}" * generator.choice([1, 1, 4]) for _ in range(9**6)]
    lines = (" ".join(words[at : at + 50]) for at in range(0, len(words), 50))
    assert dict(train.count_words(lines, pre_tokenizer="spaces", threads=1).items()) == Counter(
        words
    )


@given(
    corpus=CORPORA,
    as_bytes=st.booleans(),
    limits=st.tuples(st.integers(1, 6), st.integers(0, 3), st.integers(0, 30)),
    seed=st.integers(0, 99),
)
def test_lattices(corpus, as_bytes, limits, seed):
    generator = random.Random(seed)
    counts = both_counts(corpus, pre_tokenizer="none", seeding="bytes" if as_bytes else "chars")
    kernel = Lattice(counts[0].table, as_bytes, *limits)
    plain = PlainLattice(counts[1].table, as_bytes, *limits)
    for _ in range(2):
        pieces = list(map(plain.units, range(len(plain))))
        assert list(map(kernel.units, range(len(kernel)))) == pieces
        assert kernel.occurrences() == plain.occurrences()
        assert kernel.detours(2) == plain.detours(2)
        probabilities = np.array([generator.uniform(1e-6, 1) for _ in pieces])
        assert kernel.expected(probabilities, 2) == plain.expected(probabilities, 2)
        marks = bytes(generator.random() < 0.6 for _ in pieces)
        kernel.keep(marks)
        plain.keep(marks)


def test_expected_uses_and_detours_are_those_worked_by_hand():
    table = train.count_words(
        ["ab", "ab"], pre_tokenizer="none", seeding="chars", engine="reference"
    ).table
    lattice = PlainLattice(table, False, 16, 2, 10)
    assert [bytes(lattice.units(at)) for at in range(3)] == [b"a", b"b", b"ab"]
    # The two spellings weigh 1/16 and 3/16.
    uses = array("Q", lattice.expected([0.25, 0.25, 0.1875], 1))
    assert [n / SCALE for n in uses] == [0.5, 0.5, 1.5]
    assert list(array("Q", lattice.detours(1))) == [0, 0, 2]


def test_a_very_long_word_does_not_underflow():
    word = "".join(line.strip() for line in texts())
    table = train.count_words([word], pre_tokenizer="none", seeding="chars").table
    lattice = Lattice(table, False, 16, 2, 2000)
    uses = array("Q", lattice.expected(np.full(len(lattice), 1e-6), 1))
    covered = sum(n * len(lattice.units(at)) for at, n in enumerate(uses)) / SCALE
    assert covered == pytest.approx(len(word), rel=1e-3)


@pytest.mark.parametrize(
    ("trainer", "options"),
    [
        (train.bpe, {}),
        (train.bpe, {"byte_fallback": True, "limit_alphabet": 40}),
        (train.wordpiece, {"prune": True}),
        (train.unigram, {}),
    ],
)
@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
def test_whole_trainers_write_the_same_bytes_on_both_engines(trainer, options):
    kernel, plain = (
        trainer(texts(100), vocab_size=430, engine=engine, **options).to_str()
        for engine in ("kernel", "reference")
    )
    assert kernel == plain
