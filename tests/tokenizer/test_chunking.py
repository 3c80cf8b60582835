from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.reference import ReferenceEncoder
from lodestar.unicode import graphemes
from tests.support.letters import byte_level_file, llama_file, oracle, ours

FILES = [llama_file(), byte_level_file()]
PARTS = ["a", "b", "c", " ", " ab", "\r\n", "e\u0301", "👨‍👩‍👧", "🇱🇰", "ශ්‍රී", "<s>", "</s>"]


@pytest.fixture(scope="module", params=FILES, ids=["llama", "byte-level"])
def both(request):
    return ours(request.param), oracle(request.param)


@settings(max_examples=80)
@given(st.lists(st.sampled_from(PARTS), max_size=25).map("".join), st.integers(6, 24))
def test_chunks_fit_cover_and_keep_graphemes_whole(both, text, max_tokens):
    tok, theirs = both
    chunks = tok.chunk(text, max_tokens)
    assert "".join(chunks) == text
    assert all(chunk and len(theirs.encode(chunk)) <= max_tokens for chunk in chunks)
    cuts, start = set(accumulate(map(len, chunks))), 0
    for grapheme in graphemes(text):
        if cuts.intersection(range(start + 1, start + len(grapheme))):
            assert len(theirs.encode(grapheme)) > max_tokens
        start += len(grapheme)


@settings(max_examples=40)
@given(st.integers(0, 60), st.integers(6, 20), st.integers(1, 3))
def test_overlapping_chunks_fit_and_leave_no_gap(both, length, max_tokens, overlap):
    tok, theirs = both
    text = "".join(map(chr, range(0x100, 0x100 + length)))
    covered = 0
    for chunk in tok.chunk(text, max_tokens, overlap):
        start = text.index(chunk)
        assert len(theirs.encode(chunk)) <= max_tokens
        assert start <= covered < start + len(chunk)
        assert len(text[start:covered].encode()) <= overlap
        covered = start + len(chunk)
    assert covered == length


def test_chunks_are_full_and_overlap_by_tokens():
    tok = ours(byte_level_file()).with_truncation(2)
    assert tok.chunk("0123456789", 4) == ["0123", "4567", "89"]
    assert tok.chunk("0123456789", 4, overlap=2) == ["0123", "2345", "4567", "6789"]
    assert tok.chunk("", 4) == []
    assert tok.chunk("<s><s>", 3, special_as_text=True) == ["<s>", "<s>"]


@pytest.mark.parametrize(
    ("chunks", "max_tokens"),
    [
        (["One.\n\n", "Two. Six ten"], 16),
        (["One.\r\n\r\n", "Two. Six ten"], 18),
        (["One two.", "\n\nSix"], 8),
        (['"One!" ', "Two\nsix ten"], 16),
        (["One e.g. two ", "six"], 14),
        (["Go. ", "Dr. J. Oz sits"], 14),
        (["Go. ", "In Fig. 3 it is"], 15),
        (["Go. ", "Six, e.g. Oz is"], 15),
        (["1. Go.\n", "2. Six ten"], 14),
        (["It is 12. ", "Six ten"], 14),
        (["x = 1\n", "y = 2 + 3"], 12),
        (["one ", "1\xa0000"], 8),
        (["一。", "二、三四"], 15),
        (["一、", "二三四"], 12),
        (["x ", "01234", "567 y"], 5),
    ],
)
def test_a_chunk_ends_at_the_best_break_that_fits(chunks, max_tokens):
    assert ours(byte_level_file()).chunk("".join(chunks), max_tokens) == chunks


@settings(max_examples=60)
@given(st.lists(st.text("xyé.", min_size=1, max_size=3)), st.integers(12, 30), st.integers(0, 8))
def test_no_word_that_fits_is_cut_at_either_end(both, words, max_tokens, overlap):
    tok, text = both[0], " ".join(words)
    spans = tok.chunk_spans(text, max_tokens, overlap)
    assert [text[start:end] for start, end in spans] == tok.chunk(text, max_tokens, overlap)
    assert all(
        at in (0, len(text)) or " " in text[at - 1 : at + 1] for span in spans for at in span
    )


def test_tokens_that_share_one_span_still_fill_chunks():
    file = llama_file(pre_tokenizer=None, post_processor=None)
    pieces = [[piece, -1.0] for piece in file["model"]["vocab"]]
    file["model"] = {"type": "Unigram", "unk_id": 3, "vocab": pieces, "byte_fallback": True}
    chunks = ours(file).chunk("é" * 200, 40)
    assert "".join(chunks) == "é" * 200
    assert all(28 <= len(oracle(file).encode(chunk)) <= 40 for chunk in chunks[:-1])


@pytest.mark.parametrize("text", ["ab c " * 600, "c" * 3000, "e" + "\u0301" * 3000, " " * 3000])
def test_the_work_is_linear(monkeypatch, text):
    read = []
    ids = ReferenceEncoder.ids

    def counted(self, text, seed=0):
        read.append(len(text))
        return ids(self, text, seed)

    monkeypatch.setattr(ReferenceEncoder, "ids", counted)
    assert "".join(ours(llama_file(), engine="reference").chunk(text, 32)) == text
    assert len(text) <= sum(read) < 8 * len(text)


@pytest.mark.parametrize(
    ("text", "max_tokens", "overlap", "message"),
    [
        ("a", 1, 0, "special tokens use up"),
        ("a", 0, 0, "max_tokens must be at least 1"),
        ("a", 5, 4, "overlap is 4"),
        ("a", 5, -1, "overlap must be at least 0"),
        ("a😀", 4, 0, "at index 1 takes 6 tokens"),
        ("a\ud800", 4, 0, "at index 1"),
    ],
)
def test_what_cannot_be_chunked_is_named(text, max_tokens, overlap, message):
    with pytest.raises(ValueError, match=message):
        ours(llama_file()).chunk(text, max_tokens, overlap)
