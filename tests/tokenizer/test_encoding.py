import pickle

import pytest

from lodestar.reference import ReferenceEncoder
from tests.support.letters import llama_file, oracle, ours
from tests.support.live import fields


def test_ids_and_masks_need_no_offsets(monkeypatch):
    monkeypatch.setattr(ReferenceEncoder, "tokens", lambda *_: 1 / 0)
    tok = ours(llama_file(), engine="reference")
    for encoding in (tok.encode("ab c"), tok.with_truncation(9).encode("ab", "c")):
        assert len(encoding.attention_mask) == len(encoding.type_ids) == len(encoding.ids)
        with pytest.raises(ZeroDivisionError):
            _ = encoding.offsets


def test_changing_the_ids_leaves_the_other_fields_alone():
    encoding = ours(llama_file()).encode("ab c")
    encoding.ids.append(1)
    expected = fields(oracle(llama_file()).encode("ab c"))
    assert fields(encoding) | {"ids": None} == expected | {"ids": None}


def test_a_pickle_holds_every_field_and_not_the_tokenizer():
    encoding = ours(llama_file()).with_truncation(5).encode("c c", "b c")
    data = pickle.dumps(encoding)
    assert encoding.overflowing
    assert fields(pickle.loads(data)) == fields(encoding)
    assert pickle.loads(data) == encoding != encoding.overflowing[0]
    assert b"0xFF" not in data


def test_token_to_sequence_tells_the_texts_apart():
    encoding, expected = (load(llama_file()).encode("ab", "c") for load in (ours, oracle))
    found = [encoding.token_to_sequence(at) for at in range(7)]
    assert found == [expected.token_to_sequence(at) for at in range(7)]
    assert encoding.token_to_chars(-1) is None
