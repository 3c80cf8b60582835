from itertools import islice, pairwise

from hypothesis import given
from hypothesis import strategies as st

from lodestar.reference import ReferenceEncoder, compile_model
from lodestar.reference.models import random_draws
from lodestar.spec import Spec
from lodestar.spec.models import BPE
from lodestar.spec.pre_tokenizers import WhitespaceSplit
from lodestar.spec.vocab import Vocab

parts = st.text("ab", min_size=1, max_size=3)


def model_of(merges, **options):
    tokens = dict.fromkeys(["a", "b", *(t for pair in merges for t in (*pair, "".join(pair)))])
    return BPE(Vocab({token: at for at, token in enumerate(tokens)}), tuple(merges), **options)


def by_definition(text, merges):
    """Apply the lowest-ranked merge, leftmost first, looking at the whole text each time."""
    ranks, symbols = {pair: rank for rank, pair in enumerate(merges)}, list(text)
    while found := [(ranks[p], at) for at, p in enumerate(pairwise(symbols)) if p in ranks]:
        _, at = min(found)
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
    return symbols


@given(merges=st.lists(st.tuples(parts, parts), max_size=25), text=st.text("ab", max_size=40))
def test_the_queue_merges_as_the_definition_does(merges, text):
    tokens = compile_model(model_of(merges)).tokens(text)
    assert [token.text for token in tokens] == by_definition(text, merges)


def test_draws_are_splitmix64():
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert list(islice(random_draws(0), 3)) == [(value >> 11) / 2**53 for value in published]


def test_what_dropout_sets_aside_returns_after_the_next_merge():
    model = compile_model(model_of([("a", "a"), ("b", "b")], dropout=0.5))

    def texts(*draws):
        return [token.text for token in model.tokens("aabb", iter(draws))]

    assert texts(0.1, 0.9, 0.9) == ["aa", "bb"]
    assert texts(0.1, 0.9, 0.1) == ["a", "a", "bb"]
    assert texts(0.1, 0.1) == ["a", "a", "b", "b"]


def test_dropout_follows_the_seed_and_runs_on_across_pieces():
    spec = Spec(model_of([("a", "b")], dropout=0.3), pre_tokenizer=WhitespaceSplit())
    encoder, text = ReferenceEncoder(spec), "ab " * 50
    draws = islice(random_draws(5), 50)
    expected = [token for draw in draws for token in (["a", "b"] if draw < 0.3 else ["ab"])]
    assert encoder.tokens(text, 5).tokens == expected
    assert encoder.ids(text, 5) == encoder.tokens(text, 5).ids != encoder.ids(text, 6)
