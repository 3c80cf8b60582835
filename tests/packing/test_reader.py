import json
import pickle
import shutil
from pathlib import Path

import pytest

import lodestar
from tests.support.packs import rows

SAMPLE = Path(__file__).parent / "samples" / "pack-version-1"
# The sample's tokenizer numbers the words "?", "north", "star" and "</s>" 0, 1, 2 and 300.
DOCUMENTS = [[1, 2, 300], [2, 300], [0, 1, 1, 300]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_pack_of_each_version_opens(version):
    pack = lodestar.Pack(SAMPLE.with_name(f"pack-version-{version}"))
    assert pack.manifest["version"] == version
    assert rows(pack) == rows(pickle.loads(pickle.dumps(pack))) == DOCUMENTS
    assert pack[-1].tolist() == pack.tokens(1).tolist() == DOCUMENTS[2]
    assert pack.tokens(0).tolist() == DOCUMENTS[0] + DOCUMENTS[1]
    with pytest.raises(IndexError, match="no document 3"):
        pack[3]


def test_a_pack_of_uint8_opens():
    pack = lodestar.Pack(SAMPLE.with_name("pack-version-1-uint8"))
    assert (pack.manifest["dtype"], rows(pack)) == ("uint8", [[1, 2, 3], [2, 3], [0, 1, 1, 3]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3.*Upgrade lodestar"),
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
