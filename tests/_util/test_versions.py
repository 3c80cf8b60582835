import json

import pytest

from lodestar._util.versions import Format

FORMAT = Format("ours", 2, "notes")


def test_every_version_so_far_opens():
    for content in ({"format": "ours", "version": 1, "a": 3}, FORMAT.stamp):
        assert FORMAT.parse(json.dumps(content).encode(), "f") == content


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"format": "ours", "version": 3}', "version 3.*up to version 2. Upgrade"),
        (b'{"format": "ours", "version": 0}', "damaged.*no version"),
        (b'{"format": "ours", "version": NaN}', "damaged.*no version"),
        (b'{"format": "ours"}', "damaged.*no version"),
        (b'{"format": "theirs", "version": 3}', "no notes that lodestar wrote"),
        (b"[]", "no notes that lodestar wrote"),
        (b'{"format": "ou', "damaged"),
        (b"[" * 100_000, "damaged"),
        (b"<html>", "HTML"),
    ],
    ids=range(9),
)
def test_anything_else_is_named_and_only_a_newer_file_asks_for_an_upgrade(data, message):
    with pytest.raises(ValueError, match=f"^f .*{message}"):
        FORMAT.parse(data, "f")
