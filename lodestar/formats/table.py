"""The one table of formats. A new format is a module beside this one, and a row here.

A format's modules are imported on first use.
"""

import re
from collections.abc import Callable, Mapping
from importlib import import_module
from io import BufferedReader
from pathlib import PurePath
from typing import Any

from lodestar._util.frozen import Frozen, field
from lodestar.errors import Refusal
from lodestar.formats.interface import File, Input, Writing
from lodestar.formats.json_text import parse_json
from lodestar.formats.tokenizer_json.migration import in_fitting_version
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.spec import Spec

_START = rb"(?:\xef\xbb\xbf)?\s*"
_JSON = _START + rb'\{\s*"[^"\n]+"\s*:'
_TEKKEN_START = rb'\{\s*"config":\s*\{\s*"pattern":\s*"(?:[^"\\]|\\.)*+",\s*"num_vocab_tokens":'
_MODEL_BLOCK = rb'"model"\s*:\s*[\[{]'
_VOCAB_BLOCK = rb'"vocab"\s*:\s*[\[{]'
_BASE64 = _START + rb"[A-Za-z0-9+/]{2,}={0,2}[ \t]+"


class FileFormat(Frozen, kw_only=True):
    """How a format is recognised, what it needs beside it, and where its code is."""

    name: str
    reader: str
    """The module with its `read(Input)`."""
    writer: str = ""
    """The module with its `write(Spec, Writing)`, if it is written."""
    extension: str
    file_names: tuple[str, ...] = ()
    """What a checkpoint calls it. With none, a folder is searched for its extension."""
    start: bytes | None = None
    """A pattern for its first bytes. With none, only a named file is recognised, and no bytes."""
    layout: Callable[[Mapping[str, Any]], bool] | None = None
    """For a kind of JSON, whether an object with no model is laid out as it is."""
    halves: Mapping[str, str] = field(default_factory=dict)
    """For a format of two files, how the first's name ends, and then the second's."""
    takes_recipe: bool = False
    """Whether it needs a recipe, which is looked for beside it and written with it."""
    takes_pattern: bool = False
    """Whether, needing no recipe, it has a use for the caller's pattern."""
    has_config: bool = False
    """Whether its reader's `stated_config(File, Limits)` gives token roles and chat templates."""
    has_head: bool = False
    """Whether only the start of a file is read, by its reader's `head(file, Limits)`."""

    def partner_of(self, file_name: str) -> str | None:
        """The name of the other half, with the same prefix, if this names one of two files."""
        for pair in self.halves.items():
            for ending, other in (pair, pair[::-1]):
                if file_name.lower().endswith(ending):
                    return file_name[: -len(ending)] + other
        return None

    def read(self, given: Input) -> Document | Spec:
        """A Spec that the rules are still to check, or a tokenizer.json still to be read."""
        found: Document | Spec = _module(self.reader).read(given)
        return in_fitting_version(found) if isinstance(found, Spec) else found

    def write(self, spec: Spec, writing: Writing) -> tuple[bytes, ...]:
        """The file, then its recipe if it takes one; or a Refusal if it cannot keep the ids."""
        return tuple(_module(self.writer).write(spec, writing))

    def config(self, file: File, limits: Limits) -> dict[str, Any]:
        """The token roles and chat templates in the file, as tokenizer_config.json has them."""
        return _module(self.reader).stated_config(file, limits) if self.has_config else {}


def _module(name: str) -> Any:
    return import_module(f"lodestar.formats.{name}")


# A folder is searched in this order. Of rows that share an extension, the first is meant by it.
FORMATS = (
    TOKENIZER_JSON := FileFormat(
        name="tokenizer.json",
        reader="tokenizer_json.reader",
        writer="tokenizer_json.writer",
        extension=".json",
        file_names=("tokenizer.json",),
    ),
    _TEKKEN := FileFormat(
        name="tekken",
        reader="tekken",
        extension=".json",
        file_names=("tekken.json",),
        layout=lambda root: (
            isinstance(root.get("config"), dict) and "vocab" in root and "alphabet" not in root
        ),
    ),
    FileFormat(
        name="sentencepiece",
        reader="sentencepiece.reader",
        extension=".model",
        file_names=("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model"),
        # The first piece of a ModelProto: its length, its text, and the tag of its score or type.
        start=rb"(?s)\n.{1,2}\n.{2,130}?[\x15\x18]",
    ),
    _VOCAB_JSON := FileFormat(
        name="vocab.json",
        reader="vocab_json",
        extension=".json",
        file_names=("vocab.json",),
        layout=lambda root: not isinstance(root.get("vocab"), dict | list),
        halves={"vocab.json": "merges.txt", "encoder.json": "vocab.bpe"},
        takes_recipe=True,
    ),
    _VOCAB_TXT := FileFormat(
        name="vocab.txt",
        reader="vocab_txt",
        writer="vocab_txt",
        extension=".txt",
        file_names=("vocab.txt",),
        takes_recipe=True,
    ),
    FileFormat(
        name="gguf",
        reader="gguf.reader",
        extension=".gguf",
        start=b"GGUF",
        takes_pattern=True,
        has_config=True,
        has_head=True,
    ),
    FileFormat(
        name="tiktoken",
        reader="ranks",
        writer="ranks",
        extension=".tiktoken",
        file_names=("tiktoken.model",),
        start=_BASE64 + rb"\d+[ \t]*(?:\r?\n|\Z)",
        takes_recipe=True,
    ),
    FileFormat(
        name="spm",
        reader="spm_text",
        writer="spm_text",
        extension=".spm",
        start=_BASE64 + rb"-?\d[\d.eE+-]*(?:[ \t]+\d)?[ \t]*(?:\r?\n|\Z)",
        takes_recipe=True,
    ),
    FileFormat(
        name="akuru",
        reader="akuru",
        writer="akuru",
        extension=".json",
        layout=lambda root: (
            isinstance(root.get("vocab"), dict) and ("merges" in root or "pretokenizer" in root)
        ),
    ),
    FileFormat(
        name="occam",
        reader="occam",
        writer="occam",
        extension=".json",
        layout=lambda root: (
            isinstance(root.get("alphabet"), list | str) and isinstance(root.get("vocab"), list)
        ),
    ),
)

FILE_NAMES = tuple(name for row in FORMATS for name in row.file_names)
"""What is looked for in a folder or on the hub, in order of preference."""
PARTNER_NAMES = tuple(
    filter(None, (row.partner_of(name) for row in FORMATS for name in row.file_names))
)
"""The second files that go with those."""
LONE_EXTENSIONS = tuple(
    dict.fromkeys(
        row.extension for row in FORMATS if row.start or not (row.file_names or row.layout)
    )
)
"""Failing those names, a checkpoint's one file of such a kind."""
EXTENSIONS = (
    *dict.fromkeys(
        PurePath(f"_{name}").suffix
        for row in FORMATS
        for name in (row.extension, *row.halves.values())
    ),
    ".gz",
)
"""A string that ends in one of these is a path, and no hub id."""
WRITTEN = {row.name: row for row in FORMATS if row.writer}
"""The formats that can be written, by name."""
WRITTEN_EXTENSIONS = tuple(dict.fromkeys(row.extension for row in WRITTEN.values()))


def identify(file: File, limits: Limits, *, has_recipe: bool = False) -> FileFormat:
    """What the content looks like; failing that, what the name says; failing that, JSON."""
    if re.match(_TEKKEN_START, file.data):  # Its reader is quicker than a parse.
        return _TEKKEN
    is_json = re.match(_JSON, file.data)
    if is_json and not re.search(_MODEL_BLOCK, file.data):
        return _kind_of_json(file, limits)
    if is_json:
        return TOKENIZER_JSON
    name = file.file_name.lower()
    extension = PurePath(name.removesuffix(".gz")).suffix
    claiming = [
        row
        for row in FORMATS
        if (row.start and re.match(row.start, file.data))
        or name.endswith(tuple(row.halves.values()))
    ]
    unnamed = _VOCAB_TXT if has_recipe and not name else TOKENIZER_JSON
    named = (row for row in claiming or FORMATS if row.extension == extension)
    return next(named, claiming[0] if claiming else unnamed)


def _kind_of_json(file: File, limits: Limits) -> FileFormat:
    is_closed = file.data[-64:].rstrip().endswith(b"}")
    if (
        is_closed
        and _VOCAB_JSON.partner_of(file.file_name)
        and not re.search(_VOCAB_BLOCK, file.data)
    ):
        return _VOCAB_JSON  # No other layout can fit, and its reader is quicker than a parse.
    try:
        root, _ = file.json(limits)
    except Refusal as refusal:  # The reader names the fault.
        return (
            _TEKKEN
            if refusal.rule == "not-json" and _is_lax_tekken(file, limits)
            else TOKENIZER_JSON
        )
    for row in FORMATS:
        is_named = not row.halves or file.file_name.lower().endswith(tuple(row.halves))
        if row.layout and is_named and row.layout(root):
            return row
    return TOKENIZER_JSON


def _is_lax_tekken(file: File, limits: Limits) -> bool:
    assert _TEKKEN.layout is not None
    try:
        return _TEKKEN.layout(parse_json(file.data, limits, as_python=True)[0])
    except Refusal:
        return False


def head(file: BufferedReader, limits: Limits) -> bytes | None:
    """All that is needed of an open file, if its format has more, such as a model's weights."""
    for row in FORMATS:
        if row.has_head and row.start and re.match(row.start, file.peek()):
            start: bytes = _module(row.reader).head(file, limits)
            return start
    return None
