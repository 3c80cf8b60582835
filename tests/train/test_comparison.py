import pytest

import lodestar
from lodestar import train
from tests.support.training import texts

pytestmark = pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"pre_tokenizer": "spaces", "metaspace": True}, "tha\n        tha\n"),
        ({"metaspace": True}, "tha Ωμέγα"),
        ({"normalizer": "lowercase"}, "THA THA"),
        ({"normalizer": {"type": "Replace", "pattern": {"Regex": r"\d"}, "content": ""}}, "tha 91"),
    ],
)
def test_no_tokenizer_ranks_first_for_dropping_text(options, text):
    models = {
        "drops": train.bpe(texts(), vocab_size=600, **options),
        "keeps": train.bpe(texts(), vocab_size=260),
    }
    report = lodestar.compare(models, {"mine": [text]})
    drops, keeps = report.results
    assert drops.tokens < keeps.tokens
    assert (drops.rank, keeps.rank, keeps.lost_bytes) == (2, 1, 0)
    assert drops.lost_rate == drops.lost_bytes / len(text.encode()) > 0.2
    assert [row.split()[2] for row in str(report).splitlines()] == ["model", "keeps", "drops"]


def test_a_slight_loss_is_charged_but_does_not_hide_a_better_vocabulary():
    models = [
        train.bpe(texts(), vocab_size=n, normalizer=form) for n, form in ((260, ()), (600, "nfc"))
    ]
    small, large = lodestar.compare(models, [[*texts(50), "e\u0301"]]).results
    assert (large.model, large.lost_bytes, large.rank, small.rank) == ("model 2", 3, 1, 2)


def test_a_large_file_read_in_parts_has_the_figures_of_the_whole(tmp_path):
    text = "".join(texts()) * 110
    (tmp_path / "large.txt").write_text(text, encoding="utf-8")
    models = [train.bpe(texts(), vocab_size=600, byte_fallback=on) for on in (False, True)]
    for model, fit in zip(models, lodestar.compare(models, tmp_path).results, strict=True):
        assert (fit.documents, fit.words, fit.lost_bytes) == (1, len(text.split()), 0)
        assert fit.tokens == model.count(text)


@pytest.mark.parametrize(
    ("models", "corpora", "message"),
    [([], [["a"]], "at least one model"), ("builtin:demo", [[""]], "corpus 1 holds no text")],
)
def test_nothing_to_compare_is_named(models, corpora, message):
    with pytest.raises(ValueError, match=message):
        lodestar.compare(models, corpora)
