from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.packing.writer import ShardWriter
from tests.support.packs import contents


def written(folder, lengths, most, cuts):
    """The shards of documents of these lengths, given in batches that end after `cuts` tokens."""
    shards, ends = [], np.cumsum(lengths)
    writer = ShardWriter(folder, "uint16", most, shards)
    for start, stop in pairwise(sorted({0, ends[-1], *(cut for cut in cuts if cut < ends[-1])})):
        bounds = np.array([start, *ends[(start < ends) & (ends < stop)], stop]) - start
        ids = np.arange(start, stop, dtype="<u2")
        writer.append(ids, bounds, start not in (0, *ends), stop not in ends)
    writer.seal()
    return [(shard["documents"], shard["tokens"]) for shard in shards], contents(folder)


@settings(max_examples=80)
@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=8),
    st.integers(1, 12),
    st.sets(st.integers(1, 50)),
)
def test_shards_are_alike_however_documents_are_batched(tmp_path_factory, lengths, most, cuts):
    expected = [[]]
    for length in lengths:
        if expected[-1] and sum(expected[-1]) + length > most:
            expected.append([])
        expected[-1].append(length)
    sizes, files = written(tmp_path_factory.mktemp("parts"), lengths, most, cuts)
    assert sizes == [(len(shard), sum(shard)) for shard in expected]
    assert files == written(tmp_path_factory.mktemp("whole"), lengths, most, ())[1]
