from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.packing.runs import CLAIM, Workspace
from lodestar.packing.store import DiskStore
from lodestar.packing.writer import ShardWriter, cut


def written(folder, lengths, most, cuts):
    """The shards of documents of these lengths, from runs that end after `cuts` tokens."""
    work, ends = Workspace(DiskStore(folder), "job", "", np.dtype("<u2")), np.cumsum(lengths)
    work.store.make_folder(work.path())
    work.store.write(CLAIM, [])
    places = {0, ends[-1], *(at for at in cuts if at < ends[-1])}
    places |= {max([0, *ends[ends <= at]]) for at in places}  # A document's piece is a run apart.
    spans = []
    for start, stop in list(pairwise(sorted(places))) or [(0, 0)]:
        inner = ends[((start < ends) | (start == 0)) & (ends <= stop)] - start
        if start == 0 and len(inner) and inner[-1] < stop:
            spans.append(work.write("empty", [], inner).whole())
            inner = inner[:0]
        spans.append(work.write(str(start), [np.arange(start, stop, dtype="<u2")], inner).whole())
    shards = list(map(ShardWriter(work, "", "uint16", False), cut(work, spans, most)))
    files = {path.name: path.read_bytes() for path in folder.rglob("shard-*.[bi]*")}
    return [(shard["documents"], shard["tokens"]) for shard in shards], files


@settings(max_examples=50)
@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=8),
    st.integers(1, 12),
    st.sets(st.integers(1, 50)),
)
def test_shards_are_alike_however_documents_lie_in_runs(tmp_path_factory, lengths, most, cuts):
    expected = [[]]
    for length in lengths:
        if sum(expected[-1]) and sum(expected[-1]) + length > most:
            expected.append([])
        expected[-1].append(length)
    sizes, files = written(tmp_path_factory.mktemp("parts"), lengths, most, cuts)
    assert sizes == [(len(shard), sum(shard)) for shard in expected]
    assert files == written(tmp_path_factory.mktemp("whole"), lengths, most, ())[1]
    ids = b"".join(data for name, data in sorted(files.items()) if name.endswith(".bin"))
    assert np.frombuffer(ids, "<u2").tolist() == list(range(sum(lengths)))
