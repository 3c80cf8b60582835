"""Which files of a folder or an archive belong to a corpus."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from posixpath import basename, split
from typing import NamedTuple

from lodestar.corpus import formats

# What comes with a dataset without being part of it.
_METADATA = re.compile(
    r"(?:readme|licen[cs]e)(?:[-_.]\w{1,7})?(?:\.(?:md|txt|rst))?"
    r"|(?:copying|notice|citation|changelog|authors)(?:\.(?:md|txt|rst|cff|bib))?"
    r"|(?:dataset_infos?|dataset_dict|state|dataset-metadata|datapackage|croissant)\.json"
    r"|_success|_metadata|_common_metadata|_(?:started|committed)_\d+"
    r"|(?:md5|sha\d+|check)sums?(?:\.txt)?|.*\.(?:crc|md5|sha\d+|lock)",
    re.IGNORECASE,
)
_DATASET_CARD = re.compile(
    r"---\n(?:.*\n)*?(?:dataset_info|configs|task_categories|size_categories|pretty_name|license):"
)
_HIDDEN = re.compile(r"(?is)\..*|__MACOSX|__pycache__|desktop\.ini|thumbs\.db|~\$.*")
# Files that a tool leaves beside another, whose name is given: a dataset's rows again, or a pack.
_LEFT_BESIDE = {
    "state.json": re.compile(r"cache-.*\.arrow|tmp\w{8}"),
    "shard-00000.idx": re.compile(r"manifest\.json|shard-\d+\.\w+"),
}
_NAMED_IN_A_WARNING = 5


class Seen(NamedTuple):
    """What a file's first bytes showed. `name` is its path inside the folder or the archive."""

    name: str
    format: str
    shows_documents: bool = False
    is_dataset_card: bool = False


def look_at(name: str, head: bytes, field: str | None, stated: str | None) -> Seen:
    """Identify a file that was found, not named by the user."""
    format = formats.identify(name, head, field, stated)
    is_card = _is_metadata(name) and bool(_DATASET_CARD.match(formats.start_of(head)))
    return Seen(name, format, formats.shows_documents(format, head, field), is_card)


def is_hidden(name: str) -> bool:
    """Whether a path inside a folder or an archive is one that a listing would not show."""
    return any(map(_HIDDEN.fullmatch, PurePosixPath(name).parts))


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """All but the hidden files, sorted. Links are followed, but not into a folder above them."""
    above |= {folder.resolve()}
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: os.path.normcase(entry.name))
    for entry in entries:
        if _HIDDEN.fullmatch(entry.name):
            continue
        path = folder / entry.name
        if entry.is_file(follow_symlinks=False) or path.is_file():
            yield path
        elif path.is_dir():
            if not any(inner.is_relative_to(path.resolve()) for inner in above):
                yield from walk(path, above)
        elif not path.exists():
            raise FileNotFoundError(f"{path} links to {os.readlink(path)}, which is not there")  # noqa: PTH115


def choose(place: str, files: Sequence[Seen]) -> dict[str, str]:
    """The format of each file to read. A dataset's metadata is left out, and so is what is binary.

    Where most files are source code, its settings in JSON are text like the rest of it.
    """
    _check_one_split(place, files)
    files = _without_leftovers(files)
    data = [file for file in files if not _is_metadata(file.name)]
    records = sum(map(_holds_records, data))
    code = sum(file.format == "text" and _is_code(file.name) for file in data)
    top = min((file.name.count("/") for file in files), default=0)  # An archive may wrap a folder.
    has_card = any(file.is_dataset_card and file.name.count("/") == top for file in files)
    is_dataset = records >= max(code, 1) or (has_card and code <= 1)
    chosen, left_out = {}, []
    for file in data if is_dataset else files:
        format = _in_source_code(file) if code and not is_dataset else file.format
        if format == formats.BINARY or (is_dataset and file.name.endswith(".py")):
            left_out.append(file.name)
        else:
            chosen[file.name] = format
    if not chosen:
        found = f", only {_some(left_out)}" if left_out else ""
        raise FileNotFoundError(f"{place} holds no files of text or records{found}")
    if left_out:
        count = f"{len(left_out):,} files" if left_out[1:] else "a file"
        message = f"{place}: left out {count} with no documents: {_some(left_out)}"
        warnings.warn(message, stacklevel=2)
    return chosen


def several_splits(place: str, splits: Sequence[str], spelling: str) -> ValueError:
    """The error for a dataset whose held-out part might be meant, and might not."""
    return ValueError(
        f"{place} has the splits {', '.join(splits)}. Name the one to read, as {spelling}; "
        "to read several, give each of them"
    )


def _check_one_split(place: str, files: Sequence[Seen]) -> None:
    names = {file.name for file in files}
    for name in sorted(names):
        if basename(name) == "dataset_dict.json":
            path = PurePosixPath(name)
            states = (PurePosixPath(other) for other in names if other.endswith("/state.json"))
            splits = sorted(s.parent.name for s in states if s.parent.parent == path.parent)
            if len(splits) > 1:
                first = "train" if "train" in splits else splits[0]
                raise several_splits(place, splits, str(Path(place, path.parent, first)))


def _without_leftovers(files: Sequence[Seen]) -> list[Seen]:
    paths = [split(file.name) for file in files]
    litter = {folder: _LEFT_BESIDE[name] for folder, name in paths if name in _LEFT_BESIDE}
    return [
        file
        for file, (folder, name) in zip(files, paths, strict=True)
        if not (folder in litter and litter[folder].fullmatch(name))
    ]


def _is_metadata(name: str) -> bool:
    if not _METADATA.fullmatch(basename(name)):
        return False
    return formats.BY_SUFFIX.get(formats.suffix_of(name), "json") == "json"  # A table is data.


def _is_code(name: str) -> bool:
    return formats.suffix_of(name) not in ("", *formats.PROSE_SUFFIXES)


def _is_settings(file: Seen) -> bool:
    """Whether this is JSON such as a program's package.json."""
    if not file.format.startswith("json") or file.shows_documents:
        return False
    return formats.BY_SUFFIX.get(formats.suffix_of(file.name)) != "jsonl"


def _holds_records(file: Seen) -> bool:
    return file.format in (*formats.RECORD_FORMATS, *formats.ARCHIVES) and not _is_settings(file)


def _in_source_code(file: Seen) -> str:
    """How to read a file that lies among source code. Data without the field is left out."""
    if file.format == "text" or _is_settings(file):
        return "text"
    return file.format if file.shows_documents else formats.BINARY


def _some(names: Sequence[str]) -> str:
    more = ", ..." if len(names) > _NAMED_IN_A_WARNING else ""
    return ", ".join(map(repr, names[:_NAMED_IN_A_WARNING])) + more
