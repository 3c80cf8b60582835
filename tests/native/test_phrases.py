"""Byte-level BPE whose merges cross spaces, which the kernel encodes word by word first."""

from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.unicode.byte_alphabet import to_alphabet
from tests.support.bpe_specs import assert_like_the_reference, byte_level, merge_lists

TEXTS = st.lists(st.text("aab   \n.é山", min_size=1, max_size=30), min_size=1, max_size=4)


@settings(max_examples=500)
@given(data=st.data(), texts=TEXTS, ignore_merges=st.booleans())
def test_any_merges_give_the_references_tokens(data, texts, ignore_merges):
    merges = data.draw(merge_lists([to_alphabet(text.encode()) for text in texts], 40))
    crossing = data.draw(st.integers(0, len(merges)))
    merges = [*merges[:crossing], ("a", "Ġ"), *merges[crossing:]]
    spec = byte_level(merges, r"[^\n]+", ignore_merges=ignore_merges, extra=["aĠb"])
    assert_like_the_reference(spec, *texts, "\n".join(texts), "a b")


def test_a_pair_listed_again_waits_for_its_later_rank():
    merges = [("a", "b"), ("b", "Ġ"), ("a", "b")]
    assert_like_the_reference(byte_level(merges), "ab ab")


def test_a_piece_of_more_words_than_a_batch_and_a_word_too_long_to_cache():
    merges = [("Ġ", "a"), ("b", "b"), ("Ġa", "Ġa"), ("bb", "Ġa")]
    assert_like_the_reference(byte_level(merges), " a" * 9001 + " " + "b" * 3000 + " a a c")
