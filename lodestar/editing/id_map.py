"""id_map.json: the new id of each old id that is left. It says which embeddings to copy where."""

import json
from collections.abc import Mapping
from pathlib import Path

from lodestar._util.files import PathLike
from lodestar._util.versions import Format

FILE_NAME = "id_map.json"
_FORMAT = Format("lodestar id map", 1, "id map")


def id_map_bytes(id_map: Mapping[int, int], size: int) -> bytes:
    """The file, for a new tokenizer whose ids lie below `size`."""
    return json.dumps(_FORMAT.stamp | {"size": size, "id_map": id_map}).encode() + b"\n"


def read_id_map(path: PathLike, /) -> dict[int, int]:
    """Old id to new id, from the file that `edit` wrote. A removed token has no entry."""
    ids = _FORMAT.parse(Path(path).expanduser().read_bytes(), path).get("id_map")
    if isinstance(ids, dict) and all(old.isdecimal() and type(ids[old]) is int for old in ids):
        return {int(old): new for old, new in ids.items()}
    raise _FORMAT.damaged(path, "id_map is not an object from id to id")
