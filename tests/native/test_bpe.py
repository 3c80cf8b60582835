import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.spec import Spec
from lodestar.unicode.byte_alphabet import to_alphabet
from tests.support.bpe_specs import assert_like_the_reference, bpe, byte_level, merge_lists

BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
# Characters of each length, some sharing their first or their last byte.
WIDE = "a оп中丁😀😁ѿ"


@settings(max_examples=150)
@given(data=st.data(), texts=st.lists(st.text("abc", max_size=90), min_size=1, max_size=3))
def test_merges_go_by_rank_then_position(data, texts):
    spec = Spec(bpe("abc", data.draw(merge_lists(texts))))
    assert_like_the_reference(spec, *texts)


@settings(max_examples=400)
@given(data=st.data(), texts=st.lists(st.text(WIDE, max_size=12), min_size=1, max_size=4))
def test_starting_from_whole_characters_changes_nothing(data, texts):
    spelled = [to_alphabet(text.encode()) for text in (*WIDE, *texts)]
    merges = data.draw(merge_lists(spelled, max_size=40))
    spec = byte_level(merges, extra=spelled[-1:], ignore_merges=data.draw(st.booleans()))
    assert_like_the_reference(spec, *texts, "".join(texts), texts[0][::-1])


@settings(max_examples=150)
@given(data=st.data(), text=st.text("ab▁éx😀.", max_size=50), fuse=st.booleans())
def test_cuts_between_unjoined_characters_respect_unknowns_and_bytes(data, text, fuse):
    pieces = data.draw(st.sampled_from([[], BYTE_PIECES, BYTE_PIECES[:0xF0]]))
    merges = data.draw(merge_lists([[char if char in "ab▁." else "?" for char in text]]))
    if pieces and data.draw(st.booleans()):
        merges += [("<0x78>", "a"), ("b", "<0xC3>")]
    model = bpe("ab▁.?", merges, pieces, unk_token="?", fuse_unk=fuse, byte_fallback=bool(pieces))
    assert_like_the_reference(Spec(model), text)


def test_cuts_between_unjoined_characters_in_a_long_run_of_letters():
    model = bpe("abc?", [("a", "b"), ("ab", "a"), ("c", "c"), ("b", "cc")], unk_token="?")
    assert_like_the_reference(Spec(model), "".join(random.Random(0).choices("abc", k=5000)))


@pytest.mark.parametrize("length", [16, 17, 18, 63, 64, 65, 4096, 4097, 9000])
@pytest.mark.parametrize("dropout", [None, 0.3])
def test_rows_at_the_edges_of_each_way_of_merging(length, dropout):
    rng = random.Random(length)
    words = ["a", "b", "aa", "ab", "ba", "bb", "aab", "aba", "abab", "aaaa"]
    merges = [(left, right) for left in words for right in words if left + right in words]
    rng.shuffle(merges)
    spec = Spec(bpe("ab", merges, dropout=dropout))
    assert_like_the_reference(spec, "a" * length, "".join(rng.choices("ab", k=length)), seed=7)


def test_a_table_of_merges_with_full_buckets():
    letters = [chr(0x4E00 + at) for at in range(127)]
    merges = [(left, right) for left in letters for right in letters]
    random.Random(0).shuffle(merges)
    assert_like_the_reference(Spec(bpe(letters, merges)), "?".join(map("".join, merges)))
