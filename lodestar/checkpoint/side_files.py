"""The configs and chat templates beside a tokenizer, as one frozen value."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from lodestar._util.failed_downloads import failed_download
from lodestar._util.frozen import Frozen
from lodestar._util.lazy import lazy
from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.json_text import decode_text

TOKENIZER = "tokenizer.json"
TOKENIZER_MODEL = "tokenizer.model"
TEKKEN = "tekken.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
MODEL_CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
PROCESSOR_CONFIG = "processor_config.json"
CHAT_TEMPLATE = "chat_template.jinja"
CHAT_TEMPLATE_JSON = "chat_template.json"
TEMPLATE_FOLDER = "additional_chat_templates"
CONFIGS = (
    TOKENIZER_CONFIG,
    SPECIAL_TOKENS,
    ADDED_TOKENS,
    MODEL_CONFIG,
    GENERATION_CONFIG,
    PROCESSOR_CONFIG,
    CHAT_TEMPLATE_JSON,
    "preprocessor_config.json",
    "video_preprocessor_config.json",
    "normalizer.json",
)
ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")

_KINDS = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    dict: "an object",
    list: "a list",
}


def is_side_file(name: str) -> bool:
    """Whether a file of a checkpoint, named from its root, is a config or a chat template."""
    folder, _, file = name.rpartition("/")
    if folder:
        return folder == TEMPLATE_FOLDER and file.endswith(".jinja")
    return name in CONFIGS or name == CHAT_TEMPLATE


class Setting(NamedTuple):
    """A value, or None if it is absent, and its place: a file's name, `#` and a JSON pointer."""

    value: Any = None
    where: str = ""

    def at(self, key: str | int) -> "Setting":
        """An entry of this object or list."""
        return Setting(self.value[key], self.where + pointer(key))

    def entries(self) -> Iterator[tuple[Any, "Setting"]]:
        """Each key or index of this object or list, with its entry."""
        keys = range(len(self.value)) if isinstance(self.value, list) else self.value or ()
        return ((key, self.at(key)) for key in keys)

    def of_kind(self, kind: type) -> "Setting":
        """Itself, once it is known to be absent or of this type."""
        if self.value is None or type(self.value) is kind:
            return self
        raise self.wrong(_KINDS[kind])

    def content(self) -> "Setting":
        """The text of a token that is written as a string or as an object with `content`."""
        text = self.value.get("content") if isinstance(self.value, dict) else self.value
        if self.value is not None and not isinstance(text, str):
            raise self.wrong("a token")
        return Setting(text or None, self.where)

    def wrong(self, wanted: str) -> Refusal:
        """The refusal of a value that is not what it should be."""
        return self.refusal(f"it is {show(self.value)}, not {wanted}. Correct it.")

    def refusal(self, reason: str, rule: str = "config-invalid") -> Refusal:
        """A refusal at this place."""
        name, _, where = self.where.partition("#")
        return Refusal(rule, where, reason, name)


class SideFiles(Frozen):
    """Each file's bytes or, as a string, why they could not be read.

    A file is parsed when it is asked for, and a damaged one raises a `Refusal` only then.
    """

    files: tuple[tuple[str, bytes | str], ...] = ()

    @classmethod
    def of(cls, files: Mapping[str, bytes | str]) -> Self:
        """The side files among these."""
        return cls(tuple(sorted(each for each in files.items() if is_side_file(each[0]))))

    @classmethod
    def stating(cls, roles: Mapping[str, str], templates: Mapping[str, str]) -> Self:
        """The side files that name these tokens by role, and hold these templates by name."""
        config: dict[str, Any] = {f"{role}_token": token for role, token in roles.items()}
        if templates.keys() == {"default"}:
            config["chat_template"] = templates["default"]
        elif templates:
            config["chat_template"] = [{"name": n, "template": t} for n, t in templates.items()]
        return cls.of({TOKENIZER_CONFIG: json.dumps(config, indent=2).encode()} if config else {})

    @property
    def names(self) -> tuple[str, ...]:
        """The files that are there, damaged or not."""
        return tuple(self._by_name)

    def data(self, name: str) -> bytes | None:
        """A file's bytes, if it is there."""
        if isinstance(found := self._by_name.get(name), str):
            raise Refusal("config-invalid", "", f"it cannot be read: {found}.", name)
        return found

    def text(self, name: str) -> str | None:
        """A file's text, if it is there."""
        if (data := self.data(name)) is None:
            return None
        if cause := failed_download(data):
            raise Refusal("config-invalid", "", f"{cause}.", name)
        try:
            return decode_text(data)
        except Refusal as refusal:
            raise Refusal("config-invalid", "", refusal.reason, name) from None

    def config(self, name: str) -> dict[str, Any]:
        """The object in a JSON file, or an empty one if there is no such file. Do not change it."""
        if name not in self._parsed:
            text = self.text(name)
            try:
                value = {} if text is None else json.loads(text)
            except (ValueError, RecursionError) as error:
                reason = f"it is not JSON ({error}), and may be cut short. Download it again."
                raise Refusal("config-invalid", "", reason, name) from None
            if not isinstance(value, dict):
                raise Setting(value, f"{name}#").wrong("an object")
            self._parsed[name] = value
        return self._parsed[name]

    def raw(self, key: str, *names: str) -> Setting:
        """The value of a key in the first of these files that sets it to anything but null."""
        for name in names:
            config = self.config(name)
            if config.get(key) is not None:
                return Setting(config, f"{name}#").at(key)
            inner = config.get("text_config") if name == MODEL_CONFIG else None
            if isinstance(inner, dict) and inner.get(key) is not None:
                return Setting(inner, f"{name}#/text_config").at(key)
        return Setting(None, f"{names[0]}#{pointer(key)}")

    def setting(self, key: str, kind: type, *names: str) -> Setting:
        """`raw`, for a value that must be of this type."""
        return self.raw(key, *names).of_kind(kind)

    def stated(self, key: str) -> Setting | None:
        """What the tokenizer's configs say of a key, be it null, in transformers' precedence.

        special_tokens_map.json comes first, unless tokenizer_config.json lists the added tokens.
        """
        is_current = "added_tokens_decoder" in self.config(TOKENIZER_CONFIG)
        for name in (TOKENIZER_CONFIG,) if is_current else (SPECIAL_TOKENS, TOKENIZER_CONFIG):
            if key in (config := self.config(name)):
                return Setting(config, f"{name}#").at(key)
        return None

    def named(self, role: str) -> Setting:
        """The text of the token that the configs name for a role, such as "eos"."""
        key = f"{role}_token"
        return (self.stated(key) or self.raw(key, TOKENIZER_CONFIG, SPECIAL_TOKENS)).content()

    def declared(self, role: str) -> Setting:
        """The list of ids that generation uses for a role."""
        found = self.raw(f"{role}_token_id", GENERATION_CONFIG, MODEL_CONFIG)
        if found.value is None:
            return found
        ids = found.value if isinstance(found.value, list) else [found.value]
        if any(type(each) is not int for each in ids):
            raise found.wrong("an id or a list of ids")
        return Setting(ids or None, found.where)

    def vocab_size(self) -> Setting:
        """How many rows the model's embeddings have."""
        return self.setting("vocab_size", int, MODEL_CONFIG)

    def tokenizer_class(self) -> Setting:
        """The class that the configs name, less a final "Fast"."""
        name, where = self.setting("tokenizer_class", str, TOKENIZER_CONFIG, MODEL_CONFIG)
        return Setting(name and name.removesuffix("Fast"), where)

    def chat_templates(self) -> dict[str, Setting]:
        """Each chat template by its name; the main one is called "default".

        As in transformers, .jinja files hide the configs' templates, and the tokenizer's config
        hides a processor's.
        """
        found = {}
        for file in self.names:
            if file.endswith(".jinja"):
                name = "default" if file == CHAT_TEMPLATE else file.partition("/")[2][:-6]
                text = (self.text(file) or "").replace("\r\n", "\n").replace("\r", "\n")
                found[name] = Setting(text, f"{file}#")
        configs = TOKENIZER_CONFIG, PROCESSOR_CONFIG, CHAT_TEMPLATE_JSON
        return found or dict(_templates(self.raw("chat_template", *configs)))

    @lazy
    def _by_name(self) -> dict[str, bytes | str]:
        return dict(self.files)

    @lazy
    def _parsed(self) -> dict[str, dict[str, Any]]:
        return {}

    def __reduce__(self) -> tuple[type[Self], tuple[object]]:
        return type(self), (self.files,)

    def __repr__(self) -> str:
        return f"SideFiles({', '.join(self.names)})"


def _templates(stated: Setting) -> Iterator[tuple[str, Setting]]:
    """One template, an object of them by name, or a list of `name` and `template`."""
    if isinstance(stated.value, str):
        yield "default", stated
        return
    if not isinstance(stated.value, dict | list | None):
        raise stated.wrong("a template or a list of named templates")
    for name, entry in stated.entries():
        if isinstance(entry.value, dict) and entry.value.keys() >= {"name", "template"}:
            name, entry = entry.value["name"], entry.at("template")
        if not (isinstance(name, str) and isinstance(entry.value, str)):
            raise entry.wrong("a template with its name")
        yield name, entry
