"""id_map.json: the new id of each old id that is left. It says which embeddings to copy where."""

import json
from collections.abc import Mapping
from pathlib import Path

from lodestar.files import PathLike
from lodestar.impostors import impostor

FILE_NAME = "id_map.json"
_FORMAT = "lodestar id map"
_VERSION = 1


def id_map_bytes(id_map: Mapping[int, int], size: int) -> bytes:
    """The file, for a new tokenizer whose ids lie below `size`."""
    document = {"format": _FORMAT, "version": _VERSION, "size": size, "id_map": id_map}
    return json.dumps(document).encode() + b"\n"


def read_id_map(path: PathLike, /) -> dict[int, int]:
    """Old id to new id, from the file that `edit` wrote. A removed token has no entry."""
    data = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {impostor(data) or error}") from None
    match document:
        case {"format": str(kind), "version": int(version)} if (
            kind == _FORMAT and version > _VERSION
        ):
            raise ValueError(
                f"{path} is an id map of version {version}, and this lodestar reads up to "
                f"{_VERSION}. Upgrade lodestar."
            )
        case {"format": str(kind), "version": 1, "id_map": dict(ids)} if kind == _FORMAT and all(
            old.isdecimal() and type(new) is int for old, new in ids.items()
        ):
            return {int(old): new for old, new in ids.items()}
    raise ValueError(f"{path} is not an id map that `lodestar edit` wrote")
