import json
import pickle
import shutil
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import lodestar
from tests.support.packs import rows

SAMPLE = Path(__file__).parent / "samples" / "pack-version-1"
# The sample's tokenizer numbers the words "?", "north", "star" and "</s>" 0, 1, 2 and 300.
DOCUMENTS = [[1, 2, 300], [2, 300], [0, 1, 1, 300]]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_pack_of_each_version_opens(version):
    pack = lodestar.Pack(SAMPLE.with_name(f"pack-version-{version}"))
    assert pack.manifest["version"] == version
    assert rows(pack) == rows(pickle.loads(pickle.dumps(pack))) == DOCUMENTS
    assert pack[-1].tolist() == pack.tokens(1).tolist() == DOCUMENTS[2]
    assert pack.tokens(0).tolist() == DOCUMENTS[0] + DOCUMENTS[1]
    assert (rows(pack[1:9]), rows(pack[::-2]), pack[3:]) == (DOCUMENTS[1:], DOCUMENTS[::-2], [])
    with pytest.raises(IndexError, match="no document 3"):
        pack[3]


def test_a_pack_of_uint8_opens():
    pack = lodestar.Pack(SAMPLE.with_name("pack-version-1-uint8"))
    assert (pack.manifest["dtype"], rows(pack)) == ("uint8", [[1, 2, 3], [2, 3], [0, 1, 1, 3]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4}, "version 4.*Upgrade lodestar"),
        ({"format": "other"}, "no manifest of a pack"),
        ({"shards": [{}]}, "damaged"),
        ({"dtype": "float16"}, "damaged.*float16"),
        ({"dtype": "int32"}, r"shard-00000\.bin has 10 bytes, and the manifest says 20"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(tmp_path, change, message):
    path = shutil.copytree(SAMPLE, tmp_path / "pack") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        lodestar.Pack(path.parent)


def test_a_missing_shard_is_named(tmp_path):
    (shutil.copytree(SAMPLE, tmp_path / "pack") / "shard-00001.idx").unlink()
    with pytest.raises(FileNotFoundError, match=r"shard-00001\.idx is missing"):
        lodestar.Pack(tmp_path / "pack")


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("length", [1, 2, 3, 5, 9, 10])
def test_windows_run_across_documents_and_shards(version, length):
    ids = list(chain(*DOCUMENTS))
    expected = [ids[at : at + length] for at in range(0, len(ids) // length * length, length)]
    windows = lodestar.Pack(SAMPLE.with_name(f"pack-version-{version}")).windows(length)
    assert len(windows) == len(expected)
    assert rows(windows) == rows(pickle.loads(pickle.dumps(windows))) == expected
    assert rows(windows[::-2]) == expected[::-2]
    assert rows(map(windows.labels, range(-len(windows), 0))) == expected


def test_a_window_is_the_readers_own_array_of_int64():
    windows = lodestar.Pack(SAMPLE).windows(2)
    row = windows[np.int64(0)]
    row += 1
    assert (row.dtype, windows[0].tolist()) == (np.int64, [1, 2])
    with pytest.raises(IndexError, match="no row 4 among 4"):
        windows[4]
    with pytest.raises(ValueError, match="length must be at least 1"):
        lodestar.Pack(SAMPLE).windows(0)
