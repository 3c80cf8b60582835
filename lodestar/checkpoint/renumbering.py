"""The files beside the tokenizer, kept in step with its ids."""

import copy
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from lodestar.audit.findings import Unusable
from lodestar.checkpoint.folder import (
    CHAT_TEMPLATE,
    GENERATION_CONFIG,
    MODEL_CONFIG,
    SENTENCEPIECE,
    SPECIAL_TOKENS,
    TEKKEN,
    TOKENIZER_CONFIG,
    Folder,
)
from lodestar.spec import Spec
from lodestar.spec.views import id_bound, token_ids

_ADDED_TOKENS = "added_tokens.json"
EDITED = (TOKENIZER_CONFIG, SPECIAL_TOKENS, MODEL_CONFIG, GENERATION_CONFIG, _ADDED_TOKENS)
COPIED = (
    CHAT_TEMPLATE,
    "chat_template.json",
    "normalizer.json",
    "preprocessor_config.json",
    "processor_config.json",
)
# The same vocabulary in other formats: true only as long as it does not change.
TWINS = (
    SENTENCEPIECE,
    TEKKEN,
    "merges.txt",
    "sentencepiece.bpe.model",
    "spiece.model",
    "vocab.json",
    "vocab.txt",
)

_HOLDS_IDS = re.compile(
    r".*_token_(id|ids|index)|(begin_)?suppress_tokens|(bad|force)_words_ids|(lang|task)_to_id"
)


class Configs:
    """Copies of a folder's JSON files, to be changed. Those left alone are written as they were."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        try:
            present = [name for name in EDITED if folder.data(name) is not None]
            self.objects = {name: copy.deepcopy(folder.config(name)) for name in present}
            self._copied = {name: folder.data(name) for name in COPIED}
        except Unusable as unusable:
            name = unusable.where.rstrip("#")
            raise ValueError(f"{name} cannot be kept in step: {unusable.cause}") from None
        except RecursionError:
            raise ValueError("a config beside the tokenizer is nested too deeply") from None

    def put(self, name: str, key: str, value: object) -> None:
        """Set a key, in a new file if need be."""
        self.objects.setdefault(name, {})[key] = value

    def named_ids(self, spec: Spec) -> set[int]:
        """The ids that the configs hold, as numbers or as the names of special tokens."""
        found: set[int] = set()

        def note(token_id: int) -> int:
            found.add(token_id)
            return token_id

        self._map_ids(note)
        ids = token_ids(spec)
        return found | {ids[name] for name in self._names() if name in ids}

    def follow(self, old: Spec, new: Spec, id_map: Mapping[int, int], *, pruned: bool) -> list[str]:
        """Rewrite every id, the lists of added tokens and `vocab_size`; say what a model needs."""
        self._map_ids(lambda token_id: id_map.get(token_id, token_id))
        if new.added != old.added:
            self._list_added(old, new)
        size, notes = id_bound(new), []
        for block in self._model_blocks(MODEL_CONFIG):
            before = block.get("vocab_size")
            if type(before) is int and (pruned or size > max(before, id_bound(old))):
                block["vocab_size"] = size
                notes = [f"vocab_size goes from {before:,} to {size:,}: resize the embeddings."]
        return notes

    def files(self, *, same_vocabulary: bool) -> dict[str, bytes]:
        """By name, the bytes to write."""
        files = self._copied | {
            name: self._folder.data(name) for name in self.twins() * same_vocabulary
        }
        for name, value in self.objects.items():
            if value == self._folder.config(name):
                files[name] = self._folder.data(name)
            else:
                text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
                files[name] = text.encode(errors="backslashreplace")
        return {name: data for name, data in files.items() if data is not None}

    def twins(self) -> list[str]:
        """The files that hold the old vocabulary in another format."""
        return [name for name in TWINS if self._is_readable(name)]

    def _is_readable(self, name: str) -> bool:
        try:
            return self._folder.data(name) is not None
        except Unusable:
            return False

    def _model_blocks(self, name: str) -> Iterator[dict[str, Any]]:
        config = self.objects.get(name, {})
        yield config
        if isinstance(inner := config.get("text_config"), dict):
            yield inner

    def _map_ids(self, change: Callable[[int], int]) -> None:
        for name in (MODEL_CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG):
            for block in self._model_blocks(name):
                for key in filter(_HOLDS_IDS.fullmatch, list(block)):
                    block[key] = _mapped(block[key], change)
                for key, place in (("forced_decoder_ids", 1), ("sequence_bias", 0)):
                    for pair in block[key] if isinstance(block.get(key), list) else ():
                        if isinstance(pair, list) and len(pair) == 2:
                            pair[place] = _mapped(pair[place], change)

    def _names(self) -> Iterator[str]:
        for name in (TOKENIZER_CONFIG, SPECIAL_TOKENS):
            for key, value in self.objects.get(name, {}).items():
                if key.endswith(("_token", "_tokens", "added_tokens_decoder")):
                    yield from _strings(value)
        yield from self.objects.get(_ADDED_TOKENS, {})

    def _list_added(self, old: Spec, new: Spec) -> None:
        """Entries keep their own flags, unless the edit changed the token's."""
        ids, before = token_ids(new), {token.content: token for token in old.added}
        changed = [
            token
            for token in new.added
            if token.content not in before or token.special != before[token.content].special
        ]
        config = self.objects.get(TOKENIZER_CONFIG, {})
        if isinstance(entries := config.get("added_tokens_decoder"), dict):
            moved = {str(ids.get(next(_strings(e), ""), key)): e for key, e in entries.items()}
            for token in changed:
                moved[str(token.id)] = {k: v for k, v in asdict(token).items() if k != "id"}
            config["added_tokens_decoder"] = moved
        if (listed := self.objects.get(_ADDED_TOKENS)) is not None:
            listed |= {content: ids[content] for content in listed if content in ids}
            listed |= {token.content: token.id for token in changed}


def _mapped(value: Any, change: Callable[[int], int]) -> Any:
    if isinstance(value, list):
        return [_mapped(each, change) for each in value]
    if isinstance(value, dict):
        return {key: _mapped(each, change) for key, each in value.items()}
    return change(value) if type(value) is int else value


def _strings(value: Any) -> Iterator[str]:
    """The tokens in a value that is one, or a list or an object of them."""
    if isinstance(value, dict):
        value = value.get("content", list(value.values()))
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
