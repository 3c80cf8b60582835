import pytest
import tokenizers

import lodestar
from lodestar import train
from lodestar.train.comparison import cut
from tests.support.shapes import FIXTURES
from tests.support.training import lines, texts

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


@pytest.mark.parametrize(
    "options",
    [{}, {"byte_fallback": True}, {"pre_tokenizer": "spaces", "continuing_subword_prefix": "##"}],
)
def test_a_cut_has_the_oracles_ids_for_the_vocabulary_trained_to_that_size(options):
    large, held_out = train.bpe(texts(), vocab_size=700, **options), lines(40, seed=3)
    report = lodestar.compare(large, [held_out], sizes=[450, 600, 700])
    assert [fit.vocab_size for fit in report.results] == [450, 600, 700]
    for fit in report.results:
        small = train.bpe(texts(), vocab_size=fit.size, **options)
        oracle = tokenizers.Tokenizer.from_str(small.to_str())
        expected = [oracle.encode(text).ids for text in held_out]
        ours = lodestar.Tokenizer(cut(large.spec, fit.size, "large"))
        assert [ours.encode(text).ids for text in held_out] == expected
        assert fit.tokens == sum(map(len, expected))


@pytest.mark.parametrize("shape", ["gpt2", "clip", "roberta"])
def test_a_cut_has_the_oracles_ids_for_the_file_that_edit_prunes(tmp_path, shape):
    source = lodestar.load(FIXTURES / f"{shape}.json")
    size = source.vocab_size - 80
    lodestar.edit(FIXTURES / f"{shape}.json", tmp_path, size=size)
    oracle = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    ours = lodestar.Tokenizer(cut(source.spec, size, shape))
    text = (FIXTURES.parent / "text.txt").read_text("utf-8") + "".join(source.spec.special_contents)
    assert ours.encode(text).ids == oracle.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize(
    ("shape", "sizes", "message"),
    [
        ("t5", [300], "only BPE"),
        ("gpt2", [100], "no merge makes 257"),
        ("gpt2", 9999, "it has 457"),
        ("gpt2", [], "sizes is empty"),
    ],
)
def test_a_size_that_cannot_be_cut_to_is_named(shape, sizes, message):
    with pytest.raises(ValueError, match=message):
        lodestar.compare(FIXTURES / f"{shape}.json", [["a"]], sizes=sizes)


def test_each_file_of_a_folder_has_a_row_and_the_worst_is_set_against_the_best(tmp_path):
    contents = {"a.txt": "the north star", "b.txt": "Ωμέγα ζ", "c.txt": "", "d.txt": "the zq"}
    for name, text in contents.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    oracle = tokenizers.Tokenizer.from_file(model := str(FIXTURES / "gpt2.json"))
    tokens = {str(tmp_path / n): len(oracle.encode(t).ids) for n, t in contents.items() if t}
    best, worst, _ = tokens
    report = lodestar.compare(model, tmp_path)
    assert {fit.file: fit.tokens for fit in report.files} == tokens
    assert [(fit.tokens, fit.documents) for fit in report.results] == [(sum(tokens.values()), 3)]
    assert all(name in str(report) for name in tokens)
    ratio = tokens[worst] / tokens[best]
    assert [(each.worst, each.best, each.ratio) for each in report.disparities] == [
        (worst, best, pytest.approx(ratio * 14 / 13)),
        (worst, best, pytest.approx(ratio * 3 / 2)),
    ]
    assert lodestar.compare(model, list(tokens)).disparities == report.disparities
    assert not lodestar.compare(model, best).disparities
