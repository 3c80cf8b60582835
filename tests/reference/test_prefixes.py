from hypothesis import given
from hypothesis import strategies as st

from lodestar.reference.prefixes import Prefixes


@given(st.sets(st.text("ab😀", max_size=5)), st.text("ab😀", max_size=8), st.integers(0, 8))
def test_finds_every_key_that_begins_there_longest_first(keys, text, start):
    expected = [key for key in keys if key and text[start:].startswith(key)]
    assert list(Prefixes(keys).at(text, start)) == sorted(expected, key=len, reverse=True)
