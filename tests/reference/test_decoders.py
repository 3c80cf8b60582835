import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import live
from tests.support.decoder_chains import BYTES, WORDS, chain_file, decoders
from tests.support.letters import byte_level_file, llama_file, oracle, ours

# The special and added tokens, and two ids past them, are drawn too.
some_ids = st.lists(st.integers(0, len(WORDS) + len(BYTES) + 7), max_size=8)


@pytest.mark.parametrize("engine", ["reference", "auto"])
@settings(max_examples=120)
@given(decoders, st.lists(some_ids, min_size=4, max_size=4), st.booleans())
def test_random_chains_decode_like_the_oracle(engine, decoder, rows, skip):
    tok, theirs = ours(chain_file(decoder), engine=engine), oracle(chain_file(decoder))
    for ids in rows:
        expected = live.attempt(lambda ids=ids: theirs.decode(ids, skip))
        assert live.ours(lambda ids=ids: tok.decode(ids, skip, skip_unknown=True)) == expected


@pytest.mark.parametrize("unknown", [9999, -100, 2**70])
def test_an_unknown_id_is_an_error_unless_skipped(unknown):
    tok = ours(llama_file())
    ids = tok.encode("ab").ids
    with pytest.raises(ValueError, match=f"id {unknown}, at position 2"):
        tok.decode([*ids, unknown])
    assert tok.decode([unknown, *ids], skip_unknown=True) == "ab"


@pytest.mark.parametrize(("file", "prefix"), [(byte_level_file(), ""), (llama_file(), " ")])
def test_token_bytes_spell_the_text(file, prefix):
    tok, text = ours(file), "ab  é\n😀 a<s>"
    ids = tok.encode(text, add_special_tokens=False).ids
    assert b"".join(map(tok.token_bytes, ids)) == (prefix + text).encode()
    with pytest.raises(ValueError, match="id 9999 is not in the vocabulary"):
        tok.token_bytes(9999)


@pytest.mark.parametrize(
    ("decoder", "token", "expected"),
    [
        ({"type": "WordPiece", "prefix": "##", "cleanup": True}, "##b", b"b"),
        ({"type": "WordPiece", "prefix": "##", "cleanup": True}, "a", b" a"),
        ({"type": "Metaspace", "replacement": "▁"}, "▁▁a▁b", b"  a b"),
        ({"type": "BPEDecoder", "suffix": "</w>"}, "a</w>", b"a "),
        (None, "▁a", "▁a".encode()),
    ],
)
def test_token_bytes_are_those_in_the_middle_of_a_text(decoder, token, expected):
    tok = ours(chain_file(decoder))
    assert tok.token_bytes(tok.token_to_id(token)) == expected
