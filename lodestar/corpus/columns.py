"""The texts of an Arrow column, taken from its own memory."""

from typing import Any

from lodestar._util.joined import JoinedTexts
from lodestar.corpus.text import not_utf8
from lodestar.errors import import_extra


def column_texts(tables: list[Any], field: str) -> tuple[JoinedTexts, list[int]] | None:
    """The field's texts that are not empty, and which rows are null, counted from 0.

    Each table has one column. None if it is not plainly of text, or of structs that hold it.
    """
    import numpy as np

    pyarrow = import_extra("pyarrow", "parquet")
    columns = [_strings(pyarrow, table.column(0), table.schema.names[0], field) for table in tables]
    if any(column is None for column in columns):
        return None
    try:
        chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
        column = pyarrow.concat_arrays(chunks)
    except pyarrow.ArrowException:  # unlike types, or over 2 GiB
        return None
    nulls = []
    if column.null_count:
        nulls = np.flatnonzero(column.is_null().to_numpy(zero_copy_only=False)).tolist()
        column = column.drop_null()
    _, offsets, data = column.buffers()
    width = np.int32 if column.type == pyarrow.string() else np.int64
    bounds = np.frombuffer(offsets, width, len(column) + 1).astype(np.int64)
    if len(empty := np.flatnonzero(bounds[1:] == bounds[:-1])):
        bounds = np.delete(bounds, empty)
    texts = JoinedTexts(np.frombuffer(data or b"", np.uint8, bounds[-1]), bounds)
    return (texts, nulls) if _are_utf8(pyarrow, texts) else None


def value_of(cell: Any) -> Any:
    """A cell as a Python value. pyarrow does not check a file's strings as it reads them."""
    try:
        return cell.as_py()
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from None


def _are_utf8(pyarrow: Any, texts: JoinedTexts) -> bool:
    """They are checked as one string, which is several times quicker, and then their starts."""
    ends, data = pyarrow.py_buffer(texts.bounds[[0, -1]]), pyarrow.py_buffer(texts.data)
    try:
        pyarrow.LargeStringArray.from_buffers(1, ends, data).validate(full=True)
    except pyarrow.ArrowInvalid:
        return False
    return not (texts.data[texts.bounds[:-1]] >> 6 == 0b10).any()


def _strings(pyarrow: Any, column: Any, name: str, field: str) -> Any:
    """The strings that `value_at` would find in each row of the column of this name, or None."""
    kind, types = column.type, pyarrow.types
    if name != field:
        inner = field.partition(".")[2]
        names = [member.name for member in kind] if types.is_struct(kind) else []
        name = inner if inner in names else inner.partition(".")[0]
        if not inner or names.count(name) != 1:
            return None
        return _strings(pyarrow, column.flatten()[names.index(name)], name, inner)
    if kind in (pyarrow.string(), pyarrow.large_string()):
        return column
    values = kind.value_type if types.is_dictionary(kind) else kind
    if values not in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()):
        return None
    try:
        return column.cast(pyarrow.large_string())
    except pyarrow.ArrowNotImplementedError:
        return None
