import json
import pickle
import random
from functools import partial
from pathlib import Path

import pytest

from lodestar import train
from lodestar.corpus import BadRecord, boundaries
from lodestar.corpus.parts import Part, plan
from lodestar.train import corpus as training_corpus
from lodestar.train import count_words
from tests.support.corpora import jsonl, parquet, write

pytestmark = pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")

EN, TA = Path("en.txt"), Path("ta.jsonl")
BOTH = [EN, TA]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"en.txt": b" north star rises" * 90, "ta.jsonl": jsonl([" வட star"] * 10)})


@pytest.mark.parametrize("name", ["bpe", "wordpiece", "unigram", "grapheme", "mdl"])
def test_a_weight_of_two_is_the_source_given_twice(name):
    trainer = partial(getattr(train, name), **({} if name == "mdl" else {"vocab_size": 1000}))
    weighted = trainer(BOTH, weights={"ta.jsonl": 2})
    twice = trainer([*BOTH, TA])
    assert weighted.to_str() == twice.to_str()
    figure = "characters" if name == "mdl" else "words"
    assert weighted.training_stats[figure] == twice.training_stats[figure]
    assert [source["times"] for source in weighted.training_stats["sources"]] == [1, 2]
    assert trainer(BOTH, weights={TA: 0}).to_str() == trainer(EN).to_str()


@pytest.mark.parametrize("weight", [0.1, 0.5, 1.5])
def test_a_fraction_thins_rare_words_evenly_in_both_engines(weight):
    letters = "abcdefghij"
    EN.write_text("".join(f" {a}{b}{c}" for a in letters for b in letters for c in letters))
    counts = count_words(EN, weights={EN: weight})
    assert counts == count_words(EN, weights={EN: weight}, engine="reference")
    for letter in letters:
        assert sum(n for word, n in counts.items() if word[1] == letter) == round(100 * weight)


def test_a_temperature_gives_the_shares_that_it_reports():
    counts = count_words(BOTH, temperature=2)
    english, tamil = counts.sources
    assert (english["bytes"], tamil["bytes"]) == (1530, 120)
    assert english["share"] / tamil["share"] == pytest.approx((1530 / 120) ** 0.5)
    assert dict(counts.items())["Ġnorth"] == round(90 * english["times"])


def test_saved_counts_are_a_source_like_their_text():
    count_words(TA).save("ta.counts")
    expected = count_words(BOTH, weights={TA: 0.3}, temperature=3)
    assert (
        count_words([EN, Path("ta.counts")], weights={"ta.counts": 0.3}, temperature=3) == expected
    )
    assert count_words(Path("ta.counts").absolute().as_uri()) == count_words(TA)


class Elsewhere:
    """A cluster that gets everything pickled, and notes how much it was sent."""

    sent = parts = 0

    def map(self, job, items):
        for item in map(pickle.dumps, items):
            self.sent += len(item)
            self.parts += len(pickle.loads(item))
            yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(job))(pickle.loads(item))))


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(training_corpus, "plan", partial(plan, size=4000))


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("shares_disk", [True, False])
@pytest.mark.parametrize("mixing", [{}, {"weights": {"d/b.parquet": 0.3}, "temperature": 2}])
def test_workers_read_their_own_parts(monkeypatch, shares_disk, mixing):
    texts = [f"north {at} star " * 9 for at in range(600)]
    lines = jsonl(texts) + b"{\n"
    write(Path("d"), {"a.jsonl": lines * 2, "b.parquet": parquet(texts[:99]), "c.txt": b"a b\n"})
    if not shares_disk:
        monkeypatch.setattr(Part, "is_here", lambda _: False)
    cluster, options = Elsewhere(), {"skip_bad": True, **mixing}
    with pytest.warns(match="skipped 2 bad records. The first: d.a.jsonl, line 601"):
        there = count_words([Path("d"), EN], cluster=cluster, **options)
    here = count_words([Path("d"), EN], **options)
    assert (there, there.sources) == (here, here.sources)
    assert (cluster.sent < len(lines) / 5) == shares_disk
    with pytest.raises(BadRecord, match=r"a\.jsonl, line 601"):
        count_words("d", cluster=cluster)


def test_a_cluster_changes_no_statistic_and_no_refusal():
    here, there = (train.wordpiece(BOTH, cluster=cluster) for cluster in (None, Elsewhere()))
    assert json.dumps(here.training_stats) == json.dumps(there.training_stats)
    with pytest.raises(ValueError, match="no field 'body'"):
        count_words(EN, field="body", cluster=Elsewhere())


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byte_fallback": True},
        {"trainer": "wordpiece"},
        {"trainer": "superwords"},
        {"pre_tokenizer": "none"},
    ],
)
def test_one_long_document_is_shared_among_workers(monkeypatch, options):
    monkeypatch.setattr(boundaries, "_WINDOW", 300)
    pieces = ["north", " star", "  ", "வட", "語", "\n", "\r\n", ". ", "\ufeff", "'s", "1234"]
    text = "".join(random.Random(0).choices(pieces, k=9000)) + "x" * 9000 + " end"
    EN.write_bytes(text.encode("utf-8-sig"))
    cluster = Elsewhere()
    assert count_words(EN, cluster=cluster, **options) == count_words(EN, **options)
    assert cluster.parts > 5
    EN.write_bytes(b"a b\n" + b"north star " * 2000 + b"\xff")
    with pytest.raises(BadRecord, match="line 2: byte 22001"):
        count_words(EN, cluster=cluster, **options)
