"""Choosing among GGUF files: quantisations of one model, their parts, and projectors."""

import re
from collections.abc import Iterable

from lodestar.checkpoint.directory import Directory, HubDirectory
from lodestar.formats.gguf.metadata import Strings, metadata_bytes, read_metadata
from lodestar.formats.interface import naming

_PART = r"-(\d{5})-of-\d{5}"
_QUANTISATION = (
    r"(?<![a-z0-9])(?:ud-)?(?:[it]?q\d(?:_[a-z0-9]{1,3})*|b?fp?(?:16|32)|mxfp4(?:_moe)?)"
)


def distinct_vocabularies(directory: Directory, names: Iterable[str]) -> list[str]:
    """A file for each vocabulary that these hold.

    To spare downloads, a hub's files whose names differ only in the quantisation count as one.
    """
    models: dict[str, str] = {}
    for name in sorted(filter(_may_hold_one, names)):
        models.setdefault(_model(name) if isinstance(directory, HubDirectory) else name, name)
    if len(models) == 1 and "imatrix" not in min(models.values()).lower():
        return list(models.values())
    found: dict[tuple[object, ...], str] = {}
    for name in models.values():
        if keys := _tokenizer_keys(directory, name):
            found.setdefault(keys, name)
    return list(found.values())


def _may_hold_one(name: str) -> bool:
    """Of a split model, the first part has the metadata."""
    part = re.search(_PART, name)
    return "mmproj" not in name.lower() and (part is None or int(part[1]) == 1)


def _model(name: str) -> str:
    return re.sub(rf"{_PART}|{_QUANTISATION}|[\W_]", "", name.rpartition("/")[2].lower())


def _tokenizer_keys(directory: Directory, name: str) -> tuple[object, ...]:
    with directory.path(name).open("rb") as file, naming(f"{directory.name}/{name}"):
        values = read_metadata(metadata_bytes(file, directory.limits), directory.limits)
    keys = sorted(key for key in values if key.startswith("tokenizer.ggml."))
    arrays = list, Strings
    return tuple(
        (k, tuple(values[k]) if isinstance(values[k], arrays) else values[k]) for k in keys
    )
