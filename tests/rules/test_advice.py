"""Following a refusal's advice leaves the oracle's ids as they were."""

import json
import pickle

import pytest
import tokenizers

import lodestar
from lodestar.spec.models import BYTE_TOKENS
from tests.support.documents import added, bpe

FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)


@pytest.mark.parametrize(
    ("options", "lacking"),
    [({"unk_token": "<unk>"}, ["<unk>"]), ({"byte_fallback": True}, BYTE_TOKENS)],
    ids=["unknown token", "bytes"],
)
def test_giving_a_model_more_tokens_moves_no_added_one(options, lacking):
    added, vocab = {"<eos>": 2, "<pad>": 3}, {"a": 0, "b": 1}
    file = {
        "added_tokens": [{"id": at, "content": text, **FLAGS} for text, at in added.items()],
        "decoder": {"type": "ByteFallback"},
        "model": {"type": "BPE", "vocab": vocab, "merges": [], **options},
    }
    expected = tokenizers.Tokenizer.from_str(json.dumps(file)).encode("ab<eos><pad>").ids
    with pytest.raises(lodestar.Refusal, match=r"List each added token .* then add .* largest id"):
        lodestar.loads(json.dumps(file))
    vocab |= added | {token: at for at, token in enumerate(lacking, 4)}
    for load in lodestar.loads, tokenizers.Tokenizer.from_str:
        assert load(json.dumps(file)).encode("ab<eos><pad>").ids == expected


def _multiplying():
    """Files in which a text, an added token or an unknown character is multiplied."""
    grow = {"type": "Replace", "pattern": {"String": "x"}, "content": "c" * 2**21}
    shrink = {"type": "Replace", "pattern": {"String": "c" * 2**12}, "content": "c"}
    steps = {"type": "Sequence", "normalizers": [grow, shrink]}
    yield bpe() | {"normalizer": steps, "added_tokens": [added(3, "x", True)]}
    vocab = {token: at for at, token in enumerate([*BYTE_TOKENS, "a"])}
    options = {"byte_fallback": True, "end_of_word_suffix": "$" * 65}
    yield bpe(vocab=vocab, merges=[], **options) | {"decoder": {"type": "ByteFallback"}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    template = {"single": [first] * 65, "pair": [first, second], "special_tokens": {}}
    yield bpe() | {"post_processor": {"type": "TemplateProcessing", **template}}


@pytest.mark.parametrize("document", list(_multiplying()))
def test_raising_max_growth_gives_the_oracles_ids(document):
    text, limits = json.dumps(document), lodestar.Limits(max_growth=2**21)
    with pytest.raises(lodestar.Refusal, match="raise max_growth"):
        lodestar.loads(text)
    ours, oracle = lodestar.loads(text, limits=limits), tokenizers.Tokenizer.from_str(text)
    for tok in ours, pickle.loads(pickle.dumps(ours.with_truncation(1000))):
        assert tok.encode("abxa").ids == oracle.encode("abxa").ids
