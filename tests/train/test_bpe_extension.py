import pytest
import tokenizers

import lodestar
from lodestar import train
from lodestar.loading import from_spec
from lodestar.train.bpe import extend
from tests.support.training import lines, texts

LATIN = [line for line in lines() if line.isascii()]


@pytest.mark.parametrize(
    "options",
    [{}, {"byte_fallback": True}, {"pre_tokenizer": "spaces", "continuing_subword_prefix": "##"}],
)
def test_ids_stay_and_new_text_gets_shorter(options):
    base = tokenizers.Tokenizer.from_str(train.bpe(LATIN, vocab_size=400, **options).to_str())
    base.add_special_tokens(["<extra>"])
    old = lodestar.loads(base.to_str())
    new = from_spec(extend(old.spec, texts(), new_tokens=300))
    oracle = tokenizers.Tokenizer.from_str(new.to_str())
    assert old.get_vocab().items() < oracle.get_vocab().items()
    assert sorted(oracle.get_vocab().values()) == list(range(701))
    assert list(new.spec.model.merges)[: len(old.spec.model.merges)] == list(old.spec.model.merges)
    held_out = list(lines(90, seed=1))
    assert [new.encode(t).ids for t in held_out] == [e.ids for e in oracle.encode_batch(held_out)]
    assert not any("<unk>" in new.encode(text).tokens for text in texts(60))
    if old.spec.model.continuing_subword_prefix is None:
        assert sum(map(new.count, held_out)) < 0.7 * sum(map(old.count, held_out))


@pytest.mark.parametrize("engine", ["kernel", "reference"])
def test_extending_on_the_same_corpus_is_training_further(engine):
    small, large = (train.bpe(texts(100), vocab_size=size).spec for size in (300, 380))
    assert extend(small, texts(100), new_tokens=80, engine=engine).model == large.model


def test_only_bpe_is_extended():
    with pytest.raises(ValueError, match="only BPE"):
        extend(train.unigram(texts(), vocab_size=500).spec, texts(), new_tokens=1)
