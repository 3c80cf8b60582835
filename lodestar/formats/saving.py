"""Saving a Spec in the format that is named, or else that a path's extension names."""

import json
from hashlib import sha256
from pathlib import Path

from lodestar._util.files import PathLike, check_free, write_atomically, write_together
from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.formats.interface import Writing
from lodestar.formats.recipe import SUFFIX
from lodestar.formats.refusals import check_writable, unfit
from lodestar.formats.table import (
    EXTENSIONS,
    TOKENIZER_JSON,
    WRITTEN,
    WRITTEN_EXTENSIONS,
    FileFormat,
)
from lodestar.formats.tokenizer_json.migration import as_version_1
from lodestar.formats.tokenizer_json.writer import to_block
from lodestar.releases import RELEASES
from lodestar.spec import Spec
from lodestar.spec.models import BPE, own_format_of, starts_from_characters
from lodestar.spec.pipeline import Alias, written_cuts
from lodestar.spec.tool_models import ToolModel


def format_for(path: PathLike, to: str | None = None) -> FileFormat:
    """The format called `to`, which the extension must agree with, or else the extension's."""
    extension = Path(path).suffix.lower()
    if to is not None:
        if (row := WRITTEN.get(to.lower())) is None:
            known = ", ".join([*WRITTEN, *(release.name for release in RELEASES.values())])
            raise ValueError(f"to must be one of {known}, not {show(to)}")
        check_extension(path, to, row)
        return row
    if extension in EXTENSIONS and extension not in WRITTEN_EXTENSIONS:
        known = ", ".join(WRITTEN_EXTENSIONS)
        raise ValueError(f"{path}: lodestar writes no {extension} files, only {known}.")
    return next((row for row in WRITTEN.values() if row.extension == extension), TOKENIZER_JSON)


def check_extension(path: PathLike, to: str, row: FileFormat) -> None:
    """Raise unless the path fits the format, which was asked for as `to`."""
    if Path(path).suffix.lower() != row.extension:
        raise ValueError(f"{path}: with --to {to}, the name must end in {row.extension}")


def outputs(path: PathLike, *, overwrite: bool, to: str | None = None) -> list[Path]:
    """The files that saving to `path` makes, once it is known that they may be written."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Name a file, as in tokenizer.json.")
    recipes = [target.with_name(target.name + SUFFIX)] * format_for(target, to).takes_recipe
    return [check_free(file, overwrite=overwrite) for file in (target, *recipes)]


def contents(
    spec: Spec, path: PathLike, writing: Writing | None = None, to: str | None = None
) -> tuple[bytes, ...]:
    """The bytes of each of the `outputs`, or a Refusal if the format cannot keep the ids.

    A pipeline that passes with a model of one word can be trained for that path.
    """
    row = format_for(path, to)
    check_writable(spec)
    if row.takes_recipe and not starts_from_characters(spec.model):
        raise unfit(row.extension, "/model", "BPE that starts from syllables")
    if to is None and row is TOKENIZER_JSON:
        row = _json_format(spec)
    elif row is not TOKENIZER_JSON:
        spec = as_version_1(spec)
    return row.write(spec, writing or Writing())


def json_text(spec: Spec, pretty: bool) -> str:
    """The JSON that keeps the ids."""
    check_writable(spec)
    return _json_format(spec).write(spec, Writing(pretty))[0].decode()


def digest(spec: Spec) -> str:
    """The SHA-256 of that JSON or, where no JSON holds the tokenizer, of its fields."""
    if spec.version == "1.0" and written_cuts(spec):
        rest = digest(replace(spec, pre_tokenizer=None))
        return sha256(json.dumps([rest, to_block(spec.pre_tokenizer)]).encode()).hexdigest()
    if spec.aliases:
        owners = tuple(token for token in spec.added_tokens if not isinstance(token, Alias))
        rest = digest(replace(spec, added_tokens=owners))
        return sha256(json.dumps([rest, spec.aliases], default=vars).encode()).hexdigest()
    if not isinstance(model := spec.model, ToolModel):
        return sha256(json_text(spec, False).encode()).hexdigest()
    rest = json_text(replace(spec, model=BPE(model.vocab, ())), False)
    fields = [getattr(model, name) for name in model.field_options if name != "vocab"]
    return sha256(json.dumps([rest, fields], default=_in_json).encode()).hexdigest()


def _in_json(value: object) -> object:
    return sorted(value) if isinstance(value, frozenset) else repr(value)


def _json_format(spec: Spec) -> FileFormat:
    return WRITTEN[own_format_of(spec.model) or TOKENIZER_JSON.name]


def save(
    spec: Spec,
    path: PathLike,
    pretty: bool = True,
    *,
    overwrite: bool,
    to: str | None = None,
    training_stats: dict[str, object] | None = None,
) -> list[Path]:
    """Write a file, and its recipe if it takes one: both whole, or neither."""
    files = outputs(path, overwrite=overwrite, to=to)
    written = contents(spec, path, Writing(pretty, training_stats or {}), to)
    if len(files) == 1:
        write_atomically(files[0], written[0], overwrite=overwrite)
    else:
        named = {file.name: data for file, data in zip(files, written, strict=True)}
        write_together(files[0].parent, named, files[0].name)
    return files
