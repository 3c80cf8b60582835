"""A checkpoint's side files while they are changed to go with another vocabulary."""

import copy
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from lodestar._util.printable import quoted
from lodestar.checkpoint.class_options import LISTED
from lodestar.checkpoint.families import family_of
from lodestar.checkpoint.renumbering import Held, Renumbering, configs_with_ids, held_ids
from lodestar.checkpoint.side_files import (
    ADDED_TOKENS,
    SPECIAL_TOKENS,
    TOKENIZER_CONFIG,
    Setting,
    SideFiles,
)
from lodestar.errors import Refusal
from lodestar.spec import AddedToken, Spec
from lodestar.spec.pipeline import ADDED_FLAGS, id_bound, token_ids

# Their keys are words, and no settings.
_WORD_LISTS = (ADDED_TOKENS, "normalizer.json")


class Configs:
    """Copies of the side files. Those that are left alone are written as they were."""

    def __init__(self, side_files: SideFiles) -> None:
        self._given = side_files
        names = [name for name in side_files.names if name.endswith(".json")]
        try:
            self.objects = {name: copy.deepcopy(side_files.config(name)) for name in names}
        except RecursionError:
            raise Refusal("config-invalid", "", "a config is nested too deeply.") from None
        others = [name for name in side_files.names if name not in names]
        self.templates = {name: side_files.data(name) or b"" for name in others}

    def put(self, name: str, key: str, value: object) -> None:
        """Set a key, in a new file if need be."""
        self.objects.setdefault(name, {})[key] = value

    def named_ids(self, spec: Spec) -> set[int]:
        """The ids that the configs hold, as numbers or by name, and those that have a role."""
        ids, bound = token_ids(spec), id_bound(spec)
        held = (each for config in self.settings(bound) for each in held_ids(config, bound))
        numbers = {each.number.value for each in held if each.holder is not None}
        family = family_of(self._given)
        names = {*self.token_names(), *(family.roles.values() if family else ())}
        names.update(token for _, token in spec.roles)
        return numbers | {ids[name] for name in names if name in ids}

    def settings(self, bound: int) -> Iterator[Setting]:
        """Each config whose numbers may be ids of the vocabulary whose ids lie below `bound`."""
        configs = {name: each for name, each in self.objects.items() if name not in _WORD_LISTS}
        return configs_with_ids(configs, bound)

    def renumber(
        self, change: Renumbering, instead: Callable[[Held], int | None] = lambda _: None
    ) -> list[str]:
        """Rewrite every id and `vocab_size`, and say what a model then needs."""
        notes = []
        for config in self.settings(change.old_bound):
            change.apply(config, instead)
            if sizes := change.resize(config):
                notes = ["vocab_size goes from {:,} to {:,}: resize the embeddings.".format(*sizes)]
        return notes

    def token_names(self) -> set[str]:
        """The tokens that the configs give a role or list as added."""
        found: set[str] = set()

        def note(name: str) -> str:
            found.add(name)
            return name

        self.rename(note)
        return found

    def rename(self, change: Callable[[str], str | None]) -> None:
        """Give each token that the configs name another text; or, for None, leave it out."""
        for name in (TOKENIZER_CONFIG, SPECIAL_TOKENS):
            config = self.objects.get(name, {})
            for key, value in list(config.items()):
                if value is not None and key.endswith(("_token", "_tokens", LISTED)):
                    config[key] = _renamed(value, change)
                    if config[key] is None:
                        del config[key]
        if listed := self.objects.get(ADDED_TOKENS):
            entries = ((change(text), at) for text, at in listed.items())
            self.objects[ADDED_TOKENS] = {text: at for text, at in entries if text is not None}

    def list_added(self, spec: Spec, restated: Collection[AddedToken]) -> None:
        """Give the lists of added tokens the spec's ids, and the flags of the `restated` ones."""
        ids, config = token_ids(spec), self.objects.get(TOKENIZER_CONFIG, {})
        if isinstance(config.get(LISTED), dict):
            entries = Setting(config, f"{TOKENIZER_CONFIG}#").at(LISTED).entries()
            moved = {str(ids.get(e.content().value, key)): e.value for key, e in entries}
            for token in restated:
                moved[str(token.id)] = {
                    key: getattr(token, key) for key in ("content", *ADDED_FLAGS)
                }
            config[LISTED] = moved
        if (listed := self.objects.get(ADDED_TOKENS)) is not None:
            listed |= {text: ids[text] for text in listed if text in ids}
            listed |= {t.content: t.id for t in restated if t.content not in spec.model.vocab}

    def refuse_templates_with(self, lost: Collection[str], but: Collection[str] = ()) -> None:
        """A chat template that writes a token which is gone would spell it in pieces."""
        for name, template in self.side_files().chat_templates().items() if lost else ():
            token = next((each for each in sorted(lost) if each in template.value), None)
            if token and name not in but:
                raise template.refusal(
                    f"the chat template writes {quoted(token)}, which the new tokenizer lacks. "
                    "Change the template first, or write to another folder."
                )

    def files(self) -> dict[str, bytes]:
        """By name, the bytes to write."""
        return self.templates | {name: self._bytes(name) for name in self.objects}

    def side_files(self) -> SideFiles:
        """The files as they stand."""
        return SideFiles.of(self.files())

    def _bytes(self, name: str) -> bytes:
        value = self.objects[name]
        if (given := self._given.data(name)) and value == self._given.config(name):
            return given
        text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
        return text.encode(errors="backslashreplace")


def _renamed(value: Any, change: Callable[[str], str | None]) -> Any:
    """A token, or a list or an object of them, less those that `change` leaves out."""
    if isinstance(value, str):
        return value and change(value)
    if isinstance(value, list):
        return [new for each in value if (new := _renamed(each, change)) is not None]
    if isinstance(value, Mapping) and "content" in value:
        content = _renamed(value["content"], change)
        return None if content is None else {**value, "content": content}
    if isinstance(value, Mapping):
        pairs = ((key, _renamed(each, change)) for key, each in value.items())
        return {key: new for key, new in pairs if new is not None}
    return value
