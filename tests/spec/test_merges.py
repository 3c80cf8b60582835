from hypothesis import given
from hypothesis import strategies as st

from lodestar.spec.merges import MergeList

PAIRS = st.tuples(st.text("aé", max_size=2), st.text("aé", max_size=2))


@given(st.lists(PAIRS, min_size=1), st.lists(st.tuples(st.integers(0, 99), PAIRS)))
def test_a_merge_list_acts_as_a_list(pairs, changes):
    merges = MergeList(pairs)
    for place, pair in changes:
        at = place % len(pairs)
        assert merges[at] == pairs[at]
        merges[at] = pairs[at] = pair
    assert merges.packed() == tuple(pairs)
