"""The calls that the oracle lacks or has only with settings, on real checkpoints."""

import pytest

from lodestar.loading import load
from tests.support.letters import oracle
from tests.support.live import fields
from tests.support.shared import SHARED, corpus, needs_shared


@needs_shared
@pytest.mark.parametrize(
    ("name", "pad"),
    [
        ("bert-base-uncased", "[PAD]"),
        ("llama-2", None),
        ("roberta-base", "<pad>"),
        ("t5-small", "<pad>"),
    ],
)
def test_windows_streams_and_chunks(name, pad):
    path = SHARED / "checkpoints" / name / "tokenizer.json"
    tok, theirs = load(path), oracle(path.read_text("utf-8"))
    text = corpus("english", 800) + " é😀 ශ්‍රී ලංකා 中文，\ufffd </s>\r\n  don't . x"

    ids, stream = theirs.encode(text).ids, tok.stream()
    assert "".join(map(stream.step, ids)) + stream.flush() == theirs.decode(ids)

    chunks = tok.chunk(text, 32)
    assert "".join(chunks) == text
    assert max(len(theirs.encode(chunk)) for chunk in chunks) == 32

    theirs.enable_truncation(64, stride=8)
    if pad is None:
        with pytest.raises(ValueError, match="no pad token"):
            tok.with_padding()
        tok = tok.with_padding(pad_token=(pad := "</s>"))
    theirs.enable_padding(
        direction="left", length=64, pad_id=theirs.token_to_id(pad), pad_token=pad
    )
    windowed = tok.with_truncation(64, stride=8).with_padding("left", length=64)
    for texts in ([text], [text[:300], text[-300:]]):
        assert fields(windowed.encode(*texts)) == fields(theirs.encode(*texts))
