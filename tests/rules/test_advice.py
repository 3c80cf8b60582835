"""Following a refusal's advice leaves the oracle's ids as they were."""

import json

import pytest
import tokenizers

import lodestar
from lodestar.spec.models import BYTE_TOKENS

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
