"""Reads tokenizer.json. The rules of meaning are left to `lodestar.rules`."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

from lodestar.errors import Refusal, pointer
from lodestar.formats.counts import count_faults
from lodestar.formats.faults import Report, is_waivable, raise_unless
from lodestar.formats.inputs import Input
from lodestar.formats.json_text import parse_json
from lodestar.formats.tokenizer_json import models
from lodestar.formats.tokenizer_json.components import build_block, field_names, retype_processor
from lodestar.formats.tokenizer_json.structure import (
    block_faults,
    duplicate_keys,
    step_count_faults,
    top_faults,
)
from lodestar.limits import Limits
from lodestar.spec import Spec
from lodestar.spec.models import Model

_MERGE = "/model/merges/"
_PIPELINE = [name for name in field_names(Spec) if name != "model"]


def read(given: Input) -> "Document":
    root, repeats = given.file.json(given.limits)
    if isinstance(root, dict) and root.keys() >= {"pre_tokenizer", "word_marker"}:
        raise Refusal("missing-field", "/model", "this is a recipe. Load its piece list.")
    return Document(root, given.limits, repeats=repeats)


def read_spec(data: bytes, limits: Limits | None = None, allow: Collection[str] = ()) -> Spec:
    """The Spec in a tokenizer.json, or the first refusal of its structure that is not waived."""
    spec = Document.parse(data, limits or Limits()).read(raise_unless(allow))
    assert spec is not None, "a fault that leaves no model has been raised"
    return spec


class Document:
    """A parsed tokenizer.json, to be read once."""

    def __init__(self, root: Any, limits: Limits, *, repeats: bool = False) -> None:
        self._root = root
        self._blocks: dict[str, Any] = root if isinstance(root, dict) else {}
        self._limits = limits
        self._repeats = repeats
        self._comments: list[int] = []
        self.dropped: set[str] = set()
        """The top-level fields that were too damaged to read."""
        if isinstance(model := self._blocks.get("model"), dict):
            model.setdefault("type", models.inferred_type(model))
        retype_processor(self._blocks.get("post_processor"))

    @classmethod
    def parse(cls, data: bytes, limits: Limits) -> "Document":
        root, repeats = parse_json(data, limits)
        return cls(root, limits, repeats=repeats)

    @property
    def model_type(self) -> str | None:
        """The model's type, declared or inferred, if the file gives one."""
        model = self._blocks.get("model")
        return model["type"] if isinstance(model, dict) and isinstance(model["type"], str) else None

    def read(self, report: Report) -> Spec | None:
        """Report each fault. If `report` returns, go on without the damaged block, if need be."""
        _passes(top_faults(self._root), report)
        if "version" in self._blocks:
            _passes(block_faults("version", self._blocks["version"]), report)
        if self._repeats:
            _passes(duplicate_keys(self._root), report)
        parts = {}
        for name in (*_PIPELINE, "model"):
            if name in self._blocks and (part := self._read_block(name, report)) is not None:
                parts[name] = part
        return Spec(**parts) if "model" in parts else None

    def in_file(self, refusal: Refusal) -> Refusal:
        """A refusal of the Spec, placed in the file, where `#version` lines count as merges."""
        if not (self._comments and refusal.where.startswith(_MERGE)):
            return refusal
        at = int(refusal.where.removeprefix(_MERGE))
        for comment in self._comments:
            at += comment <= at
        return type(refusal)(refusal.rule, pointer("model", "merges", at), refusal.reason)

    def _read_block(self, name: str, report: Report) -> Any:
        block = self._blocks[name]
        too_many = list(step_count_faults(name, block, self._limits))
        faults: Iterable[Refusal] = too_many or block_faults(name, block)
        if name == "added_tokens" and isinstance(block, list):
            faults = chain(count_faults("/added_tokens", len(block), self._limits), faults)
        if _passes(faults, report) and (name != "model" or self._entries_pass(block, report)):
            try:
                return self._model(block) if name == "model" else build_block(name, block)
            except Refusal as refusal:
                report(refusal)
        self.dropped.add(name)
        return None

    def _entries_pass(self, block: dict[str, Any], report: Report) -> bool:
        self._comments = models.comment_lines(block)
        return _passes(models.entry_faults(block, self._comments, self._limits), report)

    def _model(self, block: dict[str, Any]) -> Model:
        return models.build_model(block, self._comments)


def _passes(faults: Iterable[Refusal], report: Report) -> bool:
    """Report all the faults, and say whether the block can be built in spite of them."""
    sound = True
    for fault in faults:
        report(fault)
        sound &= is_waivable(fault)
    return sound
