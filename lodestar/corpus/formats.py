"""Telling what a corpus file holds, from its name and its first bytes."""

import importlib
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import IO, Any, NamedTuple

from lodestar._util.failed_downloads import failed_download
from lodestar.corpus.delimited import find_header, rows_of
from lodestar.corpus.json_values import LONGEST_ATOM, json_line, value_at
from lodestar.corpus.records import DEFAULT_FIELD
from lodestar.errors import import_extra

RECORD_FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "arrow")
FORMATS = ("text", *RECORD_FORMATS)
ARCHIVES = ("tar", "zip")
BINARY = "binary"

BY_SUFFIX = {f".{name}": name for name in RECORD_FORMATS}
BY_SUFFIX |= {".ndjson": "jsonl", ".jl": "jsonl", ".jsonlines": "jsonl", ".feather": "arrow"}
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
PROSE_SUFFIXES = (".txt", ".text", ".md", ".rst")

HEAD_BYTES = 1 << 16
_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_CONTAINER = re.compile(
    rb"(?P<parquet>PAR1[\x15\x19])|(?P<arrow>ARROW1\0\0|\xff{4}..\0\0)"
    rb"|(?P<zip>PK\x03\x04|PK\x05\x06)|(?P<tar>.{257}ustar[\0 ])",
    re.DOTALL,
)
# Files that can begin with a long stretch of printable bytes, or that users take for text.
_NOT_TEXT = {
    "a PDF": rb"%PDF-\d",
    "an RTF document": rb"\{\\rtf1",
    "an office document or a workbook": (
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(?:mimetype|.*?\[Content_Types\]\.xml|xl/|word/)"
    ),
    "a web archive (WARC)": rb"WARC/[01]\.\d+\r?\n",
    "an SQLite database": rb"SQLite format 3\0",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,8}\0",
    "a 7z, RAR or LZ4 archive": rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18",
}
_WIDE = re.compile(rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|\0?(?:[\t\n\r -~]\0){4}")
_CONTROLS = bytes([*range(8), *range(14, 26), *range(28, 32)])
_OPENS_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*\{\s*"|\[\s*["\[])')
_CUT_STRING = re.compile(r'\s*"(?:[^"\\\0]|\\[^\0])*+(?:\\|"\s*)?\0')
_QUOTED_ROW = re.compile(r'^"(?:[^"]|"")*+"$', re.MULTILINE)
_COLUMN_NAMES = re.compile(r'"?\w*"?(?:([,;\t])"?[A-Za-z_][\w.]*"?)+\n')


class Opened(NamedTuple):
    """A file's decompressed content, still unread, and a copy of how it begins."""

    stream: IO[bytes]
    head: bytes


class Unseekable(io.RawIOBase):
    """A stream that is only read forwards, after some bytes that were taken from it."""

    def __init__(self, stream: IO[bytes], taken: bytes = b"") -> None:
        self._stream = stream
        self._taken = io.BytesIO(taken)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._taken.read(len(buffer)) or self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def decompressed(stored: IO[bytes]) -> Iterator[Opened]:
    """What a stream holds. It must be buffered, and at its start if it can seek."""
    opened = _peeked(stored, stored.seekable())
    with ExitStack() as stack:
        for _ in range(2):  # A download is at times compressed once more on its way.
            if codec := _COMPRESSION.match(opened.head):
                content = stack.enter_context(_codec(str(codec.lastgroup)).open(opened.stream))
                opened = _peeked(content, stored.seekable())
        yield opened


def is_compressed(stored_head: bytes) -> bool:
    """Whether a file that begins so must be read from its start."""
    return bool(_COMPRESSION.match(stored_head))


def _peeked(stream: IO[bytes], can_seek: bool) -> Opened:
    head = stream.read(HEAD_BYTES)
    if not can_seek:
        return Opened(io.BufferedReader(Unseekable(stream, head)), head)
    stream.seek(0)
    return Opened(stream, head)


def _codec(name: str) -> Any:
    if name != "zstd":
        return importlib.import_module(name)
    module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    return import_extra(module, "zstd")


@lru_cache(maxsize=8)  # Each rule about a file asks for it.
def suffix_of(name: str) -> str:
    """The extension that speaks of the content: ".jsonl" for "a.JSONL.00.gz"."""
    suffixes = [s for s in PurePath(name.lower()).suffixes if s not in COMPRESSED_SUFFIXES]
    return next((s for s in reversed(suffixes) if re.fullmatch(r"\.[a-z][a-z0-9+]*", s)), "")


def not_text(name: str, head: bytes) -> str | None:
    """What the file is, if it is of no use as a corpus."""
    for kind, signature in _NOT_TEXT.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    if _CONTAINER.match(head) or _WIDE.match(head):
        return None
    controls = len(head) - len(head.translate(None, _CONTROLS))
    is_excused = suffix_of(name) in (*PROSE_SUFFIXES, *BY_SUFFIX) and _is_utf8(head)
    return "a binary file" if 50 * controls > len(head) and not is_excused else None


def is_xml(name: str, head: bytes) -> bool:
    """Whether a file is markup around its documents, as a Wikipedia dump is."""
    opening = "<" if suffix_of(name) == ".xml" else "<?xml "
    return start_of(head).lstrip().startswith(opening)


def _is_utf8(head: bytes) -> bool:
    return "\ufffd" not in head.decode(errors="replace")[:-1]


def identify(name: str, head: bytes, field: str | None, stated: str | None) -> str:
    """One of `FORMATS` or `ARCHIVES`, or `BINARY`. `stated` is the format that the user gave."""
    if not_text(name, head) and not (stated == "text" and _is_utf8(head)):
        return BINARY
    if container := _CONTAINER.match(head):
        return str(container.lastgroup)
    if _WIDE.match(head):
        raise ValueError("the file is UTF-16 or UTF-32. Save it as UTF-8")
    suffix, start = suffix_of(name), start_of(head)
    format = stated or BY_SUFFIX.get(suffix) or _by_content(suffix, start, field)
    if cause := failed_download(head[:64], may_be_markup=format == "text"):
        raise ValueError(cause)
    if format == "jsonl" and _are_strings(start):
        return "json"  # Only where every line is a string is one no bad record.
    shown = _json_layout(start, field)
    is_misnamed = shown and not stated and start.lstrip("[ \n").startswith("{")
    return shown if shown and (format in ("json", "jsonl") or is_misnamed) else format


def start_of(head: bytes) -> str:
    """A file's first bytes as text. It ends in "\\0" if the file goes on."""
    text = io.TextIOWrapper(io.BytesIO(head), "utf-8-sig", "replace").read()
    return text + "\0" * (len(head) == HEAD_BYTES)


def _by_content(suffix: str, start: str, field: str | None) -> str:
    if layout := _json_layout(start, field):
        return layout
    is_bare = suffix in ("", ".dat", ".data", ".tab")
    kind = _kind_of_lines(start)
    are_quoted = is_bare and (kind is str or _are_strings(start))
    if kind is dict or (is_bare and kind is list) or (are_quoted and "\\" in start):
        return "jsonl"
    if _is_table(start, field, is_bare, suffix in PROSE_SUFFIXES):
        return "csv"
    if are_quoted and ("\n" in start.strip() or start.endswith("\0")):
        raise ValueError(
            "each line is in quotes, so the file may be JSONL of strings or lines of dialogue. "
            "Say which, with --format jsonl or --format text (format=)"
        )
    return "text"


def _are_strings(start: str) -> bool:
    """Whether each of the first lines is a JSON string, as far as it is seen."""
    lines = [line for line in start.split("\n", 100)[:100] if line.strip(" \t\0")]
    return bool(lines) and all(
        _CUT_STRING.fullmatch(line) or isinstance(_value_on(line), str) for line in lines
    )


def _kind_of_lines(start: str) -> type | None:
    """The one type of the JSON values on all lines but the first, which may be damaged."""
    lines = [line for line in start.split("\n", 100)[1:100] if line.strip() and "\0" not in line]
    if len(lines) < 2 or (first := _value_on(lines[0])) is None:
        return None
    return type(first) if all(type(_value_on(line)) is type(first) for line in lines) else None


def _json_layout(start: str, field: str | None) -> str | None:
    """JSONL or JSON, if the text is plainly that and does not merely open like it."""
    if not _OPENS_JSON.match(start):
        return None
    lines = [line for line in start.split("\n", 100) if line.strip()][:3]
    records = [_value_on(line) for line in lines]
    if isinstance(records[0], dict):
        rest_agrees = not lines[1:] or dict in map(type, records[1:]) or lines[1].endswith("\0")
        return "jsonl" if rest_agrees or _holds(records[0], field) else None
    try:
        json.loads(start)
    except json.JSONDecodeError as error:
        is_sound = start.endswith("\0") and error.pos >= len(start) - LONGEST_ATOM
        is_row = error.msg == "Extra data" and re.match(r'\s*\{\s*"', start[error.pos :])
        if not (is_sound or is_row):
            return None
    except RecursionError:
        return None
    is_one_long_line = len(lines) == 1 and start.lstrip().startswith("{")
    return "jsonl" if is_one_long_line else "json"


def _value_on(line: str) -> object:
    try:
        return json_line(line.encode())
    except ValueError:
        return None


def _holds(record: object, field: str | None) -> bool:
    try:
        return isinstance(value_at(record, field or DEFAULT_FIELD), str)
    except ValueError:
        return False


def shows_documents(format: str, head: bytes, field: str | None) -> bool:
    """Whether a file of records seems to hold documents, and not settings or numbers."""
    if format.startswith("json"):
        start = start_of(head).lstrip("[ \t\n")
        try:
            first, _ = json.JSONDecoder().raw_decode(start)
        except (ValueError, RecursionError):
            key = re.escape((field or DEFAULT_FIELD).partition(".")[0])
            return start.endswith("\0") and bool(re.match(rf'"|\{{[^{{\[]*"{key}"\s*:', start))
        return isinstance(first, str) or _holds(first, field)
    if format in ("csv", "tsv"):
        try:
            find_header(start_of(head), field or DEFAULT_FIELD, ",")
        except ValueError:
            return False
    return format in RECORD_FORMATS


def _is_table(start: str, field: str | None, is_bare: bool, is_prose: bool) -> bool:
    """Whether a file whose name says nothing has a header, and rows as wide as that.

    Prose and code hold commas too, so under their names the header must show the field.
    """
    names = _COLUMN_NAMES.match(start)
    if not (names or is_bare or field is not None):
        return False
    try:
        header = find_header(start, field or DEFAULT_FIELD, ",")
    except ValueError:
        if not (names and is_bare):
            return False
        delimiter, skipped = names[1], 0
    else:
        if field is not None and (header.width > 1 or not is_prose):
            return True
        if not names:  # With one column, only quotes tell a table from a list of words.
            return is_bare and header.width == header.rows == 1 and bool(_QUOTED_ROW.search(start))
        delimiter, skipped = names[1], header.rows - 1
    rows = rows_of(start.rpartition("\n")[0], delimiter=delimiter)
    widths = [len(row) for row in islice(filter(None, rows), skipped, 20)]
    if start.endswith("\0"):  # The last row may be cut short.
        return len(set(widths[:-1])) <= 1
    return len(widths) > 1 and len(set(widths)) == 1
