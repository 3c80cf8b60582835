import io
import pickle
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.corpus.batch import Batch
from lodestar.train import TrainingWarning, WordCounts, bpe, count_words, unigram
from tests.support.training import texts

SAMPLE = Path(__file__).parent / "samples" / "version-1.counts"
CUTS = [
    {},
    {"pattern": "llama3", "seeding": "bytes"},
    {"pattern": r"(?<=a)b|(\w)\1"},
    {"pre_tokenizer": "whitespace", "normalizer": ["nfkd", "lowercase"]},
    {"pre_tokenizer": "none"},
    {"trainer": "unigram"},
    {"byte_fallback": True},
]


@pytest.mark.parametrize("options", CUTS, ids=str)
@settings(max_examples=25)
@given(
    text=st.text("ab  \n\t'sÉ▁1,山😀", max_size=60), documents=st.sampled_from(["files", "lines"])
)
def test_the_kernel_counts_like_the_reference(options, text, documents):
    options = options | {"documents": documents}
    expected = count_words(io.BytesIO(text.encode()), engine="reference", **options)
    parts = io.StringIO(text).readlines() if documents == "lines" else [text]
    for corpus in (io.BytesIO(text.encode()), iter(parts)):
        counts = count_words(corpus, engine="kernel", **options)
        assert counts == expected
        assert counts.table.totals() == expected.table.totals()
        assert counts.table.form_counts(counts.byte_level) == expected.table.form_counts(
            counts.byte_level
        )


def test_threads_that_fill_and_empty_their_tables_lose_nothing():
    lines = [" ".join(f"w{(at * 7919 + n) % 400_009}" for n in range(20)) for at in range(60_000)]
    counts = count_words(lines, pre_tokenizer="spaces", threads=2)
    assert dict(counts.items()) == Counter(" ".join(lines).split())
    assert counts.occurrences == 1_200_000
    assert counts.memory_bytes > 6 * len(counts)


def test_counts_add_in_any_order_and_train_like_the_corpus(tmp_path):
    corpus = texts(90)
    a, b, c = (count_words(corpus[at::3]) for at in range(3))
    b = count_words(corpus[1::3], engine="reference")
    whole = count_words(corpus)
    assert (a + b + c).to_bytes() == (c + (b + a)).to_bytes() == whole.to_bytes()
    assert pickle.loads(pickle.dumps(whole)) == whole
    c.save(tmp_path / "c.counts")
    expected = bpe(corpus, vocab_size=400).to_str()
    assert bpe([a, b, tmp_path / "c.counts"], vocab_size=400).to_str() == expected
    assert bpe(whole, vocab_size=400).to_str() == bpe(whole, vocab_size=400).to_str() == expected
    whole += whole
    assert whole == count_words(corpus * 2)


@pytest.mark.parametrize("options", [{}, {"trainer": "unigram"}, {"byte_fallback": True}], ids=str)
def test_a_large_file_counted_in_parts_gives_the_counts_of_the_whole(options, tmp_path):
    text = "".join(line + "\n  \t"[: at % 5] for at, line in enumerate(texts())) * 110
    (tmp_path / "large.txt").write_text(text, encoding="utf-8")
    parts = count_words(tmp_path / "large.txt", **options)
    whole = WordCounts(parts.cutting)
    whole.count([Batch([text])], 1)
    assert parts == whole


def test_counts_that_were_cut_differently_do_not_mix():
    counts = count_words(["a b"], trainer="wordpiece")
    for options in ({"pattern": "gpt2"}, {"normalizer": "nfc"}, {"seeding": "bytes"}):
        with pytest.raises(ValueError, match="same options"):
            bpe(counts, **options)
    with pytest.raises(ValueError, match="same options"):
        bpe([counts, count_words(["a b"])])


@pytest.mark.parametrize(
    ("trainer", "counted", "repeated"),
    [
        (bpe, {"pattern": "gpt2"}, {}),
        (bpe, {"pattern": "gpt2", "normalizer": "nfc"}, {"normalizer": "nfc"}),
        (bpe, {"pattern": "llama3", "seeding": "chars"}, {"pattern": "llama3"}),
        (bpe, {"pre_tokenizer": "whitespace"}, {"seeding": "chars"}),
        (bpe, {"byte_fallback": True}, {"byte_fallback": True}),
        (unigram, {"pre_tokenizer": "spaces"}, {}),
        (unigram, {"pattern": "gpt2", "metaspace": True}, {"pattern": "gpt2"}),
    ],
)
@pytest.mark.filterwarnings("ignore:this tokenizer does not give back")
def test_saved_counts_bring_their_cutting_to_the_rest_of_the_corpus(
    trainer, counted, repeated, tmp_path
):
    paths = [tmp_path / "a.counts", tmp_path / "b.txt"]
    count_words(texts(200), trainer=trainer.__name__, **counted).save(paths[0])
    paths[1].write_text(texts()[-1], encoding="utf-8")
    expected = trainer([*texts(200), texts()[-1]], vocab_size=450, **counted)
    assert trainer(paths, vocab_size=450, **repeated).to_str() == expected.to_str()


def test_counts_whose_cutting_loses_text_say_so():
    counts = count_words(texts(200), trainer="unigram", pre_tokenizer="spaces")
    with pytest.warns(TrainingWarning, match="runs of spaces, tabs.*Count again"):
        unigram(counts, vocab_size=300)


@pytest.mark.parametrize("options", [{}, {"pattern": "gpt2"}, {"pre_tokenizer": "byte-level"}])
def test_the_sample_of_version_1_trains(options):
    tokenizer = bpe(SAMPLE, vocab_size=259, **options)
    assert tokenizer.encode("to be").tokens == ["t", "o", "Ġbe"]


@pytest.mark.parametrize("engine", ["kernel", "reference"])
def test_the_sample_of_version_1_opens(engine):
    counts = WordCounts.load(SAMPLE, engine=engine)
    assert dict(counts.items()) == {"to": 1, "Ġbe": 2, "Ġor": 1, "ĠÃ©": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "version 2.*Upgrade"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: b"to be\n", "no word counts"),
    ],
)
def test_other_files_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        WordCounts.from_bytes(change(SAMPLE.read_bytes()))
