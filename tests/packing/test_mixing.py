"""Shuffling, validation and weights. Each word is a token, so a document shows where it is from."""

import json
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import lodestar
from lodestar.packing import runs
from lodestar.packing.shuffling import keys_of
from tests.support.live import around
from tests.support.packs import contents, in_small_pieces, rows

MODEL = {"type": "WordLevel", "vocab": {str(at): at for at in range(1000)}, "unk_token": "0"}
NUMBERS = lodestar.loads(json.dumps(around(MODEL, pre_tokenizer={"type": "WhitespaceSplit"})))
# Some are longer than a batch, a run or a group of `in_small_pieces`.
LARGE = [[at] * (1 + at % 7 if at % 100 else 2 * at + 70) for at in range(600)]
SMALL = [[at] * 4 for at in range(600, 700)]
SOURCES = [Path("large.txt"), Path("small.txt")]


def save(name, documents):
    Path(name).write_text("".join(" ".join(map(str, ids)) + "\n" for ids in documents))


def pack(corpus=SOURCES, folder="out", **options):
    return lodestar.pack(NUMBERS, corpus, folder, **{"documents": "lines", "eot": False} | options)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("large.txt", LARGE)
    save("small.txt", SMALL)


@pytest.mark.parametrize("size", [1000, 10**6])
def test_a_shuffle_is_the_order_of_the_keys_however_little_memory_holds(monkeypatch, size):
    in_small_pieces(monkeypatch, size)
    held, hold = [], runs.HeldDocuments.__init__

    def measured(self, *arguments):
        hold(self, *arguments)
        held.append(self._ids.nbytes)

    monkeypatch.setattr(runs.HeldDocuments, "__init__", measured)
    expected = [(LARGE + SMALL)[at] for at in keys_of(7, 0, 700).argsort()]
    assert rows(pack(shuffle=7, shard_tokens=2000)) == expected
    assert max(held) <= runs.GROUP_BYTES


def test_a_seed_gives_its_order_in_every_release():
    assert keys_of(0, 0, 8).argsort().tolist() == [7, 0, 4, 2, 3, 5, 1, 6]


def test_every_order_is_as_likely_and_no_document_stays_near_its_neighbour():
    orders = Counter(tuple(keys_of(seed, 0, 4).argsort()) for seed in range(4800))
    assert set(orders) == set(permutations(range(4)))
    assert min(orders.values()) > 150 and max(orders.values()) < 250
    places = keys_of(1, 0, 100_000).argsort().argsort()
    for other in np.arange(len(places)), np.roll(places, 1), keys_of(2, 0, 100_000):
        assert abs(np.corrcoef(places, other)[0, 1]) < 0.01


def test_the_bytes_depend_on_no_size_and_no_number_of_threads(monkeypatch):
    options = {"shuffle": 3, "validation": 0.1, "temperature": 2, "shard_tokens": 1500}
    pack(folder="at once", threads=1, **options)
    in_small_pieces(monkeypatch)
    pack(threads=3, **options)
    assert contents("out") == contents("at once")


@pytest.mark.parametrize(("share", "count"), [(0.001, 1), (0.1, 70), (0.5, 350), (0.999, 699)])
def test_validation_takes_its_share_and_both_sides_keep_their_order(share, count):
    kept, held_out = pack(validation=share), lodestar.Pack("out/validation")
    assert rows(held_out) == sorted(rows(held_out)) and len(held_out) == count
    assert rows(kept) == sorted(rows(kept)) and sorted(rows(kept) + rows(held_out)) == LARGE + SMALL
    tokens = sum(map(len, held_out))
    assert kept.manifest["validation"] == {"documents": count, "tokens": tokens}


def test_no_document_is_on_both_sides_even_if_the_corpus_or_a_weight_repeats_it():
    save("again.txt", SMALL)
    corpus, weights = [*SOURCES, Path("again.txt")], {"small.txt": 3.5, "large.txt": 0.5}
    kept = {ids[0] for ids in pack(corpus, validation=0.2, shuffle=1, weights=weights)}
    held_out = rows(lodestar.Pack("out/validation"))
    assert not kept & {ids[0] for ids in held_out}
    pack(corpus, "plain", validation=0.2)
    assert sorted(held_out) == sorted(rows(lodestar.Pack("plain/validation")))
    assert abs(len(held_out) - 160) <= 1


@pytest.mark.parametrize("weight", [0, 0.25, 1, 2, 2.5])
def test_a_source_counts_as_often_as_its_weight_says(weight):
    made = pack(weights={"small.txt": weight})
    counts = Counter(int(ids[0]) for ids in made)
    small = [counts[ids[0]] for ids in SMALL]
    assert {counts[ids[0]] for ids in LARGE} == {1}
    assert set(small) == {np.floor(weight), np.ceil(weight)} and sum(small) == 100 * weight
    large = {"documents": 600, "tokens": sum(map(len, LARGE))}
    read = {"documents": 100 * bool(weight), "tokens": 400 * bool(weight)}
    packed = {"documents": sum(small), "tokens": 4 * sum(small)}
    assert made.manifest["sources"] == [
        {"name": "large.txt", **large, "times": 1, "read": large},
        {"name": "small.txt", **packed, "times": weight, "read": read},
    ]


@pytest.mark.parametrize("size", [1000, 10**6])
def test_each_of_many_small_sources_is_counted_on_both_sides(monkeypatch, size):
    in_small_pieces(monkeypatch, size)
    files = {f"{at}.txt": SMALL[at * 10 : at * 10 + at] for at in range(10)} | {"large.txt": LARGE}
    for name, documents in files.items():
        save(name, documents)
    kept = pack(list(map(Path, files)), validation=0.3, weights={"5.txt": 2})
    for side in kept, lodestar.Pack("out/validation"):
        for source in side.manifest["sources"]:
            numbers = {ids[0] for ids in files[source["name"]]}
            lengths = [len(ids) for ids in side if ids[0] in numbers]
            assert (source["documents"], source["tokens"]) == (len(lengths), sum(lengths))
            assert source["read"]["documents"] == len(numbers)


def test_a_temperature_sets_the_shares_of_the_tokens():
    save("large.txt", [[at] * 4 for at in range(900)])
    large, small = (source["tokens"] for source in pack(temperature=2).manifest["sources"])
    assert (large, small) == pytest.approx((3000, 1000), abs=8)


def test_a_stream_is_shuffled_split_and_repeated_as_a_file_is():
    options = {"shuffle": 5, "validation": 0.1}
    from_file = pack("large.txt", "file", weights={"large.txt": 1.5}, **options)
    texts = iter(Path("large.txt").read_text().splitlines())
    assert rows(pack(texts, weights={"<iterable>": 1.5}, **options)) == rows(from_file)


@pytest.mark.parametrize(
    ("corpus", "options", "problem"),
    [
        ("large.txt", {"shuffle": 0}, "1 document, which is too few to shuffle"),
        ("large.txt", {"shuffle": 0, "weights": {"large.txt": 3}}, "too few to shuffle"),
        (["1 2"], {"shuffle": 0}, "too few to shuffle"),
        (SOURCES, {"validation": 0.1}, "2 documents, which is too few to set 0.1"),
        (SOURCES, {"validation": 0.9}, "too few to set 0.9"),
        (["1 2"] * 10, {"validation": 0.5}, "all the same"),
        (["1", "2"], {"validation": 0.5, "weights": {"<iterable>": 0.01}}, "too few to count"),
        (SOURCES, {"weights": {"small.txt": 0.5}}, "small.txt has 1 document, .* count 0.5 times"),
    ],
)
def test_too_few_documents_are_refused_and_leave_nothing_behind(corpus, options, problem):
    with pytest.raises(ValueError, match=f"{problem}.*--documents"):
        pack(corpus, documents="files", **options)
    assert contents("out") == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle": True}, "shuffle must be an integer"),
        ({"shuffle": -1}, "shuffle must be at least 0"),
        ({"validation": 10}, "share below 1"),
        ({"validation": float("nan")}, "share below 1"),
        ({"validation": "0.1"}, "must be a share"),
        ({"weights": {"other.txt": 2}}, "is no source"),
    ],
)
def test_senseless_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pack(**options)


def test_a_validation_pack_is_replaced_with_the_pack_that_made_it_and_no_other():
    pack(validation=0.1)
    pack(overwrite=True)
    assert not Path("out/validation").exists()
    pack("small.txt", "out/validation")
    pack(overwrite=True)
    assert rows(lodestar.Pack("out/validation")) == SMALL
    pack("small.txt", "new/validation")
    with pytest.raises(FileExistsError, match=r"validation/manifest\.json exists"):
        pack(folder="new", validation=0.1)
