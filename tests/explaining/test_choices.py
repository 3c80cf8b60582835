"""WordPiece's and Unigram's recorded choices, against the oracle and against every possible cut."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from tests.support.letters import oracle, ours
from tests.support.live import around


def word_piece(*tokens):
    vocab = {token: at for at, token in enumerate(["[UNK]", *tokens])}
    model = {"type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]"}
    return around(model | {"continuing_subword_prefix": "##", "max_input_chars_per_word": 5})


@pytest.mark.parametrize(
    ("text", "lookups"),
    [
        ("abcc", [(0, ("ab", "a")), (2, ("##cc", "##c"))]),
        ("abx", [(0, ("ab", "a")), (2, ())]),
        ("abcccc", []),
    ],
)
def test_wordpiece_records_what_fits_at_each_step(text, lookups):
    file = word_piece("a", "ab", "##bx", "##c", "##cc")
    (word,) = lodestar.explain(ours(file), text).words
    assert [(each.start, each.fits) for each in word.lookups] == lookups
    assert [token.text for token in word.tokens] == oracle(file).encode(text).tokens


def every_cut(text):
    for cuts in product(["", " "], repeat=len(text) - 1):
        yield tuple("".join(map(str.__add__, text, [*cuts, ""])).split())


@settings(max_examples=150)
@given(
    st.dictionaries(st.text("ab", min_size=1, max_size=3), st.integers(-9, -1), min_size=1),
    st.text("ab", min_size=1, max_size=7),
)
def test_unigram_records_the_two_best_of_all_cuts(scores, text):
    vocab = [["<unk>", 0.0], *([piece, float(score)] for piece, score in scores.items())]
    file = around({"type": "Unigram", "vocab": vocab, "unk_id": 0})
    costs = dict.fromkeys("ab", min(scores.values()) - 10) | scores
    totals = {cut: sum(map(costs.get, cut)) for cut in every_cut(text) if costs.keys() >= {*cut}}
    (word,) = lodestar.explain(ours(file), text).words
    assert [path.total for path in word.paths] == sorted(totals.values(), reverse=True)[:2]
    assert len({path.parts for path in word.paths}) == len(word.paths)
    for path in word.paths:
        assert path.total == totals[path.parts]
        assert path.scores == tuple(map(costs.get, path.parts))
        assert path.known == tuple(part in scores for part in path.parts)
    best = word.paths[0]
    known = [token for token in oracle(file).encode(text).tokens if token in scores]
    assert not all(best.known) or list(best.parts) == known


def test_the_terminal_names_wordpieces_choices_and_adds_no_spaces():
    file = word_piece("a", "ab", "##c") | {
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
    }
    assert str(lodestar.explain(ours(file), "abc ax")).splitlines()[4:-2] == [
        "model: WordPiece",
        '  "abc" -> "ab" "##c"',
        '    longest at 0: "ab", ahead of "a"',
        '    longest at 2: "##c"',
        '  "ax" -> "[UNK]"',
        '    longest at 0: "a"',
        '    no token fits "x", so the whole piece is unknown',
        "tokens: 3",
        '  2  0..2      "ab"',
        '  3  2..3      "##c"',
        '  0  4..6      "[UNK]" = unknown, for "ax"',
    ]


def test_the_terminal_names_unigrams_choices_and_its_unknown_token():
    vocab = [["<unk>", 0.0], ["a", -1.0], ["aa", -1.5]]
    file = around({"type": "Unigram", "vocab": vocab, "unk_id": 0})
    assert str(lodestar.explain(ours(file), "aax")).splitlines()[3:-2] == [
        '  "aax" -> "aa" "<unk>"',
        '    best -13.00: "aa" (-1.50) + "x" (no token, -11.50)',
        '    next best -13.50: "a" (-1.00) + "a" (-1.00) + "x" (no token, -11.50)',
        "tokens: 2",
        '  2  0..2      "aa"',
        '  0  2..3      "<unk>" = unknown, for "x"',
    ]
