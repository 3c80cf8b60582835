import math
from pathlib import Path

import pytest

from lodestar.corpus.mixing import Mixture, in_fraction, mixed
from lodestar.corpus.sources import sources_of
from tests.support.corpora import write


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    names = "d/en/1.txt", "d/en/2.txt", "d/ta.txt", "e.txt"
    write(tmp_path, dict.fromkeys(names, b"north"))
    monkeypatch.chdir(tmp_path)


def mixture_of(corpus, weights=None, temperature=None):
    return mixed(sources_of(list(map(Path, corpus.split()))), weights, temperature)[1]


@pytest.mark.parametrize(
    ("named", "weights", "temperature", "sources"),
    [
        ("d e.txt", None, None, {"d": 1, "e.txt": 1}),
        ("d e.txt", {"./d/": 2, Path("d/../e.txt"): 0}, 2, {"d": 2, "e.txt": 0}),
        ("d e.txt", {"d/en": 0.5}, None, {"d/en": 0.5, "d": 1, "e.txt": 1}),
        ("d", None, 2, {"d/en": 1, "d/ta.txt": 1}),
        ("d", {"d": 2, "d/en/2.txt": 3}, 2, {"d/en": 2, "d/en/2.txt": 3, "d/ta.txt": 2}),
        (".", {"e.txt": 3}, 2, {"d": 1, "e.txt": 3}),
        ("e.txt", None, 2, {"e.txt": 1}),
    ],
)
def test_what_a_source_is(named, weights, temperature, sources):
    assert mixture_of(named, weights, temperature).weights == sources


@pytest.mark.parametrize(
    ("weights", "temperature", "cause"),
    [
        ({"f.txt": 1}, None, "f.txt has a weight, but is no source. The sources are d, e.txt"),
        ({"ta": 1}, None, "Give its path, as d/ta.txt"),
        ({"d": 1, "./d": 2}, None, "two weights"),
        ({"d": 0, "e.txt": 0}, None, "nothing is left"),
        *(({"d": w}, None, "the weight of d") for w in (-1, math.nan, math.inf, "2", True)),
        *((None, t, "the temperature") for t in (0, -1, math.nan, math.inf, "2")),
        ([1, 2], None, "a dict"),
    ],
)
def test_what_makes_no_sense_is_refused(weights, temperature, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        mixture_of("d e.txt", weights, temperature)


def test_an_exponent_given_as_the_temperature_is_pointed_out():
    with pytest.warns(match="give its inverse, 3.33"):
        assert mixture_of("d", None, 0.3).temperature == 0.3


def test_a_temperature_keeps_the_total_and_weights_multiply_its_shares():
    sizes = {"a": 900, "b": 100, "empty": 0}
    even = Mixture(dict.fromkeys(sizes, 1), 2)
    assert even.times(sizes) == pytest.approx({"a": 750 / 900, "b": 2.5, "empty": 1})
    weighted = Mixture(even.weights | {"b": 3}, 2)
    assert weighted.shares(sizes) == pytest.approx({"a": 0.5, "b": 0.5, "empty": 0})
    assert Mixture(even.weights, 1e-9).shares(sizes)["a"] == 1


@pytest.mark.parametrize("fraction", [0, 0.01, 0.25, 0.5])
def test_a_fraction_is_exact_and_even_over_any_stretch_and_any_turn(fraction):
    taken = in_fraction(fraction, range(6000), 6000)
    assert taken.sum() == fraction * 6000
    for some in taken[:1000], taken[-1000:], taken[::2], taken[1::3]:
        assert abs(some.sum() - fraction * len(some)) < 6
    assert (in_fraction(fraction, range(50, 150), 6000) == taken[50:150]).all()
