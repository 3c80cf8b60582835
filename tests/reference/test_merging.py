"""The one merge loop, against its definition."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.reference.merging import by_list, by_product, last_merges, merge

PARTS = st.text("ab", min_size=1, max_size=3)


def defined(text, rank):
    parts, made = list(text), []
    while found := [(rank(p), at) for at, p in enumerate(pairwise(parts)) if rank(p) is not None]:
        lowest, at = min(found)
        made.append((lowest, len("".join(parts[:at])), (parts[at], parts[at + 1])))
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts, made


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(PARTS, PARTS), max_size=30), st.text("ab", max_size=20))
def test_the_lowest_rank_merges_first_and_the_leftmost_on_ties(merges, text):
    rank, log = by_list(merges), []
    assert (list(merge(text, rank, log=log).values()), log) == defined(text, rank)


def test_a_token_is_made_from_the_parts_that_its_characters_leave():
    ranks = {"bc": 0, "ab": 1, "abc": 2, "xyz": 3}
    assert last_merges(ranks, by_product(ranks)) == [("b", "c"), ("a", "b"), ("a", "bc")]
