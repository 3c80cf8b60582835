import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.reference.decoders import ReferenceDecoder
from lodestar.spec import AddedToken, Spec
from lodestar.spec.decoders import CTC, ByteFallback, Fuse, Sequence, Strip, WordPiece
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from tests.support.bpe_specs import bpe

compile_decoder = pytest.importorskip("lodestar.native.decoder").compile_decoder

TOKENS = ["", "a", "▁", "▁a▁", "##b", ".", "n't", "Ġ", "Ã", "©", "a b", "<s>", "▁" + "long" * 9]
TOKENS += ["<0xC3>", "<0xa9>", "<0x20>", "<0x+A>", "<0xED>", "<0xA0>", "<0x80>", "<0xC0>", "<0x-1>"]
ADDED = (AddedToken(11, "<s>", special=True), AddedToken(len(TOKENS), "é new"))
SPACES = Replace(Pattern("▁", False), " ")
CHAINS = [
    None,
    Sequence(()),
    ByteLevel(),
    ByteFallback(),
    Metaspace(),
    Metaspace(prepend_scheme="never"),
    WordPiece(),
    WordPiece("", cleanup=False),
    Sequence((SPACES, ByteLevel())),
    Sequence((Metaspace(), ByteFallback(), Fuse())),
    Sequence((SPACES, ByteFallback(), Fuse(), Strip(" ", 2, 0))),
]
KNOWN = st.integers(0, len(TOKENS))


@settings(max_examples=500)
@given(
    chain=st.sampled_from(CHAINS),
    ids=st.lists(KNOWN | KNOWN | st.sampled_from([-1, 99, 2**40, 2**70]), max_size=12),
    repeats=st.sampled_from([1, 1, 70]),
    skip_special=st.booleans(),
)
def test_the_table_decodes_like_the_reference(chain, ids, repeats, skip_special):
    spec = Spec(bpe(TOKENS, []), ADDED, decoder=chain)
    kernel, expected = (
        compile_decoder(spec),
        ReferenceDecoder(spec).decode(ids * repeats, skip_special, True),
    )
    assert kernel.decode(ids * repeats, skip_special, True) == expected
    all_known = all(0 <= token <= len(TOKENS) for token in ids)
    assert kernel.decode(ids * repeats, skip_special, False) == (expected if all_known else None)


def test_other_chains_are_left_to_the_reference():
    for chain in (
        CTC("_", "|", True),
        Sequence((Fuse(), SPACES)),
        Sequence((Fuse(), Strip(" ", 0, 1))),
    ):
        assert compile_decoder(Spec(bpe(TOKENS, []), decoder=chain)) is None
