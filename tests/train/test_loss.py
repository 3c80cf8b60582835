import pytest
import tokenizers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lodestar import train
from lodestar.train.loss import lost_share
from tests.support.training import texts

PARTS = [
    *("\t", " ", "   ", "\n", "\r\n", "\r", "\0", "\x85", "\u00a0", "\u2028", "\ufeff", "\ufffd"),
    *("▁", "Ġ", "G\u0307", "e\u0301", "\u095b", "ﬁ", "##", "[PAD]", "👩\u200d🚀", "Ωμέγα", "கி"),
    *("<0x41>", "<0xab>", "<0x+A>", "<0xE2>", "<0x", "tha", "山子", "."),
]
CORPORA = {
    "plain": texts(200),
    "hard": [*texts(200), *(f"{at} {a}{b}" for at, a in enumerate(PARTS) for b in PARTS)],
}
LOSSLESS = [
    (train.bpe, {"vocab_size": 600}),
    (train.bpe, {"vocab_size": 600, "pattern": "llama3"}),
    (train.bpe, {"vocab_size": 600, "pattern": r"\w+"}),
    (train.bpe, {"vocab_size": 600, "pre_tokenizer": "none", "seeding": "chars"}),
    (train.unigram, {"vocab_size": 700}),
    (train.unigram, {"vocab_size": 700, "pattern": "gpt2"}),
    (train.mdl, {}),
    (train.grapheme, {"vocab_size": 800}),
    (train.grapheme, {"vocab_size": 800, "pre_tokenizer": "gpt2"}),
]


@pytest.fixture(scope="module", params=CORPORA)
def trained(request):
    made = [trainer(CORPORA[request.param], **options) for trainer, options in LOSSLESS]
    return [(ours, tokenizers.Tokenizer.from_str(ours.to_str())) for ours in made]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PARTS) | st.characters(codec="utf-8")).map("".join))
@example(" " + "".join(PARTS) + " ")
def test_by_default_any_text_comes_back(trained, text):
    for ours, oracle in trained:
        ids = oracle.encode(text).ids
        assert (ours.encode(text).ids, ours.decode(ids), oracle.decode(ids)) == (ids, text, text)


def test_text_around_a_special_token_keeps_its_spaces(trained):
    text = "a<|endoftext|>b <|endoftext|> c<unk><eos>\n"
    for ours, _ in trained:
        assert ours.decode(ours.encode(text).ids, skip_special_tokens=False) == text
        assert ours.decode(ours.encode(text, special_as_text=True).ids) == text


def test_wordpiece_reports_what_it_loses():
    with pytest.warns(train.TrainingWarning, match=r"runs of spaces, tabs, line ends.* 20\.00%"):
        stats = train.wordpiece(["ab ab  ab\n"] * 3, vocab_size=9).training_stats
    assert (stats["lost_share"], stats["loses"][-1]) == (0.2, "unseen characters")


@pytest.mark.filterwarnings("ignore:the vocabulary has")
@pytest.mark.parametrize(
    ("trainer", "options", "loses"),
    [
        (train.bpe, {"byte_fallback": True}, "back a text's own ▁\\. "),
        (train.bpe, {"metaspace": True}, "tabs.*unseen characters, a text's own ▁"),
        (train.unigram, {"metaspace": True}, "runs of spaces.*own ▁"),
    ],
)
def test_word_marks_report_their_loss_and_the_remedy_holds(trainer, options, loses):
    with pytest.warns(train.TrainingWarning, match=f"{loses}.*--no-metaspace"):
        trainer(["ab ab a▁b"] * 3, vocab_size=500, **options)
    mended = trainer(texts(200), vocab_size=700, **options | {"metaspace": False})
    assert lost_share(mended, PARTS) == 0


@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
@pytest.mark.parametrize(
    ("text", "lost"),
    [("ab ab", 0), ("AB ab", 2), ("ab\tab", 1), ("ab   ab", 2), ("ab 山", 4), ("ab-ab", 2)],
)
def test_each_kind_of_loss_is_counted_in_bytes(text, lost):
    tokenizer = train.wordpiece(["ab - ab"], normalizer="lowercase")
    assert lost_share(tokenizer, [text]) == lost / len(text.encode())
