"""The calls that the oracle lacks or has only with settings, on real checkpoints."""

import pytest

from lodestar.loading import load
from tests.support.letters import oracle
from tests.support.live import fields
from tests.support.shared import SHARED, corpus, needs_shared


@needs_shared
@pytest.mark.parametrize("name", ["bert-base-uncased", "llama-2", "roberta-base", "t5-small"])
def test_windows_streams_and_chunks(name):
    path = SHARED / "checkpoints" / name / "tokenizer.json"
    tok, theirs = load(path), oracle(path.read_text("utf-8"))
    text = corpus("english", 800) + " é😀 ශ්‍රී ලංකා 中文，\ufffd </s>\r\n  don't . x"

    ids, stream = theirs.encode(text).ids, tok.stream()
    assert "".join(map(stream.step, ids)) + stream.flush() == theirs.decode(ids)

    chunks = tok.chunk(text, 32)
    assert "".join(chunks) == text
    assert max(len(theirs.encode(chunk)) for chunk in chunks) == 32

    theirs.enable_truncation(64, stride=8)
    theirs.enable_padding(direction="left", length=64)
    windowed = tok.with_truncation(64, stride=8).with_padding("left", length=64)
    for texts in ([text], [text[:300], text[-300:]]):
        assert fields(windowed.encode(*texts)) == fields(theirs.encode(*texts))
