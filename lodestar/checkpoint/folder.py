"""The files beside tokenizer.json, read on demand and never trusted to have the right shape."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from lodestar._util.printable import show
from lodestar.audit.findings import Unusable
from lodestar.checkpoint.sources import is_hub_id
from lodestar.errors import Refusal
from lodestar.formats.json_text import decode_text
from lodestar.loading import Located, Source

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
MODEL_CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
CHAT_TEMPLATE = "chat_template.jinja"
SENTENCEPIECE = "tokenizer.model"
TEKKEN = "tekken.json"

ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")
_KINDS = {str: "a string", bool: "true or false", int: "a whole number", dict: "an object"}


class Setting(NamedTuple):
    """A value and its place. The value is None where it is absent or of no use."""

    value: Any = None
    where: str = ""


class Folder:
    """`fetch` gives a file's bytes by name, or None. `name` is the tokenizer's own file.

    A file that cannot be read raises `Unusable`. A value of the wrong type counts as absent, and
    is noted in `doubts`.
    """

    def __init__(
        self, fetch: Callable[[str], bytes | None] = lambda _: None, name: str = TOKENIZER
    ) -> None:
        self.name = name
        self.doubts: list[Unusable] = []
        self._fetch = fetch
        self._files: dict[str, bytes | Unusable | None] = {}
        self._objects: dict[str, dict[str, Any]] = {}

    @classmethod
    def of(cls, source: Source, located: Located) -> Self:
        """The folder of a source. A file that is not called tokenizer.json stands alone."""
        name = located.file_name or TOKENIZER
        is_whole = isinstance(source, str | os.PathLike) and (
            Path(source).expanduser().is_dir() or (isinstance(source, str) and is_hub_id(source))
        )
        if is_whole or name.lower() == TOKENIZER:
            return cls(partial(_beside, located), name)
        return cls(name=name)

    def data(self, name: str) -> bytes | None:
        """A file's bytes, if it is there."""
        if name not in self._files:
            try:
                self._files[name] = self._fetch(name)
            except (OSError, Refusal) as error:
                self._files[name] = Unusable(f"{name}#", f"it cannot be read: {_cause(error)}")
        if isinstance(found := self._files[name], Unusable):
            raise found
        return found

    def text(self, name: str) -> str | None:
        """A file's text, if it is there."""
        try:
            return None if (data := self.data(name)) is None else decode_text(data)
        except Refusal as refusal:
            raise Unusable(f"{name}#", _cause(refusal)) from None

    def config(self, name: str) -> dict[str, Any]:
        """The object in a JSON file; an empty one if there is no such file."""
        if name not in self._objects:
            try:
                value = {} if (text := self.text(name)) is None else json.loads(text)
            except (ValueError, RecursionError) as error:
                raise Unusable(f"{name}#", f"it is not JSON: {error}") from None
            if not isinstance(value, dict):
                raise Unusable(f"{name}#", f"it holds {show(value)}, not an object")
            self._objects[name] = value
        return self._objects[name]

    def setting(self, key: str, kind: type, *names: str) -> Setting:
        """The value of a key in the first of these files that sets it."""
        found = self.raw(key, *names)
        if found.value is None or type(found.value) is kind:
            return found
        return self._doubt(found, _KINDS[kind])

    def raw(self, key: str, *names: str) -> Setting:
        """`setting`, whatever the value's type."""
        for name in names:
            config = self.config(name)
            if config.get(key) is not None:
                return Setting(config[key], f"{name}#/{key}")
            inner = config.get("text_config") if name == MODEL_CONFIG else None
            if isinstance(inner, dict) and inner.get(key) is not None:
                return Setting(inner[key], f"{name}#/text_config/{key}")
        return Setting(None, f"{names[0]}#/{key}")

    def named(self, role: str) -> Setting:
        """The text of the token that the configs name for a role, such as "eos"."""
        found = self.raw(f"{role}_token", TOKENIZER_CONFIG, SPECIAL_TOKENS)
        return found if found.value is None else self.content(found)

    def content(self, token: Setting) -> Setting:
        """The text of a token that is written as a string or as an object with `content`."""
        text = token.value.get("content") if isinstance(token.value, dict) else token.value
        if not isinstance(text, str):
            return self._doubt(token, "a token")
        return Setting(text or None, token.where)

    def declared(self, role: str) -> Setting:
        """The list of ids that generation uses for a role."""
        found = self.raw(f"{role}_token_id", GENERATION_CONFIG, MODEL_CONFIG)
        if found.value is None:
            return found
        ids = found.value if isinstance(found.value, list) else [found.value]
        if any(type(each) is not int for each in ids):
            return self._doubt(found, "an id or a list of ids")
        return Setting(ids or None, found.where)

    def vocab_size(self) -> Setting:
        """How many rows the model's embeddings have."""
        return self.setting("vocab_size", int, MODEL_CONFIG)

    def tokenizer_class(self) -> Setting:
        """The class that AutoTokenizer builds, less a final "Fast"."""
        name, where = self.setting("tokenizer_class", str, TOKENIZER_CONFIG, MODEL_CONFIG)
        return Setting(name and name.removesuffix("Fast"), where)

    def _doubt(self, found: Setting, wanted: str) -> Setting:
        self.doubts.append(Unusable(found.where, f"it is {show(found.value)}, not {wanted}"))
        return Setting(None, found.where)


def _beside(located: Located, name: str) -> bytes | None:
    if found := located.beside(name):
        return found.data
    if located.folder and os.path.lexists(located.folder / name):
        raise OSError("it is not a regular file")
    return None


def _cause(error: OSError | Refusal) -> str:
    cause = error.reason if isinstance(error, Refusal) else error.strerror or str(error)
    return cause.rstrip(".")
