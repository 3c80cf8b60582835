"""Each call of `TextEncoder` gives in the kernel what it gives in the reference."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar import native
from lodestar._util.joined import JoinedTexts
from lodestar.reference import ReferenceEncoder, TextEncoder
from tests.support.letters import BYTE_LEVEL, byte_level_file, llama_file, ours

BACKTRACKING = {"type": "Split", "pattern": {"Regex": "(?<=ab)c"}, "behavior": "Isolated"}
MIXED = {"type": "Sequence", "pretokenizers": [BACKTRACKING | {"invert": False}, BYTE_LEVEL]}
FILES = {
    "bytes": (byte_level_file(), "kernel"),
    "marks": (llama_file(), "kernel"),
    "mixed": (byte_level_file(pre_tokenizer=MIXED), "mixed"),
}


def answers(encoder, text):
    return {
        "ids": encoder.ids(text),
        "count": encoder.count(text, 0),
        "tokens": encoder.tokens(text),
        "offsets": encoder.offsets(text, 0),
        "placed": encoder.placed(text, 0).tolist(),
        "flat": [array.tolist() for array in encoder.flat([text, "", text], [7], [8], 2)],
        "flat_block": [
            (array.dtype, array.tolist())
            for block in (text.encode(), JoinedTexts.of(text.encode().split(b"\n")))
            for narrow in (False, True)
            for array in encoder.flat_block(block, [7], [8], narrow)
        ],
    }


@pytest.mark.parametrize(("file", "engine"), FILES.values(), ids=FILES)
def test_every_call(file, engine):
    spec = ours(file).spec
    kernel, reference = native.compile_encoder(spec), ReferenceEncoder(spec)
    assert (kernel.engine, reference.engine) == (engine, "reference")
    assert {*answers(kernel, ""), "engine"} == {
        name for name in vars(TextEncoder) if name[0] != "_"
    }

    @settings(max_examples=60)
    @given(st.lists(st.sampled_from(["a", "b", "c", " ", "\n", "\r", "é", "</s>"])).map("".join))
    def agree(text):
        assert answers(kernel, text) == answers(reference, text)

    agree()
