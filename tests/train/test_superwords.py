import gzip
from collections import Counter

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import patterns, train
from lodestar.train import TrainingWarning
from lodestar.train.bpe import extend
from lodestar.train.phrases import words_of
from lodestar.unicode.byte_alphabet import from_alphabet
from tests.support.shared import SHARED, needs_shared
from tests.support.training import lines, texts

SAYINGS = ["by the way, it is one of the best of them.\n", "Answer: in 2024 we  went\tby sea\n"]
CORPUS = [*texts(200), *SAYINGS * 30]
HELD_OUT = [*lines(40, seed=1), *SAYINGS, "Ωμέγα 😀 by the\u00a0way ", " \r\n  of the\n\n/x", ""]
SIZES = {"vocab_size": 600, "superwords": 0.1}
DIGITS = {"type": "Digits", "individual_digits": True}
SPACES, BYTES = {"type": "WhitespaceSplit"}, {"type": "ByteLevel", "add_prefix_space": False}
BYTES |= {"trim_offsets": True, "use_regex": True}


def chain(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def word_counts(tokenizer):
    """How many tokens have each number of words."""
    learned = map("".join, tokenizer.spec.model.merges)
    return Counter(len(from_alphabet(token).split()) for token in learned)


@pytest.fixture(scope="module")
def trained():
    return train.bpe(CORPUS, **SIZES)


@pytest.mark.parametrize(
    "options",
    [
        *({"pattern": name} for name in ("o200k", "gpt2", "qwen2", r" ?\w+")),
        {"pre_tokenizer": "pattern"},
        {"pre_tokenizer": chain(DIGITS, BYTES)},
        {"max_token_length": 30},
        {"special_tokens": ["<s>", "</s>"], "min_word_frequency": 0, "normalizer": "nfc"},
    ],
)
def test_the_share_crosses_spaces_and_the_oracle_gives_the_same_lossless_ids(options):
    tokenizer = train.bpe(CORPUS, **SIZES, **options)
    sizes = word_counts(tokenizer)
    assert (tokenizer.vocab_size, tokenizer.engine) == (600, "kernel")
    assert sizes[2] + sizes[3] + sizes[4] == tokenizer.training_stats["superwords"] == 60
    assert max(sizes) <= 4
    oracle = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    for text in HELD_OUT:
        ids = oracle.encode(text).ids
        assert tokenizer.encode(text).ids == ids
        assert tokenizer.decode(ids) == oracle.decode(ids) == text


@pytest.mark.parametrize("pattern", sorted(set(patterns.NAMED.values())))
def test_the_first_merges_are_those_of_plain_bpe(pattern):
    plain = train.bpe(CORPUS, vocab_size=540, pattern=pattern).spec.model.merges
    merges = train.bpe(CORPUS, **SIZES, pattern=pattern).spec.model.merges
    assert tuple(merges)[: len(plain)] == tuple(plain)


def test_phrases_end_at_colons_digits_and_other_white_space():
    counts = train.count_words(SAYINGS, trainer="superwords")
    assert {from_alphabet(phrase).decode() for phrase, _ in counts.items()} == {
        *(SAYINGS[0], "Answer:", " in", " ", "202", "4", " we", " went", "\tby", " sea", "\n")
    }


@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
@settings(max_examples=60)
@given(
    corpus=st.lists(st.text("aab  .:1\n山", min_size=1, max_size=40), min_size=1, max_size=6),
    share=st.sampled_from([0.02, 0.06, 0.1]),
    pattern=st.sampled_from(["o200k", r"\S+\s*", r"[^.]+"]),
    threads=st.integers(1, 3),
    criterion=st.sampled_from(["frequency", "likelihood"]),
)
def test_both_engines_learn_the_same_on_any_threads(corpus, share, pattern, threads, criterion):
    records = [{"text": text} for text in corpus + corpus[:2] * 2]
    options = {"pattern": pattern, "threads": threads}
    words, files = [], []
    for engine in ("kernel", "reference"):
        phrases = train.count_words(records, trainer="superwords", engine=engine, **options)
        words.append(list(words_of(phrases, threads).items()))
        tokenizer = train.bpe(
            phrases, vocab_size=286, superwords=share, criterion=criterion, engine=engine, **options
        )
        files.append(tokenizer.to_str())
        assert max(word_counts(tokenizer), default=0) <= 4
    assert words[0] == words[1]
    assert files[0] == files[1]


def test_saved_phrases_add_up_and_train_like_their_text(trained, tmp_path):
    train.count_words(CORPUS[:99], trainer="superwords").save(tmp_path / "a.counts")
    rest = train.count_words(CORPUS[99:], trainer="superwords")
    assert train.bpe([tmp_path / "a.counts", rest], **SIZES).to_str() == trained.to_str()


def test_a_weight_of_two_is_the_source_given_twice(tmp_path):
    words, sayings = tmp_path / "words.txt", tmp_path / "sayings.txt"
    words.write_text("".join(lines(200)), encoding="utf-8")
    sayings.write_text("".join(SAYINGS * 3), encoding="utf-8")
    twice = train.bpe([words, sayings, sayings], **SIZES)
    assert train.bpe([words, sayings], weights={sayings: 2}, **SIZES).to_str() == twice.to_str()


def test_a_rank_file_keeps_the_ids(trained, tmp_path):
    trained.save(tmp_path / "ranks.tiktoken")
    ranked = lodestar.load(tmp_path / "ranks.tiktoken")
    for text in HELD_OUT:
        assert ranked.encode(text).ids == trained.encode(text).ids


def test_a_model_of_words_or_of_superwords_lends_its_pipeline(trained):
    for like in (trained, train.bpe(CORPUS, vocab_size=300)):
        assert train.bpe(CORPUS, like=like, **SIZES).to_str() == trained.to_str()


def test_an_extension_keeps_to_four_words(trained):
    more = lodestar.Tokenizer(extend(trained.spec, ["a b c d e f g h i j"] * 3, new_tokens=30))
    assert max(word_counts(more)) == 4
    assert len(more.encode("a b c d e f g h i j").ids) in (3, 4)


def test_widening_keeps_to_four_words_and_so_does_a_later_extension(trained, tmp_path):
    corpus = ["கா கி கீ கு கூ கெ கே கை a b c d e f g h"] * 3
    lodestar.edit(trained.to_str().encode(), tmp_path / "a", extend_on=corpus, widen="Tamil")
    lodestar.edit(tmp_path / "a", tmp_path / "b", extend_on=corpus)
    wide, more = (word_counts(lodestar.load(tmp_path / name)) for name in "ab")
    assert wide[1] > word_counts(trained)[1] and more[4] > wide[4]
    assert max(wide) <= max(more) == 4


def test_no_superword_takes_a_special_tokens_id():
    tokenizer = train.bpe(CORPUS, **SIZES, special_tokens=["ĠofĠthe"])
    assert "ĠofĠthe" not in map("".join, tokenizer.spec.model.merges)


def test_text_without_spaces_warns_that_the_share_is_unused():
    with pytest.warns(TrainingWarning, match="--superwords, which text without spaces"):
        tokenizer = train.bpe(["山川日月火水木金"] * 3, vocab_size=300, superwords=0.1)
    assert tokenizer.training_stats["superwords"] == 0


def unread():
    pytest.fail("the corpus was read")
    yield


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"superwords": share}, "from 0 to under 1") for share in (-0.1, 1, 20, float("nan"))),
        ({"superwords": True}, "a share such as 0.2"),
        ({"superwords": 0.6}, "leaves 240 tokens"),
        ({"byte_fallback": True}, "alphabet of bytes"),
        ({"seeding": "chars"}, "alphabet of bytes"),
        ({"pre_tokenizer": "none"}, "words that a pattern cuts"),
        ({"pre_tokenizer": "spaces", "seeding": "bytes"}, "words that a pattern cuts"),
        ({"pre_tokenizer": chain(SPACES, BYTES)}, "an earlier pre-tokenizer"),
        ({"end_of_word_suffix": "</w>"}, "prefix or suffix"),
    ],
)
def test_what_cannot_work_is_refused_before_the_corpus_is_read(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train.bpe(unread(), **SIZES | options)


def test_counts_of_words_and_of_phrases_do_not_stand_in_for_each_other(trained):
    with pytest.raises(ValueError, match="--for superwords"):
        train.bpe(train.count_words(SAYINGS), **SIZES)
    with pytest.raises(ValueError, match="--superwords SHARE"):
        train.bpe(train.count_words(SAYINGS, trainer="superwords"))
    with pytest.raises(ValueError, match="--superwords SHARE"):
        train.unigram(unread(), like=trained)


@needs_shared
def test_held_out_english_takes_a_fifth_fewer_tokens():
    text = gzip.decompress((SHARED / "corpora" / "english.txt.gz").read_bytes()).decode()
    seen, unseen = [text[:-2_000_000]], text[-2_000_000:]
    plain, joined = (train.bpe(seen, vocab_size=64_000, superwords=share) for share in (0, 0.1))
    assert joined.count(unseen) < 0.8 * plain.count(unseen)
    assert joined.vocab_size == 64_000
