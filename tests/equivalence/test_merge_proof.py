"""The proof for merges, against encoding every short text."""

import itertools
import random

import pytest

from lodestar.equivalence.merge_proof import merge_doubts
from lodestar.parity.merges import MergeTable
from lodestar.reference import compile_model
from lodestar.spec.models import BPE
from lodestar.spec.vocab import Vocab

TEXTS = ["".join(chars) for size in range(1, 9) for chars in itertools.product("ab", repeat=size)]


def random_pair(chance, prefix, suffix):
    """Two models of tokens up to four letters: a shuffled list, and one slightly altered."""
    tokens = [head + char + tail for char in "ab" for head in {"", prefix} for tail in {"", suffix}]
    tokens.sort()
    merges = []
    for _ in range(chance.randint(2, 12)):
        left, right = chance.choice(tokens), chance.choice(tokens)
        joined = left + right[len(prefix) :]
        fits = right.startswith(prefix) and not (suffix and left.endswith(suffix))
        if fits and len(joined.strip("#$")) <= 4:
            merges.append((left, right))
            tokens += [joined] * (joined not in tokens)
    if chance.random() < 0.6:
        chance.shuffle(merges)
    altered = list(merges)
    for _ in range(chance.randint(1, 2) * bool(merges)):
        moved = altered.pop(chance.randrange(len(altered)))
        if chance.random() < 0.8 or not altered:
            altered.insert(chance.randint(0, len(altered)), moved)
    vocab = Vocab(zip(tokens, itertools.count()))
    options = {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    return BPE(vocab, merges, **options), BPE(vocab, altered, **options)


@pytest.mark.parametrize(
    ("prefix", "suffix", "rounds"), [("", "", 300), ("#", "", 60), ("", "$", 60)]
)
def test_no_text_contradicts_a_proof_and_few_proofs_are_missed(prefix, suffix, rounds):
    chance, proved, missed = random.Random(0), 0, 0
    for _ in range(rounds):
        a, b = random_pair(chance, prefix, suffix)
        doubts = list(merge_doubts(MergeTable(a), MergeTable(b), lambda _: True))
        first, second = compile_model(a), compile_model(b)
        agree = a == b or all(first.ids(text) == second.ids(text) for text in TEXTS)
        assert agree or doubts, (a.merges, b.merges)
        proved += a != b and not doubts
        missed += agree and bool(doubts)  # one token, made in two ways
    assert proved > rounds / 10 > missed * 3
